//! One connection to the stand-in broker.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, ensure};
use bytes::Bytes;
use tokio::net::TcpStream;

use super::consumers::Consumers;
use super::topics::{Refusal, TopicId};
use super::{Shared, Storage};
use crate::loadgen::numbers as more;
use crate::net::{Link, Stream};
use crate::policy::Topic;
use crate::pulsar::codec::numbers::*;
use crate::pulsar::codec::{Body, Command, DEFAULT_MAX_MESSAGE_SIZE, Envelope, FRAME_PADDING, SendHeader};
use crate::pulsar::codec::{Version, frame, schema_message};
use crate::schema::pulsar::PulsarSchema;
use crate::wire::proto::Writer;
use crate::wire::{Budget, Outbox};

const PROTOCOL_VERSION: u64 = 19;
const MAX_PRODUCERS: usize = 200_000;

/// Why a request fails, as the client is told.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Denied(pub u32, pub String);

impl From<Refusal> for Denied {
    fn from(refusal: Refusal) -> Self {
        let code = if refusal == Refusal::Busy { more::code::CONSUMER_BUSY } else { code::NOT_ALLOWED };
        Self(code, refusal.to_string())
    }
}

pub async fn serve(socket: TcpStream, shared: Arc<Shared>) {
    if let Err(error) = try_serve(socket, shared).await {
        tracing::debug!(%error, "the stand-in broker has closed a connection");
    }
}

async fn try_serve(socket: TcpStream, shared: Arc<Shared>) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let (mut news, consumers) = (shared.news.subscribe(), Consumers::new(shared.clone()));
    let mut session = Session { address: socket.local_addr()?, shared, producers: HashMap::new(), consumers };
    let mut link = Link::new(Stream::Plain(socket), Budget::new(usize::MAX));
    let (mut outbox, mut more_to_deliver) = (Outbox::default(), false);
    loop {
        tokio::select! {
            biased;
            frames = link.frames(DEFAULT_MAX_MESSAGE_SIZE + FRAME_PADDING) => {
                let mut replies = Vec::new();
                for frame in frames?.iter() {
                    let command = Command::parse(&frame)?;
                    let reply = match command.kind {
                        kind::SEND => session.store(&command)?,
                        _ => Box::pin(session.answer(command.kind, command.body()?)).await?,
                    };
                    replies.extend_from_slice(&reply);
                }
                outbox.push(replies);
                session.shared.news.send_replace(());
            }
            () = std::future::ready(()), if more_to_deliver => {}
            _ = news.changed(), if !session.consumers.is_empty() => {}
        }
        more_to_deliver = session.consumers.deliver(&mut outbox);
        link.flush(&mut outbox).await?;
    }
}

pub fn success(request_id: u64) -> Bytes {
    frame(kind::SUCCESS, Writer::new().varint(success::REQUEST_ID, request_id))
}

struct Session {
    address: SocketAddr,
    shared: Arc<Shared>,
    producers: HashMap<u64, TopicId>,
    consumers: Consumers,
}

impl Session {
    #[inline]
    fn store(&mut self, command: &Command<'_>) -> anyhow::Result<Bytes> {
        let header = SendHeader::parse(command)?;
        let topic = *self.producers.get(&header.producer_id).context("a send names no producer")?;
        if self.shared.storage == Storage::Keep && !Envelope::parse(command.rest)?.is_intact() {
            return Ok(header.error(header.sequence_id, code::CHECKSUM, "the checksum does not match"));
        }
        let entry = self.shared.topics().append(topic, command.rest, header.num_messages.unwrap_or(1));
        Ok(header.receipt(topic as u64, entry))
    }

    /// The reply to a command; empty if it has none.
    async fn answer(&mut self, command: u32, body: Body<'_>) -> anyhow::Result<Bytes> {
        let (request_field, reply) = match command {
            kind::CONNECT => return Ok(connected(body)),
            kind::PING => return Ok(frame(kind::PONG, Writer::new())),
            kind::LOOKUP => (lookup::REQUEST_ID, self.look_up(body)),
            kind::PARTITIONS => (partitions::REQUEST_ID, self.partitions(body)),
            kind::PRODUCER => (producer::REQUEST_ID, self.open_producer(body).await),
            kind::CLOSE_PRODUCER => {
                self.producers.remove(&body.id(close::ID)?);
                return Ok(success(body.id(close::REQUEST_ID)?));
            }
            kind::GET_SCHEMA => (get_schema::REQUEST_ID, self.get_schema(body).await),
            kind::GET_OR_CREATE_SCHEMA => (get_or_create_schema::REQUEST_ID, self.add_schema(body).await),
            kind::SUBSCRIBE => (subscribe::REQUEST_ID, self.consumers.subscribe(body)),
            more::kind::SEEK => (close::REQUEST_ID, Err(unsupported())),
            kind::NEW_TXN
            | kind::COORDINATOR_CONNECT
            | more::kind::CONSUMER_STATS
            | more::kind::TOPICS_OF_NAMESPACE => (new_txn::REQUEST_ID, Err(unsupported())),
            other => return self.consumers.answer(other, body),
        };
        reply.or_else(|error| {
            let Denied(code, message) = error.downcast()?;
            Ok(Command::error(body.id(request_field)?, code, &message))
        })
    }

