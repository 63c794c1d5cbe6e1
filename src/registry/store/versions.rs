//! Histories of numbered versions: the table that all the APIs keep their schemas in.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};

use super::session::{Query, Session, Writer};
use super::{Action, Error, now};
use crate::schema::compat::Strategy;

const MAX_NAME_BYTES: usize = 1024;

/// Whose names a history is among. No API sees another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Topic,
    /// Has a strategy, and no versions.
    Namespace,
    Named,
    Entry,
    Subject,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Namespace => "namespace",
            Self::Named => "named",
            Self::Entry => "entry",
            Self::Subject => "subject",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    pub(super) kind: Kind,
    pub(super) name: String,
}

impl Key {
    pub fn new(kind: Kind, name: &str) -> Result<Self, Error> {
        check_text("a name", name, MAX_NAME_BYTES)?;
        Ok(Self { kind, name: name.into() })
    }

    /// A query with the kind as `$1` and the name as `$2`.
    pub(super) fn query(&self, sql: &'static str) -> Query<'static> {
        sqlx::query(sql).bind(self.kind.label()).bind(self.name.clone())
    }

    pub(super) fn counter(&self) -> String {
        format!("{}:{}", self.kind.label(), self.name)
    }
}

pub(super) fn check_text(what: &str, text: &str, max_bytes: usize) -> Result<(), Error> {
    if text.len() > max_bytes || text.contains(|letter: char| letter.is_control() && !letter.is_whitespace())
    {
        return Err(Error::Invalid(format!(
            "{what} has at most {max_bytes} bytes, and no control characters"
        )));
    }
    Ok(())
}

/// A version without its schema.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub name: String,
    pub number: i64,
    pub format: String,
    /// The author's own name for the version.
    pub label: String,
    pub digest: String,
    /// Confluent's id, which a schema has under all its subjects; otherwise 0.
    pub schema_id: i64,
    pub created: i64,
    /// Only a subject's version stays when it is deleted, since stored records still name it.
    pub deleted: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Version {
    pub head: Head,
    /// JSON, with whatever else the kind needs to compile `content`.
    pub details: String,
    pub content: Vec<u8>,
}

impl Version {
    /// Not yet in a history.
    pub fn new(format: &str, content: Vec<u8>, details: &impl Serialize) -> Self {
        let details = serde_json::json!(details).to_string();
        let digest = digest(&[format.as_bytes(), details.as_bytes(), &content]);
        Self { head: Head { format: format.into(), digest, ..Head::default() }, details, content }
    }

    pub fn details<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.details).map_err(|error| self.damaged(error))
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::Unavailable(format!("version {} of {} is damaged: {cause}", self.head.number, self.head.name))
    }
}

/// 128 bits, in hex.
pub(super) fn digest(parts: &[&[u8]]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hex::encode(&hash.finalize()[..16])
}

impl FromRow<'_, AnyRow> for Head {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            number: row.try_get("version")?,
            format: row.try_get("format")?,
            label: row.try_get("label")?,
            digest: row.try_get("digest")?,
            schema_id: row.try_get("schema_id")?,
            created: row.try_get("created")?,
            deleted: row.try_get::<i64, _>("deleted")? != 0,
        })
    }
}

impl FromRow<'_, AnyRow> for Version {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            head: Head::from_row(row)?,
            details: row.try_get("details")?,
            content: row.try_get("content")?,
        })
    }
}

/// A query for the [`Head`]s that meet a condition.
macro_rules! heads_where {
    ($condition:literal) => {
        concat!(
            "SELECT name, version, format, label, digest, schema_id, created, deleted FROM versions WHERE ",
            $condition
        )
    };
}
pub(super) use heads_where;

impl Session {
    /// Oldest first, the deleted ones too.
    pub async fn heads(&mut self, key: &Key) -> Result<Vec<Head>, Error> {
        self.all(key.query(heads_where!("kind = $1 AND name = $2 ORDER BY version"))).await
    }

    /// `None` asks for the latest that is not deleted.
    pub async fn version(&mut self, key: &Key, number: Option<i64>) -> Result<Option<Version>, Error> {
        let numbered = "SELECT * FROM versions WHERE kind = $1 AND name = $2 AND version = $3";
        let latest = "SELECT * FROM versions WHERE kind = $1 AND name = $2 AND deleted = 0
            ORDER BY version DESC LIMIT 1";
        self.first(number.map_or_else(|| key.query(latest), |number| key.query(numbered).bind(number))).await
    }

    /// Oldest first, less the deleted ones.
    pub async fn versions(&mut self, key: &Key) -> Result<Vec<Version>, Error> {
        let sql = "SELECT * FROM versions WHERE kind = $1 AND name = $2 AND deleted = 0 ORDER BY version";
        self.all(key.query(sql)).await
    }

    /// The versions that `strategy` compares a new one with.
    pub async fn compared_versions(&mut self, key: &Key, strategy: Strategy) -> Result<Vec<Version>, Error> {
        match strategy {
            Strategy::AlwaysCompatible => Ok(Vec::new()),
            Strategy::BackwardTransitive | Strategy::ForwardTransitive | Strategy::FullTransitive => {
                self.versions(key).await
            }
            _ => Ok(self.version(key, None).await?.into_iter().collect()),
        }
    }
}

impl Writer<'_> {
    /// Pulsar counts from 0, and the others from 1.
    pub async fn next_number(&mut self, key: &Key) -> Result<i64, Error> {
        Ok(self.count(&key.counter()).await? - i64::from(key.kind == Kind::Topic))
    }

    /// Gives the new version's number.
    pub async fn append(&mut self, key: &Key, version: Version) -> Result<i64, Error> {
        let Version { head, details, content } = version;
        let number = self.next_number(key).await?;
        let insert = key.query("INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, $9, $10)");
        let insert = insert.bind(number).bind(head.format).bind(head.label).bind(head.digest);
        self.run(insert.bind(head.schema_id).bind(now()).bind(details).bind(content)).await?;
        self.record(Action::Upload, key, Some(number)).await?;
        Ok(number)
    }

    /// Removes one version, or all.
    pub async fn remove(&mut self, key: &Key, number: Option<i64>) -> Result<(), Error> {
        let one = "DELETE FROM versions WHERE kind = $1 AND name = $2 AND version = $3";
        let all = "DELETE FROM versions WHERE kind = $1 AND name = $2";
        self.run(number.map_or_else(|| key.query(all), |number| key.query(one).bind(number))).await?;
        self.record(Action::Delete, key, number).await
    }
}
