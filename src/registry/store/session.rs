//! A connection to read from, and the one transaction at a time that writes.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::pool::PoolConnection;
use sqlx::{Any, FromRow};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::Error;
use super::database::{Database, no_answer};

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) type Query<'q> = sqlx::query::Query<'q, Any, AnyArguments>;

pub(super) struct Session {
    /// `None` reads as an empty store.
    connection: Option<PoolConnection<Any>>,
    in_query: bool,
    in_transaction: bool,
}

impl Session {
    pub fn new(connection: Option<PoolConnection<Any>>) -> Self {
        Self { connection, in_query: false, in_transaction: false }
    }

    pub async fn all<T: for<'r> FromRow<'r, AnyRow>>(&mut self, query: Query<'_>) -> Result<Vec<T>, Error> {
        Ok(self.run(query).await?.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn first<T: for<'r> FromRow<'r, AnyRow>>(
        &mut self,
        query: Query<'_>,
    ) -> Result<Option<T>, Error> {
        Ok(self.run(query).await?.first().map(T::from_row).transpose()?)
    }

    /// A column of text, sorted here since each database has its own order.
    pub async fn names(&mut self, query: Query<'_>) -> Result<Vec<String>, Error> {
        let mut names: Vec<String> = self.all(query).await?.into_iter().map(|(name,)| name).collect();
        names.sort();
        Ok(names)
    }

    pub async fn run(&mut self, query: Query<'_>) -> Result<Vec<AnyRow>, Error> {
        let Some(connection) = &mut self.connection else { return Ok(Vec::new()) };
        self.in_query = true;
        let rows = timeout(QUERY_TIMEOUT, query.fetch_all(&mut **connection)).await.map_err(no_answer)?;
        self.in_query = false;
        Ok(rows?)
    }
}

impl Drop for Session {
    /// Closing rolls back, and keeps a connection that hangs out of the pool.
    fn drop(&mut self) {
        if let Some(connection) = &mut self.connection
            && (self.in_query || self.in_transaction)
        {
            connection.close_on_drop();
        }
    }
}

/// Holds the store's write lock, across all replicas. Dropping it undoes its writes.
pub(super) struct Writer<'a> {
    session: Session,
    pub caller: String,
    _turn: MutexGuard<'a, ()>,
}

impl<'a> Writer<'a> {
    pub async fn begin(database: &'a Database, caller: &str) -> Result<Self, Error> {
        let turn = timeout(TURN_TIMEOUT, database.write_turn.lock()).await.map_err(no_answer)?;
        let mut session = Session::new(Some(database.connect().await?));
        session.in_transaction = true;
        session.run(sqlx::query("BEGIN")).await?;
        // With one writer at a time, changes commit in the order of their cursors, so a reader skips none.
        session.run(sqlx::query("UPDATE counters SET value = value WHERE name = 'change'")).await?;
        Ok(Self { session, caller: caller.into(), _turn: turn })
    }

    /// Returns once the writes are durable.
    pub async fn commit(mut self) -> Result<(), Error> {
        self.run(sqlx::query("COMMIT")).await?;
        self.session.in_transaction = false;
        Ok(())
    }

    /// The counter's next value, from 1.
    pub async fn count(&mut self, counter: &str) -> Result<i64, Error> {
        let sql = "INSERT INTO counters VALUES ($1, 1)
            ON CONFLICT (name) DO UPDATE SET value = counters.value + 1 RETURNING value";
        let (value,) = self.first(sqlx::query(sql).bind(counter)).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(value)
    }
}

impl Deref for Writer<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}
