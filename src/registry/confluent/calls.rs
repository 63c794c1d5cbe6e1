//! The requests that a validator makes, and the shapes of their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Confluent, Found, Schema, SchemaId, Transport, source};
use crate::registry::Unavailable;
use crate::schema::{Format, MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES, SchemaError, Source};

const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// No such subject, version or schema. Any other 404 comes from a wrong URL or a gateway.
const NOT_FOUND_CODES: [i64; 3] = [40401, 40402, 40403];
const MAX_ID: u64 = i32::MAX as u64;
const VERSIONS_LISTED: usize = 20;

/// One version of a subject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Version {
    pub version: i32,
    pub id: u64,
    pub format: Format,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    id: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Use {
    subject: String,
}

#[derive(Deserialize)]
struct ContextId {
    id: u64,
}

#[derive(Deserialize)]
struct Failure {
    error_code: i64,
}

impl Document {
    fn format(&self) -> Result<Format, SchemaError> {
        match self.schema_type.as_deref() {
            None | Some("" | "AVRO") => Ok(Format::Avro),
            Some("JSON") => Ok(Format::JsonSchema),
            Some("PROTOBUF") => Ok(Format::Protobuf),
            Some(other) => Err(SchemaError::new(format!("the schema type {other:?} is not supported"))),
        }
    }
}

impl<T: Transport> Confluent<T> {
    /// The newest versions of a subject, the latest first.
    pub async fn versions(&self, subject: &str) -> Result<Vec<Version>, Unavailable> {
        let mut numbers = self.version_numbers(subject).await?;
        numbers.sort_unstable();
        let mut versions = Vec::new();
        for version in numbers.into_iter().rev().take(VERSIONS_LISTED) {
            if let Some(document) = self.version(subject, version).await?
                && let (Ok(format), Some(id)) = (document.format(), document.id)
            {
                versions.push(Version { version, id, format, text: document.schema });
            }
        }
        Ok(versions)
    }

    pub(super) async fn version_numbers(&self, subject: &str) -> Result<Vec<i32>, Unavailable> {
        let path = format!("/subjects/{}/versions", utf8_percent_encode(subject, IN_A_PATH));
        Ok(self.get(&path).await?.unwrap_or_default())
    }

    pub(super) async fn schema(
        &self,
        id: SchemaId,
        known: Option<&Arc<Schema>>,
    ) -> Result<Found, Unavailable> {
        let Some((document, id)) = self.document(id).await? else { return Ok(Found::Nothing) };
        let uses: Vec<Use> = self.get(&format!("/schemas/ids/{id}/versions")).await?.unwrap_or_default();
        let mut subjects: Vec<_> = uses.iter().map(|used| without_context(&used.subject).into()).collect();
        subjects.sort_unstable();
        subjects.dedup();
        // An id names other text only in a registry that has lost its data.
        let origin = format!("{document:?}");
        if let Some(schema) = known.filter(|known| known.origin == origin && known.is_usable()) {
            return Ok(Found::Schema { schema: schema.clone(), subjects });
        }
        let source = self.with_references(document).await?;
        let compiled = tokio::task::spawn_blocking(move || Schema::new(source).with_origin(origin)).await;
        let schema = compiled.map_err(|error| Unavailable(error.to_string()))?.into();
        Ok(Found::Schema { schema, subjects })
    }

    /// A schema and its number.
    async fn document(&self, id: SchemaId) -> Result<Option<(Document, u64)>, Unavailable> {
        match id {
            SchemaId::Number(id) if id > MAX_ID => Ok(None),
            SchemaId::Number(id) => Ok(self.get(&format!("/schemas/ids/{id}")).await?.zip(Some(id))),
            SchemaId::Guid(guid) => self.document_by_guid(guid).await,
        }
    }

    async fn document_by_guid(&self, guid: Uuid) -> Result<Option<(Document, u64)>, Unavailable> {
        let path = format!("/schemas/guids/{guid}");
        let (status, body) = self.0.get(&path).await?;
        let document: Option<Document> = match parse(&path, status, &body) {
            // The route is missing. If the one for ids is there, this is a registry without GUIDs.
            Err(_) if status == 404 => {
                self.get::<Document>(&format!("/schemas/ids/{MAX_ID}")).await?;
                None
            }
            other => other?,
        };
        let Some(document) = document else { return Ok(None) };
        let id = match document.id {
            Some(id) => Some(id),
            None => {
                let ids: Vec<ContextId> = self.get(&format!("{path}/ids")).await?.unwrap_or_default();
                ids.first().map(|first| first.id)
            }
        };
        Ok(Some(document).zip(id))
    }

    async fn with_references(&self, root: Document) -> Result<Result<Source, SchemaError>, Unavailable> {
        let mut wanted = root.references.clone().unwrap_or_default();
        let (mut texts, mut bytes) = (BTreeMap::new(), 0);
        // Past either limit, the source is refused when it is parsed.
        while let Some(Reference { name, subject, version }) = wanted.pop()
            && texts.len() <= MAX_SCHEMA_FILES
            && bytes <= 2 * MAX_SCHEMA_BYTES
        {
            if texts.contains_key(&name) {
                continue;
            }
            let Some(document) = self.version(&subject, version).await? else {
                let cause = format!("it refers to version {version} of {subject:?}, which does not exist");
                return Ok(Err(SchemaError::new(cause)));
            };
            wanted.extend(document.references.unwrap_or_default());
            bytes += document.schema.len();
            texts.insert(name, document.schema);
        }
        Ok(root.format().map(|format| source(format, &root.schema, texts)))
    }

    async fn version(&self, subject: &str, version: i32) -> Result<Option<Document>, Unavailable> {
        self.get(&format!("/subjects/{}/versions/{version}", utf8_percent_encode(subject, IN_A_PATH))).await
    }

    async fn get<V: DeserializeOwned>(&self, path: &str) -> Result<Option<V>, Unavailable> {
        let (status, body) = self.0.get(path).await?;
        parse(path, status, &body)
    }
}

fn parse<V: DeserializeOwned>(path: &str, status: u16, body: &[u8]) -> Result<Option<V>, Unavailable> {
    let not_found = |failure: Failure| NOT_FOUND_CODES.contains(&failure.error_code);
    let cause = match status {
        200 => match serde_json::from_slice(body) {
            Ok(value) => return Ok(Some(value)),
            Err(_) => "is not that of a Confluent-compatible registry".into(),
        },
        404 if serde_json::from_slice(body).is_ok_and(not_found) => return Ok(None),
        404 => "is a 404 with no error code of a registry: is its URL right?".into(),
        401 | 403 => format!("is {status}: the registry does not accept the proxy's credentials"),
        _ => format!("is {status}"),
    };
    Err(Unavailable(format!("the answer to GET {path} {cause}")))
}

/// A registry reached at `/contexts/NAME` lists its subjects as `:.NAME:SUBJECT`.
fn without_context(subject: &str) -> &str {
    subject.strip_prefix(":.").and_then(|rest| rest.split_once(':')).map_or(subject, |(_, subject)| subject)
}
