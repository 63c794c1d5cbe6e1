//! Subjects, with the ids, references and two-step deletion of Confluent's registry.

mod meaning;
mod reading;
mod schema;
mod writing;

pub use schema::{SchemaType, SubjectSchema, SubjectVersion};

use super::session::Session;
use super::versions::Head;
use super::{Error, Key, Kind};
use crate::schema::compat::Strategy;

pub const DEFAULT_SUBJECT_STRATEGY: Strategy = Strategy::Backward;

impl Key {
    /// The empty name holds the strategy of all subjects that have none of their own.
    pub fn subject(name: &str) -> Result<Self, Error> {
        Self::new(Kind::Subject, name)
    }
}

fn refusal(code: u32, message: impl Into<String>) -> Error {
    Error::Confluent { code, message: message.into() }
}

fn no_schema() -> Error {
    refusal(40403, "Schema not found")
}

impl Session {
    /// Oldest first, and never empty.
    async fn subject_heads(&mut self, key: &Key, deleted: bool) -> Result<Vec<Head>, Error> {
        let mut heads = self.heads(key).await?;
        heads.retain(|head| deleted || !head.deleted);
        if heads.is_empty() {
            return Err(refusal(40401, format!("Subject '{}' not found.", key.name)));
        }
        Ok(heads)
    }

    /// `None` asks for the latest.
    async fn subject_version(
        &mut self,
        key: &Key,
        number: Option<i64>,
        deleted: bool,
    ) -> Result<SubjectVersion, Error> {
        let mut found = self.version(key, number).await?.filter(|found| deleted || !found.head.deleted);
        if found.is_none() {
            let heads = self.subject_heads(key, deleted).await?;
            found = self.version(key, number.or(heads.last().map(|head| head.number))).await?;
        }
        let found = found.filter(|found| deleted || !found.head.deleted);
        found
            .ok_or_else(|| refusal(40402, format!("Version {} not found.", number.unwrap_or(-1))))?
            .try_into()
    }

    async fn subject_strategy(&mut self, key: &Key) -> Result<Strategy, Error> {
        Ok(self.first_strategy([key, &Key::subject("")?]).await?.unwrap_or(DEFAULT_SUBJECT_STRATEGY))
    }
}
