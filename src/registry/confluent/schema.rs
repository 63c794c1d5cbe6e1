//! A registered schema, read as Confluent's serializers read it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::MessageDescriptor;

use super::implicit_imports;
use crate::schema::avro::Kind;
use crate::schema::{Definition, Format, SchemaError, Source};
use crate::validate::Compiled;

/// A compiled schema takes about this many times the memory of its text.
const GROWTH: usize = 8;

type Outcome = Result<Arc<Compiled>, SchemaError>;

/// A registered schema's text with those of its references, each under the name that refers to it.
pub fn source(format: Format, text: &str, references: impl IntoIterator<Item = (String, String)>) -> Source {
    // Python, Go and .NET register a Protobuf file as its descriptor.
    let content = |text: &str| {
        let descriptor = (format == Format::Protobuf).then(|| BASE64_STANDARD.decode(text).ok());
        descriptor.flatten().unwrap_or_else(|| text.into())
    };
    let name = if format == Format::Protobuf { "(registered schema)" } else { "" };
    let mut source = Source::new(format, name, content(text));
    if format == Format::Protobuf {
        source.imports.extend(implicit_imports::files());
    }
    source.imports.extend(references.into_iter().map(|(name, text)| (name, content(&text))));
    source
}

pub fn definition(source: &Source) -> Result<Definition, SchemaError> {
    Ok(match Definition::parse(source)? {
        Definition::JsonSchema(schema) => Definition::JsonSchema(schema.assuming_draft_7()),
        other => other,
    })
}

#[derive(Debug)]
pub struct Schema {
    format: Option<Format>,
    /// For Protobuf, the file's first message.
    root: Outcome,
    /// The other messages that records have named.
    messages: Mutex<HashMap<String, Outcome>>,
    size: usize,
    /// The registry's document, to tell whether it has changed.
    pub(super) origin: String,
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin && self.root.as_ref().err() == other.root.as_ref().err()
    }
}

impl Schema {
    pub fn new(source: Result<Source, SchemaError>) -> Self {
        let size = |source: &Source| source.imports.values().chain([&source.content]).map(Vec::len).sum();
        Self {
            format: source.as_ref().ok().map(|source| source.format),
            size: source.as_ref().map_or(0, size),
            root: source.and_then(|source| definition(&source)).and_then(compile),
            messages: Mutex::default(),
            origin: String::new(),
        }
    }

    pub(super) fn with_origin(self, origin: String) -> Self {
        Self { origin, ..self }
    }

    /// The registry's word for the format.
    pub fn type_name(&self) -> &'static str {
        match self.format {
            Some(Format::Avro) => "AVRO",
            Some(Format::JsonSchema) => "JSON",
            Some(Format::Protobuf) => "PROTOBUF",
            _ => "schema",
        }
    }

    pub fn has_message_indexes(&self) -> bool {
        self.format == Some(Format::Protobuf)
    }

    /// What a record with these message indexes must be; `None` if they lead to no message.
    pub fn compiled(&self, indexes: &[usize]) -> Option<Outcome> {
        let Ok(Definition::Protobuf(first)) = self.root.as_ref().map(|root| root.definition()) else {
            return Some(self.root.clone());
        };
        let message = message_at(first, indexes)?;
        if message == *first {
            return Some(self.root.clone());
        }
        let mut messages = self.messages.lock().unwrap();
        let entry = messages.entry(message.full_name().into());
        Some(entry.or_insert_with(|| compile(Definition::Protobuf(message))).clone())
    }

    /// The name by which the record strategies call a schema's subject.
    pub fn record_name(compiled: &Compiled) -> Option<&str> {
        match compiled.definition() {
            Definition::Avro(schema) => schema.types[schema.root].kind.name().map(|name| &*name.full),
            Definition::JsonSchema(schema) => schema.root.get("title")?.as_str(),
            Definition::Protobuf(message) => Some(message.full_name()),
            _ => None,
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        self.root.is_ok()
    }

    pub(super) fn bytes(&self) -> usize {
        self.size * GROWTH
    }
}

fn compile(definition: Definition) -> Outcome {
    let definition = match definition {
        // Serializers write a top-level `bytes` as it is, with no length.
        Definition::Avro(schema) if schema.types[schema.root].kind == Kind::Bytes => Definition::Bytes,
        other => other,
    };
    Compiled::new(definition).map(Arc::new)
}

fn message_at(first: &MessageDescriptor, indexes: &[usize]) -> Option<MessageDescriptor> {
    let (&outermost, nested) = indexes.split_first().unwrap_or((&0, &[]));
    let outermost = first.parent_file().messages().nth(outermost)?;
    nested.iter().try_fold(outermost, |parent, &index| {
        // A serializer that works from a descriptor counts map entries; one that works from text does not.
        let counted = parent.child_messages().nth(index).filter(|child| !child.is_map_entry());
        counted.or_else(|| parent.child_messages().filter(|child| !child.is_map_entry()).nth(index))
    })
}
