//! The proxy's own registry: numbered histories of schemas, in SQLite or PostgreSQL.

mod bindings;
mod changes;
mod contracts;
mod database;
mod entries;
mod named;
mod session;
mod strategies;
mod subjects;
mod topics;
mod versions;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::Semaphore;

pub use bindings::Bindings;
pub use changes::{Action, Change};
pub use contracts::{Bound, ContractVersion};
pub use database::Location;
pub use entries::{Entry, EntryId, EntryType};
pub use named::{Named, NamedUpload};
pub use subjects::{DEFAULT_SUBJECT_STRATEGY, SchemaType, SubjectSchema, SubjectVersion};
pub use topics::{TopicVersion, check_topic_schema};
pub use versions::{Key, Kind};

use self::database::Database;
use self::session::{Session, Writer};
use crate::schema::SchemaError;
use crate::schema::compat::Incompatibility;

/// Clones share one database.
#[derive(Debug, Clone)]
pub struct Store(Arc<Database>);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is wrong, whatever its schema says.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Missing(String),
    /// A rule or another schema needs what the request would delete.
    #[error("{0}")]
    InUse(String),
    /// A refusal that Confluent's clients know by its code, whose first three digits are the HTTP status.
    #[error("{message}")]
    Confluent { code: u32, message: String },
    #[error("invalid schema: {0}")]
    Malformed(#[from] SchemaError),
    #[error("incompatible schema: {0}")]
    Incompatible(#[from] Incompatibility),
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    #[error("the store has format {found}, and this release reads up to {known}: use a newer schemagate")]
    NewerFormat { found: i64, known: i64 },
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Unavailable(match error {
            sqlx::Error::PoolTimedOut => "cannot connect to the database".into(),
            error => error.to_string(),
        })
    }
}

impl Store {
    /// Connects at the first use, and creates nothing before the first write.
    pub fn new(location: Location) -> Self {
        Self(Arc::new(Database::new(location)))
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    async fn read(&self) -> Result<Session, Error> {
        self.0.existing().await.map(Session::new)
    }

    async fn write(&self, caller: &str) -> Result<Writer<'_>, Error> {
        Writer::begin(&self.0, caller).await
    }
}

/// Parses or compares schemas away from the threads that carry messages, two jobs at a time.
pub async fn compute<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    static SLOTS: Semaphore = Semaphore::const_new(2);
    let slot = SLOTS.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        job()
    });
    outcome.await.map_err(SchemaError::new)?
}

/// Milliseconds since 1970.
fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
