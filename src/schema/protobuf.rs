//! Protobuf definitions, from `.proto` sources or a descriptor set.

use prost_reflect::MessageDescriptor;

use super::{SchemaError, Source};

pub fn parse(_source: &Source) -> Result<MessageDescriptor, SchemaError> {
    Err(SchemaError::new("Protobuf is not supported yet"))
}
