//! The feed of changes, written in the same transactions as the changes themselves.

use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::session::Writer;
use super::{Error, Key, Store, now};

const CHANGES_KEPT: i64 = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Upload,
    Delete,
    /// An entry was created or described anew.
    Describe,
    /// A compatibility strategy was set or removed.
    Strategy,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    pub cursor: i64,
    /// As RFC 3339 writes it.
    pub time: String,
    pub caller: String,
    pub action: String,
    pub kind: String,
    pub name: String,
    /// `None` for a change to a whole history.
    pub version: Option<i64>,
}

impl Store {
    /// Up to `limit` changes after the cursor, oldest first.
    pub async fn changes(&self, after: i64, limit: i64) -> Result<Vec<Change>, Error> {
        let query = sqlx::query("SELECT * FROM changes WHERE cursor > $1 ORDER BY cursor LIMIT $2");
        let rows = self.read().await?.all(query.bind(after).bind(limit)).await?;
        let change = |(cursor, made, caller, action, kind, name, version): (_, i64, _, _, _, _, _)| {
            let time = UNIX_EPOCH + Duration::from_millis(made.unsigned_abs());
            let time = humantime::format_rfc3339_millis(time).to_string();
            Change { cursor, time, caller, action, kind, name, version }
        };
        Ok(rows.into_iter().map(change).collect())
    }

    /// Adds a change that was made elsewhere, such as in a broker, to the feed.
    pub async fn note(
        &self,
        action: Action,
        key: &Key,
        version: Option<i64>,
        caller: &str,
    ) -> Result<(), Error> {
        let mut writer = self.write(caller).await?;
        writer.record(action, key, version).await?;
        writer.commit().await
    }

    /// The cursor of the newest change; 0 before the first.
    pub async fn last_change(&self) -> Result<i64, Error> {
        let query = sqlx::query("SELECT value FROM counters WHERE name = 'change'");
        Ok(self.read().await?.first(query).await?.map_or(0, |(cursor,)| cursor))
    }
}

impl Writer<'_> {
    pub async fn record(&mut self, action: Action, key: &Key, version: Option<i64>) -> Result<(), Error> {
        let action = match action {
            Action::Upload => "upload",
            Action::Delete => "delete",
            Action::Describe => "describe",
            Action::Strategy => "strategy",
        };
        let (cursor, caller) = (self.count("change").await?, self.caller.clone());
        let insert = key.query("INSERT INTO changes VALUES ($3, $4, $5, $6, $1, $2, $7)");
        self.run(insert.bind(cursor).bind(now()).bind(caller).bind(action).bind(version)).await?;
        self.run(sqlx::query("DELETE FROM changes WHERE cursor <= $1").bind(cursor - CHANGES_KEPT)).await?;
        Ok(())
    }
}
