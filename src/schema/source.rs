//! A schema as its author wrote it, with the files that it refers to.

use std::borrow::Cow;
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

    /// Refuses a source past [`MAX_SCHEMA_BYTES`](super::MAX_SCHEMA_BYTES) or
    /// [`MAX_SCHEMA_FILES`](super::MAX_SCHEMA_FILES).
    pub fn check_size(&self) -> Result<(), SchemaError> {
        let bytes = self.content.len() + self.imports.values().map(Vec::len).sum::<usize>();
        super::limits::check_size(bytes, 1 + self.imports.len()).map_err(|error| error.in_file(&self.name))
    }
}

/// A file's text: UTF-8, unless a byte order mark says otherwise.
pub(super) fn read_text<'a>(name: &str, content: &'a [u8]) -> Result<Cow<'a, str>, SchemaError> {
    match encoding_rs::UTF_8.decode(content) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => {
            Err(SchemaError::new(format!("the text is not valid {}", encoding.name())).in_file(name))
        }
    }
}

/// A JSON file, nested less than 128 deep.
pub(super) fn read_json(name: &str, content: &[u8]) -> Result<serde_json::Value, SchemaError> {
    serde_json::from_str(&read_text(name, content)?).map_err(|error| {
        let text = error.to_string();
        let cause = match text.split(" at line ").next().unwrap_or_default() {
            "recursion limit exceeded" => "the JSON nests deeper than the limit of 127 levels".into(),
            cause => format!("invalid JSON at column {}: {cause}", error.column()),
        };
        SchemaError { line: Some(error.line()), ..SchemaError::new(cause) }.in_file(name)
    })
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

    /// Names the file at fault, unless one is named already or `name` is empty.
    pub fn in_file(mut self, name: &str) -> Self {
        if self.file.is_none() && !name.is_empty() {
            self.file = Some(name.into());
        }
        self
    }

    /// Says which part of the definition the cause is about.
    pub(super) fn about(self, part: impl fmt::Display) -> Self {
        Self { cause: format!("{part}: {}", self.cause), ..self }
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
