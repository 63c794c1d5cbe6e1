//! A JSON Schema document and the documents that it refers to.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{SchemaError, Source};

#[derive(Debug, Clone, PartialEq)]
pub struct JsonSchema {
    pub root: Value,
    pub imports: BTreeMap<String, Value>,
}

impl JsonSchema {
    pub fn parse(_source: &Source) -> Result<Self, SchemaError> {
        Err(SchemaError::new("JSON Schema is not supported yet"))
    }

    /// For a document with no `$schema`, Confluent's serializers mean draft 7.
    pub fn assuming_draft_7(self) -> Self {
        self
    }
}
