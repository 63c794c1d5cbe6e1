//! A JSON Schema document and the documents that it refers to.

mod graph;
mod jackson;
mod lines;
mod references;

use std::collections::BTreeMap;

pub use graph::{Graph, Subschema};
use jsonschema::{Draft, Registry};
use serde_json::Value;

use super::source::{read_json, read_text};
use super::{SchemaError, Source};

#[derive(Debug, Clone)]
pub struct JsonSchema {
    pub root: Value,
    pub imports: BTreeMap<String, Value>,
    /// The root's file name, by which an import may refer back to it.
    name: String,
}

impl PartialEq for JsonSchema {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root && self.imports == other.imports
    }
}

impl JsonSchema {
    /// A document with no `$schema` is 2020-12, unless it has a keyword in an older draft's form.
    pub fn parse(source: &Source) -> Result<Self, SchemaError> {
        source.check_size()?;
        let root = read(&source.name, &source.content, Draft::default())?;
        let draft = Draft::default().detect(&root);
        let imports =
            source.imports.iter().map(|(name, content)| Ok((name.clone(), read(name, content, draft)?)));
        let name = source.name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
        let schema = Self { root, imports: imports.collect::<Result<_, SchemaError>>()?, name };

        let registry = schema.registry().map_err(|error| error.in_file(&source.name))?;
        Graph::new(&registry, &schema.base_uri()).map_err(|broken| {
            let (file, line) = lines::of_string(source, &broken.text);
            error_in(file, line, broken.cause)
        })?;
        drop(registry);
        Ok(schema)
    }

    /// For a document with no `$schema`, Confluent's serializers mean draft 7.
    pub fn assuming_draft_7(mut self) -> Self {
        declare(&mut self.root, DRAFT_7);
        self
    }

    /// The root, at [`JsonSchema::base_uri`], with all that it refers to.
    pub fn registry(&self) -> Result<Registry<'_>, SchemaError> {
        references::registry(self)
    }

    pub fn base_uri(&self) -> String {
        references::file_uri(&self.name)
    }
}

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn declare(document: &mut Value, draft: &str) {
    if let Value::Object(keywords) = document {
        keywords.entry("$schema").or_insert_with(|| draft.into());
    }
}

/// Reads one document, and checks it against the meta-schema of its draft.
fn read(name: &str, content: &[u8], assumed: Draft) -> Result<Value, SchemaError> {
    let mut document = read_json(name, content)?;
    if jackson::modernize(&mut document) {
        declare(&mut document, DRAFT_4);
    }
    let Some((pointer, cause)) = nonconformity(&document, assumed.detect(&document)) else {
        return Ok(document);
    };
    if document.get("$schema").is_none() {
        let older = [(Draft::Draft7, DRAFT_7), (Draft::Draft4, DRAFT_4)];
        if let Some((_, uri)) = older.iter().find(|(draft, _)| is_written_for(&document, *draft, &pointer)) {
            declare(&mut document, uri);
            return Ok(document);
        }
    }
    Err(error_in(
        name,
        lines::of_pointer(&read_text(name, content)?, &pointer),
        format!("not a valid JSON Schema at #{pointer}: {cause}"),
    ))
}

/// Whether the keyword at `pointer` has the form of an older draft, which the whole document conforms to.
fn is_written_for(document: &Value, draft: Draft, pointer: &str) -> bool {
    let changed = ["/items", "/$id", "/exclusiveMinimum", "/exclusiveMaximum"];
    changed.iter().any(|keyword| pointer.ends_with(keyword))
        && !pointer.contains("/$defs/")
        && nonconformity(document, draft).is_none()
}

/// Where and how the document departs from its meta-schema.
fn nonconformity(document: &Value, draft: Draft) -> Option<(String, String)> {
    let error = match draft {
        Draft::Draft4 => jsonschema::draft4::meta::validate(document),
        Draft::Draft6 => jsonschema::draft6::meta::validate(document),
        Draft::Draft7 => jsonschema::draft7::meta::validate(document),
        Draft::Draft201909 => jsonschema::draft201909::meta::validate(document),
        Draft::Draft202012 => jsonschema::draft202012::meta::validate(document),
        // A meta-schema among the imports applies when the validator is built.
        _ => Ok(()),
    }
    .err()?;
    let cause = match error.instance().as_ref() {
        Value::Array(_) | Value::Object(_) => error.masked().to_string(),
        _ => error.to_string(),
    };
    Some((error.instance_path().as_str().to_owned(), cause))
}

fn error_in(file: &str, line: Option<usize>, cause: impl ToString) -> SchemaError {
    SchemaError { line, ..SchemaError::new(cause) }.in_file(file)
}
