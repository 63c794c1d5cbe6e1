//! Where the store lives, and how it is opened and brought up to this release's format.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor, SqlSafeStr};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{sleep, timeout};

use super::Error;

/// The store's format is the number of these that it has been through. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/0001.sql")];
const FILE_NAME: &str = "registry.sqlite";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(30);
const SQLITE_RETRIES: u32 = 8;
/// Each SQLite connection has a thread and a page cache, which an idle proxy gives back.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);

const SQLITE_SETUP: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";
/// The time-out frees the write lock of a replica that froze while it held it.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '60s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    /// SQLite, gone with the process.
    Memory,
    /// SQLite, in a file in this folder.
    Folder(PathBuf),
    Postgres(url::Url),
}

/// Leaves out a URL's credentials.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::Folder(folder) => folder.join(FILE_NAME).display().fmt(f),
            Self::Postgres(url) => {
                write!(f, "postgres://{}", &url[url::Position::BeforeHost..url::Position::AfterPath])
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) struct Database {
    pub location: Location,
    /// This process's writers queue here, where SQLite's own lock would have them poll.
    pub write_turn: Mutex<()>,
    opened: OnceCell<Opened>,
}

struct Opened {
    pool: AnyPool,
    /// A database in memory lasts as long as a connection to it.
    _anchor: Option<Mutex<AnyConnection>>,
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl Database {
    pub fn new(location: Location) -> Self {
        Self { location, write_turn: Mutex::default(), opened: OnceCell::new() }
    }

    /// `None` if nothing has ever been written.
    pub async fn existing(&self) -> Result<Option<PoolConnection<Any>>, Error> {
        if let (None, Location::Folder(folder)) = (self.opened.get(), &self.location)
            && !folder.join(FILE_NAME).exists()
        {
            return Ok(None);
        }
        self.connect().await.map(Some)
    }

    pub async fn connect(&self) -> Result<PoolConnection<Any>, Error> {
        let opened = self.opened.get_or_try_init(|| open(&self.location)).await;
        let opened = opened.map_err(|error| match error {
            Error::Unavailable(cause) => Error::Unavailable(format!("{}: {cause}", self.location)),
            other => other,
        });
        Ok(opened?.pool.acquire().await?)
    }
}

async fn open(location: &Location) -> Result<Opened, Error> {
    sqlx::any::install_default_drivers();
    let is_postgres = matches!(location, Location::Postgres(_));
    let setup = if is_postgres { POSTGRES_SETUP } else { SQLITE_SETUP };
    let (url, connections) = match location {
        Location::Memory => (format!("sqlite:///{}?vfs=memdb&mode=rwc", fastrand::u64(..)), 1),
        Location::Folder(folder) => (sqlite_url(folder).await?, 4),
        Location::Postgres(url) => (url.to_string(), 8),
    };
    // A connection of its own gives the cause of a failure, where a pool would only time out.
    let mut first = timeout(CONNECT_TIMEOUT, AnyConnection::connect(&url)).await.map_err(no_answer)??;
    let prepare = async {
        // SQLite has no lock for migrations: if another process is at them, a later try finds them done.
        let mut tries_left = if is_postgres { 0 } else { SQLITE_RETRIES };
        loop {
            match migrate(&mut first, setup, is_postgres).await {
                Err(Error::Unavailable(_)) if tries_left > 0 => tries_left -= 1,
                outcome => return outcome,
            }
            sleep(Duration::from_millis(fastrand::u64(20..200))).await;
        }
    };
    timeout(MIGRATION_TIMEOUT, prepare).await.map_err(no_answer)??;
    let pool = AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(CONNECT_TIMEOUT)
        .idle_timeout(IDLE_TIMEOUT)
        .test_before_acquire(is_postgres)
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(setup).await.map(drop) })
        })
        .connect_lazy(&url)?;
    if *location == Location::Memory {
        return Ok(Opened { pool, _anchor: Some(first.into()) });
    }
    first.close().await?;
    Ok(Opened { pool, _anchor: None })
}

async fn sqlite_url(folder: &Path) -> Result<String, Error> {
    let created = tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).await;
    let file = created.and_then(|()| std::path::absolute(folder.join(FILE_NAME))).map_err(|error| {
        Error::Unavailable(format!("cannot create the folder ({error}); --data-dir names another"))
    })?;
    Ok(format!("sqlite:{}?mode=rwc", percent_encode(file.as_os_str().as_bytes(), NON_ALPHANUMERIC)))
}

async fn migrate(
    connection: &mut AnyConnection,
    setup: &'static str,
    is_postgres: bool,
) -> Result<(), Error> {
    connection.execute(setup).await?;
    let migrations = (1..).zip(MIGRATIONS).map(|(number, sql)| {
        let sql = AssertSqlSafe(sql.replace("BYTEA", if is_postgres { "BYTEA" } else { "BLOB" }));
        Migration::new(number, "schemagate".into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let migrator = Migrator::with_migrations(migrations.collect());
    migrator.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(found) => Error::NewerFormat { found, known: MIGRATIONS.len() as i64 },
        error => Error::Unavailable(error.to_string()),
    })
}

pub(super) fn no_answer(_: tokio::time::error::Elapsed) -> Error {
    Error::Unavailable("the database did not answer in time".into())
}
