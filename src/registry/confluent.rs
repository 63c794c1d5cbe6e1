//! A Confluent-compatible registry as a source of schemas.
