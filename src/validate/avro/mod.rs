//! Binary Avro.
