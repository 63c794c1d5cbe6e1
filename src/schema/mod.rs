//! Schema definitions: parsing and compatibility.

pub mod avro;
pub mod compat;
pub mod json_schema;
mod limits;
pub mod primitive;
pub mod protobuf;
pub mod pulsar;
mod source;

pub use limits::{MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES};
pub use source::{Format, SchemaError, Source};

use avro::AvroSchema;
use json_schema::JsonSchema;
use primitive::Primitive;
use pulsar::PulsarSchema;

/// What a payload must be.
#[derive(Debug, Clone)]
pub enum Definition {
    /// Any bytes.
    Bytes,
    Primitive(Primitive),
    Avro(AvroSchema),
    /// Ordinary JSON that an Avro definition describes: Pulsar's JSON type.
    AvroJson(AvroSchema),
    JsonSchema(JsonSchema),
    Protobuf(prost_reflect::MessageDescriptor),
    KeyValue(Box<KeyValue>),
}

#[derive(Debug, Clone)]
pub struct KeyValue {
    pub key: Definition,
    pub value: Definition,
    /// The key travels as the message's key, and the payload is the value alone.
    pub separated: bool,
}

impl Definition {
    pub fn parse(source: &Source) -> Result<Self, SchemaError> {
        source.check_size()?;
        match source.format {
            Format::Avro => AvroSchema::parse(source).map(Self::Avro),
            Format::JsonSchema => JsonSchema::parse(source).map(Self::JsonSchema),
            Format::Protobuf => protobuf::parse(source).map(Self::Protobuf),
            Format::Pulsar => PulsarSchema::from_document(&source.content)
                .and_then(|schema| schema.definition())
                .map_err(|error| error.in_file(&source.name)),
        }
    }
}
