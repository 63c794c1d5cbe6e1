//! A small Pulsar client, for schemas, look-ups, the quarantine, scans and load.

mod connection;
mod producer;
mod route;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use connection::{Connection, Reply};
pub use producer::Producer;
pub use route::{Answer, Route};

use super::Access;
use super::codec::numbers::{code, connect, connected, end_txn, get_schema, get_schema_response, kind};
use super::codec::numbers::{lookup, partitions, partitions_response};
use super::codec::{Body, Command, DEFAULT_MAX_MESSAGE_SIZE, Malformed, TxnId, Version, frame};
use crate::net::{Link, LinkError, dial};
use crate::policy::Topic;
use crate::schema::pulsar::PulsarSchema;
use crate::wire::Budget;
use crate::wire::proto::Writer;

const PROTOCOL_VERSION: u32 = 19;
/// As many as the stock proxy follows.
const MAX_REDIRECTS: usize = 10;
const MAX_HANDSHAKE_FRAME: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The broker has answered, with this code from [`code`].
    #[error("{message}")]
    Refused { code: u32, message: String },
    /// The credentials are of a kind, such as SASL's, that only their owner can show.
    #[error("the broker challenges the credentials")]
    Challenged,
    #[error("{0}")]
    Transport(String),
}

impl Error {
    /// Whether trying again may help.
    pub fn is_transient(&self) -> bool {
        use code::{COORDINATOR_NOT_FOUND, METADATA, PERSISTENCE, SERVICE_NOT_READY, TOO_MANY_REQUESTS};
        matches!(
            self.code(),
            METADATA | PERSISTENCE | SERVICE_NOT_READY | TOO_MANY_REQUESTS | COORDINATOR_NOT_FOUND
        )
    }

    pub fn code(&self) -> u32 {
        match self {
            Self::Refused { code, .. } => *code,
            Self::Challenged => code::AUTHENTICATION,
            Self::Transport(_) => code::SERVICE_NOT_READY,
        }
    }
}

macro_rules! transport_errors {
    ($($source:ty),*) => {
        $(impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Transport(error.to_string())
            }
        })*
    };
}
transport_errors!(std::io::Error, LinkError, Malformed, tokio::time::error::Elapsed);

/// The fields of a `Connect` that say who the holder of `access` is.
pub(super) fn credentials(fields: Writer, access: &Access) -> Writer {
    match (&access.token, &access.tls) {
        (Some(token), _) => {
            fields.bytes(connect::AUTH_METHOD_NAME, "token").bytes(connect::AUTH_DATA, &*token.expose())
        }
        (None, Some(tls)) if tls.files().cert_file.is_some() => {
            fields.bytes(connect::AUTH_METHOD_NAME, "tls").bytes(connect::AUTH_DATA, "")
        }
        _ => fields,
    }
}

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

/// Keeps one connection to each broker that it needs, and opens another when that fails.
pub struct Client {
    access: Access,
    /// Another's `Connect`, to be sent in place of our own.
    borrowed_connect: Option<Writer>,
    connections: Mutex<HashMap<Route, Slot>>,
}

impl Client {
    pub fn new(access: Access) -> Self {
        Self { access, borrowed_connect: None, connections: Mutex::default() }
    }

    /// A client that has the rights of whoever `connect` names, and no others.
    pub(super) fn on_behalf(access: Access, connect: Writer) -> Self {
        Self { borrowed_connect: Some(connect), ..Self::new(access) }
    }

    /// A connection for the caller alone, past its handshake, and the broker's `max_message_size`.
    pub async fn open(&self, route: &Route) -> Result<(Link, usize), Error> {
        let stream = route.dial(&self.access.url, |address| dial(address, self.access.tls.as_ref())).await?;
        // A broker sends us only what we ask for, so these buffers need no share of the budget.
        let mut link = Link::new(stream, Budget::new(usize::MAX));
        let connect = self.borrowed_connect.clone().unwrap_or_else(|| {
            let fields = Writer::new()
                .bytes(connect::CLIENT_VERSION, concat!("schemagate-v", env!("CARGO_PKG_VERSION")))
                .varint(connect::PROTOCOL_VERSION, PROTOCOL_VERSION)
                .bytes_if(connect::ORIGINAL_PRINCIPAL, self.access.principal.as_ref());
            credentials(fields, &self.access)
        });
        link.send(frame(kind::CONNECT, route.named_in(connect))).await?;
        let reply =
            tokio::time::timeout(connection::REQUEST_TIMEOUT, link.frame(MAX_HANDSHAKE_FRAME)).await??;
        if Command::parse(&reply)?.kind == kind::AUTH_CHALLENGE {
            return Err(Error::Challenged);
        }
        let size = Reply::new(reply)?.body().number(connected::MAX_MESSAGE_SIZE);
        Ok((link, size.map_or(DEFAULT_MAX_MESSAGE_SIZE, |size| size as usize)))
    }

