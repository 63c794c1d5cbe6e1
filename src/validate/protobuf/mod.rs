//! Binary Protobuf.
