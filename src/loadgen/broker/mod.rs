//! A stand-in for a Pulsar broker: look-ups, schemas, producers and simple subscriptions, all in memory.
//!
//! Like the real one, it never looks at a payload. It has no partitions, transactions or authentication.

mod consumers;
mod schemas;
mod session;
mod topics;

use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub use schemas::{Schemas, SchemasInMemory};

use self::topics::Topics;
use crate::policy::Topic;
use crate::pulsar::codec::{Envelope, Message, with_entries};
use crate::schema::pulsar::PulsarSchema;

const MAX_CONNECTIONS: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Keeps the newest 64 MiB.
    Keep,
    /// Keeps each topic's first entry alone, and gives consumers that again and again, as fast as they read.
    ///
    /// Look-ups send clients back to their service URL, so that a plain TCP relay stays in the path.
    Sink,
}

/// It stops, and cuts its connections, when it is dropped.
pub struct Broker {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    _serving: AbortOnDropHandle<()>,
}

struct Shared {
    storage: Storage,
    schemas: Arc<dyn Schemas>,
    topics: Mutex<Topics>,
    /// Marked whenever a consumer may have more to read.
    news: watch::Sender<()>,
    producers_named: AtomicU64,
}

impl Shared {
    fn topics(&self) -> MutexGuard<'_, Topics> {
        self.topics.lock().unwrap()
    }
}

impl Broker {
    pub fn start(address: SocketAddr, storage: Storage) -> anyhow::Result<Self> {
        Self::serve(crate::net::bind(address)?, storage, Arc::new(SchemasInMemory::default()))
    }

    pub fn serve(listener: TcpListener, storage: Storage, schemas: Arc<dyn Schemas>) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared {
            storage,
            schemas,
            topics: Mutex::new(Topics::new(storage)),
            news: watch::Sender::new(()),
            producers_named: AtomicU64::new(0),
        });
        let address = listener.local_addr()?;
        let serving = AbortOnDropHandle::new(tokio::spawn(accept(listener, shared.clone())));
        Ok(Self { address, shared, _serving: serving })
    }

    pub fn url(&self) -> String {
        format!("pulsar://{}", self.address)
    }

    /// Adds a schema to a topic's history, and gives its version.
    pub async fn register(&self, topic: &str, schema: PulsarSchema) -> anyhow::Result<i64> {
        self.shared.schemas.register(&Topic::pulsar(topic), schema).await
    }

    /// The entries that a topic holds, each as the bytes that followed its `Send` command.
    pub fn entries(&self, topic: &str) -> Vec<bytes::Bytes> {
        self.shared.topics().entries(&Topic::qualify(topic))
    }

    /// The messages that a topic holds, out of their batches. A chunk, or a batch that cannot be opened, is one.
    pub fn stored(&self, topic: &str) -> Vec<Message> {
        let entries = self.entries(topic);
        entries.iter().filter_map(|entry| Envelope::parse(entry).ok()).flat_map(messages_of).collect()
    }
}

fn messages_of(Envelope { metadata, payload, .. }: Envelope<'_>) -> Vec<Message> {
    let opened =
        with_entries(&metadata, payload, crate::net::Limits::default().message_size, |mut entries| {
            std::iter::from_fn(|| entries.read().transpose()).map(|entry| Ok(entry?.to_message())).collect()
        });
    opened.unwrap_or_else(|_| vec![Message { payload: payload.to_vec().into(), ..Message::default() }])
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut sessions = JoinSet::new();
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(250)).await;
            continue;
        };
        while sessions.try_join_next().is_some() {}
        if sessions.len() < MAX_CONNECTIONS {
            sessions.spawn(session::serve(socket, shared.clone()));
        }
    }
}
