//! A Confluent-compatible registry as a source of schemas.

mod calls;
mod implicit_imports;
mod schema;

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::time::Instant;
use uuid::Uuid;

pub use calls::Version;
pub use schema::{Schema, definition, source};

use super::{Source, Unavailable};

/// The way to a registry's HTTP API.
pub trait Transport: Send + Sync + 'static {
    /// The status and the body at `path`, which starts with a slash.
    fn get(&self, path: &str) -> impl Future<Output = Result<(u16, Bytes), Unavailable>> + Send;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u64),
    Guid(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => write!(f, "id {id}"),
            Self::Guid(guid) => write!(f, "GUID {guid}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Subject(String),
    Schema(SchemaId),
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Subject(name) => write!(f, "subject {name}"),
            Self::Schema(id) => write!(f, "{id}"),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Found {
    Nothing,
    /// The subject has a version.
    Subject,
    Schema {
        schema: Arc<Schema>,
        subjects: Vec<String>,
    },
}

#[derive(Debug)]
pub struct Answer {
    pub found: Found,
    asked: Mutex<Instant>,
}

impl Answer {
    pub fn new(found: Found) -> Self {
        Self { found, asked: Mutex::new(Instant::now()) }
    }

    /// When the last request that got this answer began.
    pub fn asked(&self) -> Instant {
        *self.asked.lock().unwrap()
    }

    pub fn schema(&self) -> Option<&Arc<Schema>> {
        match &self.found {
            Found::Schema { schema, .. } => Some(schema),
            _ => None,
        }
    }
}

pub struct Confluent<T>(pub T);

impl<T: Transport> Source for Confluent<T> {
    type Key = Key;
    type Value = Answer;

    async fn fetch(&self, key: &Key, known: Option<Arc<Answer>>) -> Result<Arc<Answer>, Unavailable> {
        let asked = Instant::now();
        let found = match key {
            Key::Subject(subject) if self.version_numbers(subject).await?.is_empty() => Found::Nothing,
            Key::Subject(_) => Found::Subject,
            Key::Schema(id) => self.schema(*id, known.as_deref().and_then(Answer::schema)).await?,
        };
        let answer = known.filter(|known| known.found == found).unwrap_or_else(|| Answer::new(found).into());
        *answer.asked.lock().unwrap() = asked;
        Ok(answer)
    }

    fn bytes(answer: &Answer) -> usize {
        match &answer.found {
            Found::Schema { schema, subjects } => {
                schema.bytes() + subjects.iter().map(String::len).sum::<usize>()
            }
            _ => 0,
        }
    }
}
