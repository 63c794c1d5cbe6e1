//! An upload as a schema with its imports: one file, or a zip that is unpacked in memory.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use zip::ZipArchive;

use crate::registry::store::Error;
use crate::schema::{Definition, Format, MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES, SchemaError, Source};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub fn source(format: Format, name: &str, content: Vec<u8>) -> Result<Source, Error> {
    let extensions: &[&str] = match format {
        Format::Protobuf => &[".proto"],
        Format::Avro => &[".avsc", ".json"],
        Format::JsonSchema | Format::Pulsar => &[".json"],
    };
    let expected = format!("{name}{}", extensions[0]);
    if !content.starts_with(ZIP_MAGIC) {
        return Ok(Source::new(format, expected, content));
    }
    let mut imports = unpack(&content, extensions)?;
    let top: Vec<_> = imports.keys().filter(|path| !path.contains('/')).cloned().collect();
    let root = top
        .iter()
        .find(|path| path.eq_ignore_ascii_case(&expected))
        .or(top.first().filter(|_| top.len() == 1));
    let (root, content) = root
        .and_then(|root| imports.remove_entry(root))
        .ok_or_else(|| SchemaError::new(format!("the zip has no {expected} at its top")))?;
    let mut source = Source { imports, ..Source::new(format, root, content) };
    // eKuiper looks for imports under `NAME/` too.
    if format != Format::Avro && Definition::parse(&source).is_err_and(|error| error.missing_import.is_some())
    {
        for (path, content) in source.imports.clone() {
            if let Some(inner) = path.strip_prefix(name).and_then(|rest| rest.strip_prefix('/')) {
                source.imports.entry(inner.into()).or_insert(content);
            }
        }
    }
    Ok(source)
}

fn unpack(zip: &[u8], extensions: &[&str]) -> Result<BTreeMap<String, Vec<u8>>, SchemaError> {
    let unreadable =
        |error: &dyn std::error::Error| SchemaError::new(format!("cannot read the zip: {error}"));
    let mut archive = ZipArchive::new(Cursor::new(zip)).map_err(|error| unreadable(&error))?;
    let (mut files, mut room) = (BTreeMap::new(), MAX_SCHEMA_BYTES);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| unreadable(&error))?;
        // Windows has written backslashes, and macOS adds a hidden twin to each file.
        let path =
            String::from_utf8_lossy(entry.name_raw()).replace('\\', "/").trim_start_matches("./").to_owned();
        let is_schema = extensions.iter().any(|extension| path.to_ascii_lowercase().ends_with(extension));
        if !is_schema || path.split('/').any(|step| step.starts_with('.')) {
            continue;
        }
        let mut content = Vec::new();
        entry.take(room as u64 + 1).read_to_end(&mut content).map_err(|error| unreadable(&error))?;
        if content.len() > room || files.len() == MAX_SCHEMA_FILES {
            let limits = format!("{MAX_SCHEMA_BYTES} bytes or {MAX_SCHEMA_FILES} files");
            return Err(SchemaError::new(format!("the zip unpacks to more than the limit of {limits}")));
        }
        room -= content.len();
        files.insert(path, content);
    }
    Ok(files)
}
