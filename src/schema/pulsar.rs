//! A schema as Pulsar's registry holds it.

use std::collections::BTreeMap;

use super::{Definition, SchemaError};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PulsarSchema {
    /// The type's number in the binary protocol. 0 is NONE, which BYTES is stored as.
    pub type_number: i32,
    /// As in the binary protocol: KEY_VALUE's two halves each follow their length.
    pub data: Vec<u8>,
    pub properties: BTreeMap<String, String>,
}

impl PulsarSchema {
    /// Reads the `{type, schema, properties}` document of Pulsar's HTTP API.
    pub fn from_document(_document: &[u8]) -> Result<Self, SchemaError> {
        Err(SchemaError::new("Pulsar documents are not supported yet"))
    }

    /// The type as the HTTP API names it.
    pub fn type_name(&self) -> &'static str {
        "NONE"
    }

    /// The definition as the HTTP API shows it, in `schema` or `data`.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.data).into_owned()
    }

    pub fn definition(&self) -> Result<Definition, SchemaError> {
        Err(SchemaError::new("this schema type is not supported yet"))
    }
}
