//! Entries in contexts, with Wrangler's numbered versions.

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};

use super::contracts::check_name;
use super::session::{Query, Session};
use super::versions::check_text;
use super::{Action, Bound, Error, Key, Kind, Store, now};
use crate::schema::compat::Strategy;
use crate::schema::{Format, Source};

const MAX_TEXT_BYTES: usize = 4096;

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct EntryId {
    pub context: String,
    pub id: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryType {
    Avro,
    /// A descriptor set, as `protoc --descriptor_set_out` writes it.
    ProtobufDesc,
    Protobuf,
    JsonSchema,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    #[serde(rename = "namespace")]
    pub context: String,
    pub id: String,
    pub name: String,
    pub description: String,
    pub r#type: EntryType,
    /// The Protobuf message of the versions to come; empty for the first.
    #[serde(rename = "messageType", skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Seconds since 1970, as is `updated`. The store sets both.
    pub created: i64,
    pub updated: i64,
}

impl EntryType {
    fn format(self) -> Format {
        match self {
            Self::Avro => Format::Avro,
            Self::ProtobufDesc | Self::Protobuf => Format::Protobuf,
            Self::JsonSchema => Format::JsonSchema,
        }
    }
}

impl EntryId {
    fn key(&self) -> Result<Key, Error> {
        check_name("a context", &self.context, "-_.")?;
        check_name("an id", &self.id, "-_.")?;
        Key::new(Kind::Entry, &format!("{}/{}", self.context, self.id))
    }

    /// A query with the context as `$1` and the id as `$2`.
    fn query(&self, sql: &'static str) -> Query<'static> {
        sqlx::query(sql).bind(self.context.clone()).bind(self.id.clone())
    }

    fn missing(&self, version: Option<i64>) -> Error {
        let version = version.map(|number| format!("version {number} of ")).unwrap_or_default();
        Error::Missing(format!("{version}the schema `{}/{}` is not found", self.context, self.id))
    }
}

impl FromRow<'_, AnyRow> for Entry {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let r#type = serde_json::from_value(row.try_get::<String, _>("format")?.into());
        Ok(Self {
            context: row.try_get("context")?,
            id: row.try_get("id")?,
            name: row.try_get("name")?,
            description: row.try_get("description")?,
            r#type: r#type.map_err(|error| sqlx::Error::Decode(error.into()))?,
            message: row.try_get("message")?,
            created: row.try_get::<i64, _>("created")? / 1000,
            updated: row.try_get::<i64, _>("updated")? / 1000,
        })
    }
}

impl Store {
    pub async fn entries(&self, context: &str) -> Result<Vec<Entry>, Error> {
        check_name("a context", context, "-_.")?;
        let query = sqlx::query("SELECT * FROM entries WHERE context = $1").bind(context);
        let mut entries: Vec<Entry> = self.read().await?.all(query).await?;
        entries.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(entries)
    }

    /// The entry and its versions' numbers.
    pub async fn entry(&self, id: &EntryId) -> Result<(Entry, Vec<i64>), Error> {
        let key = id.key()?;
        let mut session = self.read().await?;
        let entry = find(&mut session, id).await?;
        Ok((entry, session.heads(&key).await?.iter().map(|head| head.number).collect()))
    }

    pub async fn specification(&self, id: &EntryId, version: i64) -> Result<Vec<u8>, Error> {
        let stored = self.read().await?.version(&id.key()?, Some(version)).await?;
        Ok(stored.ok_or_else(|| id.missing(Some(version)))?.content)
    }

    /// Creates the entry or describes it anew. An empty `message` and no `strategy` keep those that are set.
    pub async fn put_entry(
        &self,
        entry: Entry,
        strategy: Option<Strategy>,
        caller: &str,
    ) -> Result<(), Error> {
        let id = EntryId { context: entry.context, id: entry.id };
        let key = id.key()?;
        for text in [&entry.name, &entry.description, &entry.message] {
            check_text("a name, description or message", text, MAX_TEXT_BYTES)?;
        }
        let mut writer = self.write(caller).await?;
        if !writer.heads(&key).await?.is_empty() && find(&mut writer, &id).await?.r#type != entry.r#type {
            return Err(Error::Invalid("the type of an entry that has versions cannot change".into()));
        }
        let put = id.query(
            "INSERT INTO entries VALUES ($1, $2, $3, $4, $5, $6, $7, $7) ON CONFLICT (context, id) DO UPDATE SET
            name = $3, description = $4, format = $5, message = COALESCE(NULLIF($6, ''), entries.message), updated = $7",
        );
        let r#type = serde_json::json!(entry.r#type).as_str().map(str::to_owned);
        writer
            .run(put.bind(entry.name).bind(entry.description).bind(r#type).bind(entry.message).bind(now()))
            .await?;
        writer.record(Action::Describe, &key, None).await?;
        if strategy.is_some() {
            writer.set_strategy(&key, strategy).await?;
        }
        writer.commit().await
    }

    /// Gives the new version's number.
    pub async fn upload_specification(
        &self,
        id: &EntryId,
        content: Vec<u8>,
        caller: &str,
    ) -> Result<i64, Error> {
        let key = id.key()?;
        let mut writer = self.write(caller).await?;
        let entry = find(&mut writer, id).await?;
        let source =
            Source { message: Some(entry.message), ..Source::new(entry.r#type.format(), &id.id, content) };
        let number = writer.append_contract(&key, source, "").await?;
        writer.run(touch(id)).await?;
        writer.commit().await?;
        Ok(number)
    }

    /// Deletes one version, or the entry with all of them. Their numbers are never given again.
    pub async fn delete_entry(
        &self,
        id: &EntryId,
        version: Option<i64>,
        bound: &Bound,
        caller: &str,
    ) -> Result<(), Error> {
        let key = id.key()?;
        let mut writer = self.write(caller).await?;
        find(&mut writer, id).await?;
        if version.is_some() && writer.version(&key, version).await?.is_none() {
            return Err(id.missing(version));
        }
        writer.remove_contract(&key, version, bound).await?;
        let delete = || id.query("DELETE FROM entries WHERE context = $1 AND id = $2");
        writer.run(if version.is_some() { touch(id) } else { delete() }).await?;
        writer.commit().await
    }
}

async fn find(session: &mut Session, id: &EntryId) -> Result<Entry, Error> {
    let query = id.query("SELECT * FROM entries WHERE context = $1 AND id = $2");
    session.first(query).await?.ok_or_else(|| id.missing(None))
}

fn touch(id: &EntryId) -> Query<'static> {
    id.query("UPDATE entries SET updated = $3 WHERE context = $1 AND id = $2").bind(now())
}
