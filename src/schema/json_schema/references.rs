//! Answers references from a schema's imports, and never from the network or the disk.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};

use jsonschema::{Draft, ReferencingError, Registry, Retrieve, Uri, uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::{JsonSchema, declare};
use crate::schema::SchemaError;

/// Stands for the root file's folder. It is nested so that `..` has somewhere to go.
const FOLDER: &str = "schema://files/~/~/~/~/~/~/~/~/~/~/~/~/~/~/~/~/";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn registry(schema: &JsonSchema) -> Result<Registry<'_>, SchemaError> {
    let files = Files::new(schema);
    let bases = files.bases.clone();
    let prepared =
        Registry::new().retriever(files).add(schema.base_uri(), &schema.root).and_then(|it| it.prepare());
    prepared.map_err(|error| match error {
        ReferencingError::Unretrievable { uri, .. } => match path_of(&bases, &uri) {
            Some(path) => SchemaError {
                missing_import: Some(path.clone()),
                ..SchemaError::new(format!("refers to `{path}`, which is not among its files"))
            },
            None => SchemaError::new(format!(
                "refers to `{}`, which is not among its files; references are never fetched",
                uri.trim_start_matches("schema://files")
            )),
        },
        ReferencingError::UnknownSpecification { specification } => SchemaError::new(format!(
            "`$schema` is `{specification}`, which is none of the drafts 4, 6, 7, 2019-09 and 2020-12"
        )),
        other => SchemaError::new(other),
    })
}

/// The URI of an import: its name if that is a URL, or else its place beside the root.
pub fn file_uri(name: &str) -> String {
    let absolute = uri::from_str(name).ok().filter(|_| !uri::is_relative(name) && name.contains(':'));
    absolute.map(|uri| uri.as_str().trim_end_matches('#').to_owned()).unwrap_or_else(|| {
        resolve(FOLDER, &utf8_percent_encode(name, ESCAPED_IN_PATHS).to_string())
            .unwrap_or_else(|| FOLDER.into())
    })
}

fn resolve(base: &str, reference: &str) -> Option<String> {
    let resolved = uri::resolve_against(&uri::from_str(base).ok()?.borrow(), reference).ok()?;
    Some(resolved.as_str().trim_end_matches('#').to_owned())
}

/// A document's own URI, which `$id` may set, and the URI of its file.
#[derive(Clone)]
struct Base {
    id: String,
    file: String,
}

struct Files {
    bases: Vec<Base>,
    documents: Vec<Value>,
    /// The documents that the registry has: at first, the root.
    served: Vec<AtomicBool>,
}

impl Files {
    fn new(schema: &JsonSchema) -> Self {
        let draft = Draft::default().detect(&schema.root);
        let named = [(&schema.name, &schema.root)].into_iter().chain(&schema.imports);
        let (bases, documents) = named
            .map(|(name, document)| {
                let file = file_uri(name);
                let id = draft.detect(document).id_of(document).and_then(|id| resolve(&file, id));
                let mut document = document.clone();
                if let Some(inherited) = schema.root["$schema"].as_str().filter(|_| draft != Draft::Unknown) {
                    declare(&mut document, inherited);
                }
                (Base { id: id.unwrap_or_else(|| file.clone()), file }, document)
            })
            .unzip();
        let served = (0..=schema.imports.len()).map(|index| (index == 0).into()).collect();
        Self { bases, documents, served }
    }
}

impl Retrieve for Files {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        let find = |uri: &str| self.bases.iter().rposition(|base| base.file == uri || base.id == uri);
        let found = find(uri.as_str()).or_else(|| {
            places(&self.bases, uri.as_str()).find_map(|file| find(&file).or_else(|| find(&(file + ".json"))))
        });
        let index = found.ok_or("not among the schema's files")?;
        let mut document = self.documents[index].clone();
        // A second copy, under another of its names, must not take the identifier from the first.
        if self.served[index].swap(true, Ordering::Relaxed) && self.bases[index].id != uri.as_str() {
            let keyword = Draft::default().detect(&document).id_keyword();
            document.as_object_mut().and_then(|keywords| keywords.remove(keyword));
        }
        Ok(document)
    }
}

/// Where the file for `uri` may be, if files lie to each other as their identifiers do. The likeliest is first.
fn places(bases: &[Base], uri: &str) -> impl Iterator<Item = String> {
    let mut routes: Vec<_> =
        bases.iter().filter_map(|base| Some((route(&base.id, uri)?, &base.file))).collect();
    routes.sort_by_key(|(route, _)| route.matches("../").count());
    routes.into_iter().filter_map(|(route, file)| resolve(file, &format!("./{route}")))
}

/// The path of the file for `uri`, from the root file's folder.
fn path_of(bases: &[Base], uri: &str) -> Option<String> {
    let file =
        if uri.starts_with("schema:") { uri.to_owned() } else { with_extension(places(bases, uri).next()?) };
    // An absolute path leaves every folder that stands in for the root's.
    let route = route(FOLDER, &file).filter(|_| file.starts_with("schema://files/~/"))?;
    Some(percent_decode_str(&route).decode_utf8_lossy().into_owned())
}

/// An identifier often lacks the extension that its file has.
fn with_extension(file: String) -> String {
    if file.rsplit('/').next().is_some_and(|name| name.contains('.')) { file } else { file + ".json" }
}

/// The relative path between two URIs of one host.
fn route(from: &str, to: &str) -> Option<String> {
    const SCHEME_AND_HOST: usize = 3;
    let folders: Vec<_> = from.rsplit_once('/')?.0.split('/').collect();
    let steps: Vec<_> = to.split('/').collect();
    let shared =
        folders.iter().zip(&steps[..steps.len() - 1]).take_while(|(one, other)| one == other).count();
    (shared >= SCHEME_AND_HOST).then(|| "../".repeat(folders.len() - shared) + &steps[shared..].join("/"))
}
