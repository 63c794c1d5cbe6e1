//! Gathers a root file and its imports, all from memory.

use std::collections::HashSet;

use prost::Message;
use prost_reflect::FileDescriptor;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use protox::file::{File, FileResolver, GoogleFileResolver};

use super::link::{line_of, link};
use super::mend;
use crate::schema::limits::check_size;
use crate::schema::source::read_text;
use crate::schema::{SchemaError, Source};

/// The root file, in a pool with all that it imports.
pub(super) fn load(source: &Source) -> Result<FileDescriptor, SchemaError> {
    let mut files = read(&source.name, &source.content)?;
    let root = root_name(&files, &source.name);
    let mut names = HashSet::new();
    files.retain(|file| names.insert(file.name().to_owned()));
    let mut next = 0;
    while let Some(importer) = files.get(next) {
        check_size(0, files.len())?;
        let mut imported = Vec::new();
        for (index, name) in importer.dependency.iter().enumerate() {
            if !names.contains(name) {
                let found = import(source, name)?.ok_or_else(|| missing(importer, index))?;
                imported.extend(found.into_iter().filter(|file| names.insert(file.name().to_owned())));
            }
        }
        files.append(&mut imported);
        next += 1;
    }
    link(files)?.get_file_by_name(&root).ok_or_else(|| SchemaError::new("the root file has no name"))
}

fn import(source: &Source, name: &str) -> Result<Option<Vec<FileDescriptorProto>>, SchemaError> {
    let Some(content) = source.imports.get(name) else {
        let well_known = GoogleFileResolver::new().open_file(name).ok();
        return Ok(well_known.map(|file| vec![file.file_descriptor_proto().clone()]));
    };
    let mut files = read(name, content)?;
    if let [only] = &mut files[..] {
        only.name = Some(name.into());
    }
    Ok(files.iter().any(|file| file.name() == name).then_some(files))
}

fn read(name: &str, content: &[u8]) -> Result<Vec<FileDescriptorProto>, SchemaError> {
    let parsed = read_text(name, content)
        .and_then(|text| File::from_source(name, &text).map_err(|e| syntax(name, &e)));
    match parsed {
        Ok(file) => Ok(vec![file.file_descriptor_proto().clone()]),
        Err(error) => descriptors(content).ok_or(error),
    }
}

fn descriptors(content: &[u8]) -> Option<Vec<FileDescriptorProto>> {
    let named = |files: &Vec<FileDescriptorProto>| {
        !files.is_empty() && files.iter().all(|file| !file.name().is_empty())
    };
    let set = FileDescriptorSet::decode(content).ok().map(|set| set.file).filter(named);
    set.or_else(|| FileDescriptorProto::decode(content).ok().map(|file| vec![file]).filter(named))
}

/// The file called `preferred`, or else the last that no other imports.
fn root_name(files: &[FileDescriptorProto], preferred: &str) -> String {
    let imported: HashSet<&str> =
        files.iter().flat_map(|file| &file.dependency).map(String::as_str).collect();
    let names = || files.iter().rev().map(FileDescriptorProto::name);
    let root =
        names().find(|&name| name == preferred).or_else(|| names().find(|name| !imported.contains(name)));
    root.unwrap_or(preferred).to_owned()
}

fn missing(importer: &FileDescriptorProto, index: usize) -> SchemaError {
    const DEPENDENCY_FIELD: i32 = 3;
    let name = &importer.dependency[index];
    SchemaError {
        cause: format!("the import `{name}` is missing"),
        file: Some(importer.name().into()),
        line: line_of(importer.source_code_info.as_ref(), &[DEPENDENCY_FIELD, index as i32]),
        missing_import: Some(name.clone()),
    }
}

/// protox gives the position only in its `Debug` form, as `file:line:column: cause`.
fn syntax(name: &str, error: &protox::Error) -> SchemaError {
    let located = format!("{error:?}");
    let line = located.strip_prefix(name).and_then(|rest| rest.split(':').nth(1)?.parse().ok());
    let cause = match error.to_string() {
        cause if cause.ends_with("found 'edition'") => mend::NO_EDITIONS.into(),
        cause => cause,
    };
    SchemaError { line, ..SchemaError::new(cause) }.in_file(name)
}
