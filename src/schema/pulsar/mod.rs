//! A schema as Pulsar's registry holds it.

mod definition;
mod key_value;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::limits::check_size;
use super::source::read_json;
use super::{Definition, SchemaError};

/// Each type's name in the HTTP API, at its number in the binary protocol.
const TYPE_NAMES: [&str; 23] = [
    "NONE",
    "STRING",
    "JSON",
    "PROTOBUF",
    "AVRO",
    "BOOLEAN",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FLOAT",
    "DOUBLE",
    "DATE",
    "TIME",
    "TIMESTAMP",
    "KEY_VALUE",
    "INSTANT",
    "LOCAL_DATE",
    "LOCAL_TIME",
    "LOCAL_DATE_TIME",
    "PROTOBUF_NATIVE",
    "AUTO_CONSUME",
    "EXTERNAL",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PulsarSchema {
    /// The type's number in the binary protocol. 0 is NONE, which BYTES is stored as.
    pub type_number: i32,
    /// As in the binary protocol: KEY_VALUE's two halves each follow their length.
    pub data: Vec<u8>,
    pub properties: BTreeMap<String, String>,
}

impl PulsarSchema {
    /// Reads the `{type, schema, properties}` document of Pulsar's HTTP API, or its answer, with `data`.
    pub fn from_document(document: &[u8]) -> Result<Self, SchemaError> {
        check_size(document.len(), 1)?;
        let document = read_json("", document)?;
        let Some(type_name) = document["type"].as_str() else {
            return Err(SchemaError::new("a Pulsar schema document needs a `type`, such as \"AVRO\""));
        };
        let text = document.get("schema").or(document.get("data")).map(text_of).unwrap_or_default();
        Self::from_text(type_name, &text, properties(&document["properties"])?)
    }

    /// From the type's name and the definition as the HTTP API shows them.
    pub fn from_text(
        type_name: &str,
        text: &str,
        properties: BTreeMap<String, String>,
    ) -> Result<Self, SchemaError> {
        let mut schema = Self { type_number: type_number(type_name)?, data: text.into(), properties };
        if schema.type_name() == "KEY_VALUE" {
            schema.data = key_value::data_from_text(text)?;
        }
        Ok(schema)
    }

    /// The document that [`Self::from_document`] reads.
    pub fn to_document(&self) -> Value {
        json!({ "type": self.type_name(), "schema": self.text(), "properties": self.properties })
    }

    /// The type as the HTTP API names it, or `UNKNOWN`.
    pub fn type_name(&self) -> &'static str {
        usize::try_from(self.type_number).ok().and_then(|number| TYPE_NAMES.get(number)).unwrap_or(&"UNKNOWN")
    }

    /// The definition as the HTTP API shows it, in `schema` or `data`.
    pub fn text(&self) -> String {
        let halves = (self.type_name() == "KEY_VALUE").then(|| key_value::text_from_data(&self.data));
        halves.flatten().unwrap_or_else(|| String::from_utf8_lossy(&self.data).into_owned())
    }

    pub fn definition(&self) -> Result<Definition, SchemaError> {
        let properties: usize = self.properties.iter().map(|(name, value)| name.len() + value.len()).sum();
        check_size(self.data.len() + properties, 1)?;
        definition::of(self, 0)
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

fn type_number(name: &str) -> Result<i32, SchemaError> {
    let stored = if name.eq_ignore_ascii_case("BYTES") { "NONE" } else { name };
    match TYPE_NAMES.iter().position(|known| known.eq_ignore_ascii_case(stored)) {
        Some(number) => Ok(number as i32),
        None => Err(SchemaError::new(format!("`{name}` is not a Pulsar schema type"))),
    }
}

fn properties(written: &Value) -> Result<BTreeMap<String, String>, SchemaError> {
    match written {
        Value::Null => Ok(BTreeMap::new()),
        Value::Object(entries) => {
            Ok(entries.iter().map(|(name, value)| (name.clone(), text_of(value))).collect())
        }
        _ => Err(SchemaError::new("the properties must be a JSON object")),
    }
}

/// `pulsar-admin schemas get` prints definitions inline, where the API holds them in strings.
fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        inline => inline.to_string(),
    }
}
