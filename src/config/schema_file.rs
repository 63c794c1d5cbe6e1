//! Reads a schema from disk, with the files beside it that it refers to.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::schema::{Definition, Format, MAX_SCHEMA_BYTES, SchemaError, Source};
use crate::validate::Compiled;

pub fn load(path: &Path, format: Format, message: Option<&str>) -> anyhow::Result<Compiled> {
    with_imports(path, format, message, Compiled::from_source)
}

/// Like [`load`], for a caller that checks no payloads.
pub fn definition(path: &Path, format: Format, message: Option<&str>) -> anyhow::Result<Definition> {
    with_imports(path, format, message, Definition::parse)
}

/// The format of a schema file, where its extension or its content leaves no doubt.
pub fn infer_format(path: &Path) -> anyhow::Result<Option<Format>> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    Ok(match extension.as_str() {
        "avsc" => Some(Format::Avro),
        "proto" | "desc" | "protoset" | "binpb" | "pb" => Some(Format::Protobuf),
        _ => {
            let content = read(path)?;
            let (text, ..) = encoding_rs::UTF_8.decode(&content);
            let document = serde_json::from_str(&text).with_context(|| {
                format!(
                    "{} is not JSON, and neither --type nor its extension says what else it is",
                    path.display()
                )
            })?;
            format_of_document(&document)
        }
    })
}

fn format_of_document(document: &serde_json::Value) -> Option<Format> {
    let has = |key: &str| document.get(key).is_some();
    match document["type"].as_str() {
        _ if has("$schema") => Some(Format::JsonSchema),
        Some(name) if name.starts_with(|first: char| first.is_ascii_uppercase()) => Some(Format::Pulsar),
        Some(_) if has("schema") => Some(Format::Pulsar),
        Some("record" | "enum" | "fixed" | "map") => Some(Format::Avro),
        Some("object") => Some(Format::JsonSchema),
        None if ["properties", "$ref", "allOf", "anyOf", "oneOf"].into_iter().any(has) => {
            Some(Format::JsonSchema)
        }
        _ => None,
    }
}

fn with_imports<T>(
    path: &Path,
    format: Format,
    message: Option<&str>,
    parse: impl Fn(&Source) -> Result<T, SchemaError>,
) -> anyhow::Result<T> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut source = Source { message: message.map(str::to_owned), ..Source::new(format, name, read(path)?) };
    let mut places = BTreeMap::new();
    loop {
        let error = match parse(&source) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => error,
        };
        let missing = error.missing_import.as_ref().filter(|name| !source.imports.contains_key(*name));
        let Some((name, place)) = missing.and_then(|name| Some((name, find(path, format, name)?))) else {
            let file = error.file.as_ref().and_then(|name| places.get(name)).map_or(path, PathBuf::as_path);
            return Err(SchemaError { file: Some(file.display().to_string()), ..error }.into());
        };
        source.imports.insert(name.clone(), read(&place)?);
        places.insert(name.clone(), place);
    }
}

fn find(root: &Path, format: Format, name: &str) -> Option<PathBuf> {
    let folder = root.parent()?;
    let mut candidates = vec![folder.join(name)];
    match format {
        // An import is relative to the top of its source tree, which may lie above the root file.
        Format::Protobuf => {
            candidates
                .extend(std::path::absolute(root).ok()?.ancestors().skip(2).map(|above| above.join(name)));
        }
        // What is missing is a type, kept in a file of its full or its short name.
        Format::Avro => {
            let stems = [name, name.rsplit('.').next()?];
            candidates = stems.map(|stem| folder.join(format!("{stem}.avsc"))).into();
        }
        Format::JsonSchema | Format::Pulsar => {}
    }
    candidates.into_iter().find(|candidate| candidate.is_file())
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SCHEMA_BYTES as u64 + 1).read_to_end(&mut content))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        content.len() <= MAX_SCHEMA_BYTES,
        "{}: a schema may have at most {MAX_SCHEMA_BYTES} bytes",
        path.display()
    );
    Ok(content)
}
