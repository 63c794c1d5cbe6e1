//! Validators: a compiled schema and bytes in, a [`Violation`] out.

pub mod avro;
mod compiled;
pub mod json;
pub mod protobuf;
mod violation;

pub use compiled::Compiled;
pub use violation::{Details, Reason, Violation};

use crate::schema::{Definition, SchemaError};

/// How deep a payload's values may nest.
pub const MAX_DEPTH: usize = 512;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strictness {
    /// Whatever a stock client writes from a correct object passes.
    #[default]
    Lenient,
    /// Undeclared fields and loose forms are refused too, and JSON Schema's `format` is asserted.
    Strict,
}

/// Checks payloads against one schema.
#[derive(Debug)]
pub struct Validator(Kind);

#[derive(Debug)]
enum Kind {
    Bytes,
    Json(json::JsonValidator),
}

impl Validator {
    pub fn compile(definition: &Definition, strictness: Strictness) -> Result<Self, SchemaError> {
        Ok(Self(match definition {
            Definition::Bytes => Kind::Bytes,
            Definition::AvroJson(schema) => Kind::Json(json::JsonValidator::for_avro(schema, strictness)?),
            Definition::JsonSchema(schema) => {
                Kind::Json(json::JsonValidator::for_json_schema(schema, strictness)?)
            }
            _ => return Err(SchemaError::new("this schema type is not supported yet")),
        }))
    }

    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        match &self.0 {
            Kind::Bytes => Ok(()),
            Kind::Json(validator) => validator.check(payload),
        }
    }

    /// For a separated KEY_VALUE schema, the validator of the message's key.
    pub fn separate_key(&self) -> Option<&Validator> {
        None
    }
}
