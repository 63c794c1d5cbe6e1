//! Schema parsing, and the validators of binary payloads.

mod avro;
mod definitions;
mod limits;
mod oracle;
mod properties;
mod protobuf;
mod pulsar;
mod support;
