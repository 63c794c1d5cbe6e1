//! JSON text, described by an Avro definition or by a JSON Schema.

use super::{Reason, Strictness, Violation};
use crate::schema::SchemaError;
use crate::schema::avro::AvroSchema;
use crate::schema::json_schema::JsonSchema;

#[derive(Debug)]
pub struct JsonValidator;

impl JsonValidator {
    pub fn for_avro(_schema: &AvroSchema, _strictness: Strictness) -> Result<Self, SchemaError> {
        Err(SchemaError::new("JSON is not supported yet"))
    }

    pub fn for_json_schema(_schema: &JsonSchema, _strictness: Strictness) -> Result<Self, SchemaError> {
        Err(SchemaError::new("JSON Schema is not supported yet"))
    }

    pub fn check(&self, _payload: &[u8]) -> Result<(), Violation> {
        Err(Violation::new(Reason::UnusableSchema, "JSON is not supported yet"))
    }
}
