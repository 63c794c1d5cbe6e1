//! A schema as Confluent's API carries it, and as it is stored.

use std::collections::btree_map::{BTreeMap, Entry};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::registry::confluent;
use crate::registry::store::session::Session;
use crate::registry::store::versions::{Version, digest};
use crate::registry::store::{Error, Key};
use crate::schema::{Format, MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES, SchemaError, Source};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaType {
    #[default]
    #[serde(alias = "")]
    Avro,
    Json,
    Protobuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubjectSchema {
    pub schema: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_type: SchemaType,
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// Kept for the clients that act on it, as is `rule_set`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub rule_set: Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    /// -1 stands for the latest, until the schema is registered.
    pub version: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SubjectVersion {
    pub subject: String,
    pub version: i64,
    pub id: i64,
    pub guid: String,
    #[serde(flatten)]
    pub schema: SubjectSchema,
}

fn null_as_default<'de, D: serde::Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl SubjectSchema {
    /// Its digest, which is also its GUID, ignores how JSON is laid out.
    pub(super) fn encode(&self) -> Version {
        let format = json!(self.schema_type);
        let rest = Self { schema: String::new(), ..self.clone() };
        let mut version =
            Version::new(format.as_str().unwrap_or_default(), self.schema.clone().into(), &rest);
        let canonical = serde_json::from_str::<Value>(&self.schema).map(|document| document.to_string());
        version.head.digest =
            digest(&[version.details.as_bytes(), canonical.as_ref().unwrap_or(&self.schema).as_bytes()]);
        version
    }
}

impl TryFrom<Version> for SubjectVersion {
    type Error = Error;

    fn try_from(stored: Version) -> Result<Self, Error> {
        let guid =
            stored.head.digest.parse::<uuid::Uuid>().map_err(|error| stored.damaged(error))?.to_string();
        let schema =
            SubjectSchema { schema: String::from_utf8_lossy(&stored.content).into(), ..stored.details()? };
        Ok(Self {
            subject: stored.head.name,
            version: stored.head.number,
            id: stored.head.schema_id,
            guid,
            schema,
        })
    }
}

impl Session {
    /// Gives a number to each reference to a latest version, and checks that all exist.
    pub(super) async fn pin_references(
        &mut self,
        schema: &mut SubjectSchema,
        deleted: bool,
    ) -> Result<(), Error> {
        check_size(schema.references.len(), 0)?;
        for reference in &mut schema.references {
            reference.version = self.referred_to(reference, deleted).await?.version;
        }
        Ok(())
    }

    /// The schema with all that it refers to, directly or not.
    pub(super) async fn source(&mut self, schema: &SubjectSchema) -> Result<Source, Error> {
        let (mut wanted, mut texts, mut bytes) = (schema.references.clone(), BTreeMap::new(), 0);
        while let Some(reference) = wanted.pop() {
            if let Entry::Vacant(place) = texts.entry(reference.name.clone()) {
                let found = self.referred_to(&reference, true).await?.schema;
                bytes += found.schema.len();
                wanted.extend(found.references);
                place.insert(found.schema);
                check_size(texts.len(), bytes)?;
            }
        }
        let format = match schema.schema_type {
            SchemaType::Avro => Format::Avro,
            SchemaType::Json => Format::JsonSchema,
            SchemaType::Protobuf => Format::Protobuf,
        };
        Ok(confluent::source(format, &schema.schema, texts))
    }

    async fn referred_to(&mut self, reference: &Reference, deleted: bool) -> Result<SubjectVersion, Error> {
        let Reference { subject, version, .. } = reference;
        let found =
            self.version(&Key::subject(subject)?, Some(*version).filter(|&number| number != -1)).await?;
        let missing = || {
            SchemaError::new(format!("it refers to version {version} of {subject:?}, which does not exist"))
        };
        found.filter(|found| deleted || !found.head.deleted).ok_or_else(missing)?.try_into()
    }
}

fn check_size(references: usize, bytes: usize) -> Result<(), SchemaError> {
    if references > MAX_SCHEMA_FILES || bytes > MAX_SCHEMA_BYTES {
        let limits = format!("{MAX_SCHEMA_FILES} schemas or {MAX_SCHEMA_BYTES} bytes");
        return Err(SchemaError::new(format!("its references pass the limit of {limits}")));
    }
    Ok(())
}