    fn look_up(&self, request: Body<'_>) -> anyhow::Result<Bytes> {
        let response = Writer::new()
            .bytes(lookup_response::URL, format!("pulsar://{}", self.address))
            .varint(lookup_response::RESPONSE, lookup_answer::CONNECT)
            .varint(lookup_response::REQUEST_ID, request.id(lookup::REQUEST_ID)?)
            .varint(lookup_response::AUTHORITATIVE, true)
            .varint(lookup_response::THROUGH_SERVICE_URL, self.shared.storage == Storage::Sink);
        Ok(frame(kind::LOOKUP_RESPONSE, response))
    }

    fn partitions(&self, request: Body<'_>) -> anyhow::Result<Bytes> {
        let exists = self.shared.topics().find(&Topic::qualify(&request.text(partitions::TOPIC))).is_some();
        let missing = !exists && request.number(more::MAY_CREATE) == Some(0);
        let response = Writer::new()
            .varint(partitions_response::PARTITIONS, 0u32)
            .varint(partitions_response::REQUEST_ID, request.id(partitions::REQUEST_ID)?)
            .varint(partitions_response::RESPONSE, missing)
            .varint_if(partitions_response::CODE, missing.then_some(code::TOPIC_NOT_FOUND))
            .bytes_if(partitions_response::MESSAGE, missing.then_some("the topic does not exist"));
        Ok(frame(kind::PARTITIONS_RESPONSE, response))
    }

    async fn open_producer(&mut self, request: Body<'_>) -> anyhow::Result<Bytes> {
        ensure!(self.producers.len() < MAX_PRODUCERS, Denied::from(Refusal::TooMany));
        let name = request.text(producer::TOPIC);
        let topic = self.shared.topics().find_or_create(&Topic::qualify(&name)).map_err(Denied::from)?;
        let version = self.register(&name, request.schema(producer::SCHEMA)?).await?;
        self.producers.insert(request.id(producer::PRODUCER_ID)?, topic);
        let name = match request.text(producer::NAME) {
            name if name.is_empty() => {
                format!("stand-in-{}", self.shared.producers_named.fetch_add(1, Relaxed))
            }
            name => name,
        };
        let response = Writer::new()
            .varint(producer_success::REQUEST_ID, request.id(producer::REQUEST_ID)?)
            .bytes(producer_success::NAME, name)
            .varint(producer_success::LAST_SEQUENCE_ID, u64::MAX)
            .bytes(producer_success::SCHEMA_VERSION, version)
            .varint(producer_success::READY, true);
        Ok(frame(kind::PRODUCER_SUCCESS, response))
    }

    async fn add_schema(&self, request: Body<'_>) -> anyhow::Result<Bytes> {
        let schema = request.schema(get_or_create_schema::SCHEMA)?;
        let version = self.register(&request.text(get_or_create_schema::TOPIC), schema).await?;
        let response = Writer::new()
            .varint(get_or_create_schema_response::REQUEST_ID, request.id(get_or_create_schema::REQUEST_ID)?)
            .bytes(get_or_create_schema_response::VERSION, version);
        Ok(frame(kind::GET_OR_CREATE_SCHEMA_RESPONSE, response))
    }

    /// The version's bytes; none for a client that declares no schema.
    async fn register(&self, topic: &str, schema: Option<PulsarSchema>) -> Result<Vec<u8>, Denied> {
        let Some(schema) = schema.filter(|schema| schema.type_number > 0) else { return Ok(Vec::new()) };
        match self.shared.schemas.register(&Topic::pulsar(topic), schema).await {
            Ok(version) => Ok(version.to_be_bytes().into()),
            Err(error) => Err(Denied(code::INCOMPATIBLE_SCHEMA, error.to_string())),
        }
    }

    async fn get_schema(&self, request: Body<'_>) -> anyhow::Result<Bytes> {
        let topic = Topic::pulsar(&request.text(get_schema::TOPIC));
        let version = Version::parse(request.bytes(get_schema::VERSION).unwrap_or_default());
        ensure!(version != Version::Impossible, "a request names an impossible schema version");
        let found = self.shared.schemas.get(&topic, version.number()).await;
        let response =
            Writer::new().varint(get_schema_response::REQUEST_ID, request.id(get_schema::REQUEST_ID)?);
        let response = match found.map_err(|error| Denied(code::METADATA, error.to_string()))? {
            Some((version, schema)) => response
                .bytes(get_schema_response::SCHEMA, schema_message(topic.as_str(), &schema))
                .bytes(get_schema_response::VERSION, version.to_be_bytes()),
            None => response
                .varint(get_schema_response::CODE, code::TOPIC_NOT_FOUND)
                .bytes(get_schema_response::MESSAGE, "the topic has no such schema"),
        };
        Ok(frame(kind::GET_SCHEMA_RESPONSE, response))
    }
}

fn connected(connect: Body<'_>) -> Bytes {
    let version = connect.number(connect::PROTOCOL_VERSION).unwrap_or(0).min(PROTOCOL_VERSION);
    let response = Writer::new()
        .bytes(connected::SERVER_VERSION, "schemagate stand-in")
        .varint(connected::PROTOCOL_VERSION, version)
        .varint(connected::MAX_MESSAGE_SIZE, DEFAULT_MAX_MESSAGE_SIZE as u64);
    frame(kind::CONNECTED, response)
}

fn unsupported() -> anyhow::Error {
    Denied(code::NOT_ALLOWED, "the stand-in broker only produces and consumes".into()).into()
}
