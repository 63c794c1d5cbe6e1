//! Validators: a compiled schema and bytes in, a [`Violation`] out.

pub mod avro;
mod compiled;
pub mod json;
mod key_value;
mod primitive;
pub mod protobuf;
mod scan;
mod violation;

pub use compiled::Compiled;
pub use violation::{Details, Reason, Violation};

use crate::schema::primitive::Primitive;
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
    Primitive(Primitive),
    Avro(avro::AvroValidator),
    Protobuf(protobuf::ProtobufValidator),
    KeyValue(Box<key_value::KeyValueValidator>),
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
            Definition::Primitive(primitive) => Kind::Primitive(*primitive),
            Definition::Avro(schema) => Kind::Avro(avro::AvroValidator::new(schema)),
            Definition::Protobuf(root) => Kind::Protobuf(protobuf::ProtobufValidator::new(root, strictness)),
            Definition::KeyValue(pair) => {
                Kind::KeyValue(Box::new(key_value::KeyValueValidator::new(pair, strictness)?))
            }
        }))
    }

    /// For a separated KEY_VALUE schema, `payload` is the value alone.
    #[inline]
    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        match &self.0 {
            Kind::Bytes => Ok(()),
            Kind::Primitive(primitive) => primitive::check(primitive, payload),
            Kind::Avro(validator) => validator.check(payload),
            Kind::Protobuf(validator) => validator.check(payload),
            Kind::KeyValue(validator) => validator.check(payload),
            Kind::Json(validator) => validator.check(payload),
        }
    }

    /// For a separated KEY_VALUE schema, the validator of the message's key.
    pub fn separate_key(&self) -> Option<&Validator> {
        match &self.0 {
            Kind::KeyValue(validator) => validator.separate_key(),
            _ => None,
        }
    }
}
