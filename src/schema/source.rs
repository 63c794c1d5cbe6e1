//! A schema as its author wrote it, with the files that it refers to.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// An Avro schema (.avsc)
    Avro,
    /// A JSON Schema, from draft 4 to 2020-12
    JsonSchema,
    /// A .proto file or a descriptor set
    Protobuf,
    /// A {type, schema, properties} document, as `pulsar-admin schemas upload` takes it
    Pulsar,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub format: Format,
    /// The root file's name, for errors and for imports that refer back to it.
    pub name: String,
    pub content: Vec<u8>,
    /// Other files, by the name that imports or refers to them. For Avro, further named types.
    pub imports: BTreeMap<String, Vec<u8>>,
    /// The Protobuf message that payloads are. The default is the root file's first.
    pub message: Option<String>,
}

impl Source {
    pub fn new(format: Format, name: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { format, name: name.into(), content: content.into(), imports: BTreeMap::new(), message: None }
    }
}

/// Why a schema cannot be used.
#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
pub struct SchemaError {
    pub cause: String,
    /// The root's or the import's name.
    pub file: Option<String>,
    pub line: Option<usize>,
    /// A file that [`Source::imports`] lacks. A caller that can find it may add it and try again.
    pub missing_import: Option<String>,
}

impl SchemaError {
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), ..Self::default() }
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.cause)
    }
}