    pub async fn connection(&self, route: &Route) -> Result<Arc<Connection>, Error> {
        let slot = {
            let mut slots = self.connections.lock().unwrap();
            let in_use =
                |slot: &Slot| slot.try_lock().map_or(true, |held| held.as_ref().is_some_and(|c| c.is_open()));
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || in_use(slot));
            slots.entry(route.clone()).or_default().clone()
        };
        let mut slot = slot.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(connection.clone());
        }
        let (link, max_message_size) = self.open(route).await?;
        Ok(slot.insert(Connection::start(link, max_message_size)).clone())
    }

    /// The way to the broker that owns a topic, or one partition of one.
    pub async fn locate(&self, topic: &str) -> Result<Route, Error> {
        let request = Writer::new().bytes(lookup::TOPIC, Topic::qualify(topic));
        self.follow(Body::parse(request.as_ref())?, Route::Any, false).await
    }

    /// Asks the broker at `route` a look-up, and those that it redirects to.
    pub(super) async fn follow(
        &self,
        request: Body<'_>,
        mut route: Route,
        mut authoritative: bool,
    ) -> Result<Route, Error> {
        for _ in 0..MAX_REDIRECTS {
            let request = request.without(&[lookup::REQUEST_ID, lookup::AUTHORITATIVE]);
            let request = request.varint(lookup::AUTHORITATIVE, authoritative);
            let reply =
                self.connection(&route).await?.request(kind::LOOKUP, lookup::REQUEST_ID, request).await?;
            match Answer::read(reply.body(), self.access.url.tls)? {
                Answer::Owner(route) => return Ok(route),
                Answer::AskThere(next, sure) => (route, authoritative) = (next, sure),
            }
        }
        Err(Error::Transport("the look-up is redirected again and again".into()))
    }

    /// The full name of each partition, or the topic's own if it has none.
    pub async fn partitions(&self, topic: &str) -> Result<Vec<String>, Error> {
        let name = Topic::qualify(topic);
        let request = Writer::new().bytes(partitions::TOPIC, &name);
        let reply = self
            .connection(&Route::Any)
            .await?
            .request(kind::PARTITIONS, partitions::REQUEST_ID, request)
            .await?;
        Ok(match reply.body().number(partitions_response::PARTITIONS).unwrap_or(0) as u32 {
            0 => vec![name],
            count => (0..count).map(|index| Topic::pulsar(&name).partition(index)).collect(),
        })
    }

    /// A version of a topic's schema, or the latest, with its number. `None` if there is no such schema.
    pub async fn schema(
        &self,
        topic: &Topic,
        version: Option<i64>,
    ) -> Result<Option<(i64, PulsarSchema)>, Error> {
        let request = Writer::new()
            .bytes(get_schema::TOPIC, topic.name_for_broker())
            .bytes_if(get_schema::VERSION, version.map(i64::to_be_bytes));
        let connection = self.connection(&Route::Any).await?;
        let reply = match connection.request(kind::GET_SCHEMA, get_schema::REQUEST_ID, request).await {
            Err(Error::Refused { code: code::TOPIC_NOT_FOUND, .. }) => return Ok(None),
            reply => reply?,
        };
        let number =
            Version::parse(reply.body().bytes(get_schema_response::VERSION).unwrap_or_default()).number();
        let schema = reply
            .body()
            .schema(get_schema_response::SCHEMA)?
            .ok_or(Malformed::Meaning("no schema is in the reply"))?;
        Ok(Some((number.or(version).unwrap_or(0), schema)))
    }

    pub(super) async fn abort(&self, txn: TxnId) -> Result<(), Error> {
        const ABORT: u32 = 1;
        let coordinator = self.connection(&self.locate(&coordinator_topic(txn.most)).await?).await?;
        let request = Writer::new().varint(end_txn::TXN_LEAST, txn.least).varint(end_txn::TXN_MOST, txn.most);
        match coordinator
            .request(kind::END_TXN, end_txn::REQUEST_ID, request.varint(end_txn::ACTION, ABORT))
            .await
        {
            Err(error) if error.is_transient() => Err(error),
            // A coordinator that refuses has no such open transaction, or none of this client's.
            _ => Ok(()),
        }
    }
}

/// The topic whose owner is a transaction coordinator.
pub(super) fn coordinator_topic(number: u64) -> String {
    format!("persistent://pulsar/system/transaction_coordinator_assign-partition-{number}")
}

/// Runs `attempt` again after each transient error, until `patience` is spent.
pub async fn persist<T, F>(patience: std::time::Duration, mut attempt: impl FnMut() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let mut last_error = Error::Transport("the broker does not answer".into());
    let attempts = async {
        loop {
            match attempt().await {
                Err(error) if error.is_transient() => last_error = error,
                outcome => return outcome,
            }
            tokio::time::sleep(std::time::Duration::from_millis(fastrand::u64(100..200))).await;
        }
    };
    tokio::time::timeout(patience, attempts).await.unwrap_or(Err(last_error))
}
