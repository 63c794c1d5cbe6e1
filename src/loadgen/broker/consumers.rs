//! The consumers of one connection to the stand-in broker.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use anyhow::ensure;
use bytes::{Buf, Bytes};

use super::Shared;
use super::session::{Denied, success};
use super::topics::{Refusal, Seat, Subscription};
use crate::loadgen::numbers::{self as more, ack};
use crate::policy::Topic;
use crate::pulsar::codec::numbers::{close, code, flow, kind, last_message_id_response};
use crate::pulsar::codec::numbers::{message, message_id, subscribe};
use crate::pulsar::codec::{Body, frame};
use crate::wire::Outbox;
use crate::wire::proto::Writer;

const MAX_CONSUMERS: usize = 20_000;
/// How much is written before the connection is read again.
const BYTES_AT_ONCE: usize = 256 * 1024;

struct Consumer {
    seat: Seat,
    permits: i64,
}

pub struct Consumers {
    shared: Arc<Shared>,
    by_id: HashMap<u64, Consumer>,
}

impl Consumers {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, by_id: HashMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn subscribe(&mut self, request: Body<'_>) -> anyhow::Result<Bytes> {
        let (id, name) =
            (request.id(subscribe::CONSUMER_ID)?, Topic::qualify(&request.text(subscribe::TOPIC)));
        let mut topics = self.shared.topics();
        let may_create = request.number(subscribe::FORCE_TOPIC_CREATION) != Some(0);
        let exists = topics.find(&name).is_some();
        ensure!(may_create || exists, Denied(code::TOPIC_NOT_FOUND, "the topic does not exist".into()));
        ensure!(self.by_id.len() < MAX_CONSUMERS, Denied::from(Refusal::TooMany));
        if let Entry::Vacant(place) = self.by_id.entry(id) {
            let wanted = Subscription {
                topic: topics.find_or_create(&name).map_err(Denied::from)?,
                name: request.text(subscribe::SUBSCRIPTION),
                durable: request.number(subscribe::DURABLE) != Some(0),
                exclusive: request.number(subscribe::TYPE) == Some(more::EXCLUSIVE),
                start: start_of(request)?,
            };
            place.insert(Consumer { seat: topics.subscribe(wanted).map_err(Denied::from)?, permits: 0 });
        }
        Ok(success(request.id(subscribe::REQUEST_ID)?))
    }

    /// The reply to a consumer's command; empty if it has none, or is no consumer's.
    pub fn answer(&mut self, command: u32, body: Body<'_>) -> anyhow::Result<Bytes> {
        // Every such command starts with the consumer's id, and a request's own id comes second.
        let id = body.number(close::ID).unwrap_or_default();
        let mut topics = self.shared.topics();
        match (command, self.by_id.get_mut(&id)) {
            (kind::CLOSE_CONSUMER | kind::UNSUBSCRIBE, _) => {
                self.by_id.remove(&id).inspect(|gone| topics.leave(&gone.seat, command == kind::UNSUBSCRIBE));
                return Ok(success(body.id(close::REQUEST_ID)?));
            }
            (kind::LAST_MESSAGE_ID, Some(Consumer { seat, .. })) => {
                let last = id_of(seat, topics.last(seat.topic()).unwrap_or(u64::MAX));
                let response = Writer::new()
                    .bytes(last_message_id_response::MESSAGE_ID, last)
                    .varint(last_message_id_response::REQUEST_ID, body.id(close::REQUEST_ID)?);
                return Ok(frame(kind::LAST_MESSAGE_ID_RESPONSE, response));
            }
            (kind::FLOW, Some(consumer)) => {
                consumer.permits = consumer.permits.saturating_add((body.id(flow::PERMITS)? as u32).into());
            }
            (kind::ACK, Some(Consumer { seat, .. })) => {
                for entry in whole_entries(body, ack::MESSAGE_IDS) {
                    topics.acknowledge(seat, if body.flag(ack::CUMULATIVE) { 0 } else { entry }..=entry);
                }
                if let Some(request_id) = body.number(ack::REQUEST_ID) {
                    let response = Writer::new().varint(ack::CONSUMER_ID, id);
                    let response = response.varint(more::ACK_RESPONSE_REQUEST_ID, request_id);
                    return Ok(frame(more::kind::ACK_RESPONSE, response));
                }
            }
            (more::kind::REDELIVER, Some(Consumer { seat, .. })) => {
                if body.bytes(more::REDELIVER_MESSAGE_IDS).is_none() {
                    topics.give_back(seat, 0..=u64::MAX);
                }
                whole_entries(body, more::REDELIVER_MESSAGE_IDS).for_each(|n| topics.give_back(seat, n..=n));
            }
            _ => {}
        }
        Ok(Bytes::new())
    }

    /// Queues what the consumers' permits allow, and tells whether there may be more.
    pub fn deliver(&mut self, outbox: &mut Outbox) -> bool {
        let mut more_to_come = false;
        let share = BYTES_AT_ONCE / self.by_id.len().max(1);
        for (&id, consumer) in &mut self.by_id {
            let (mut topics, full) = (self.shared.topics(), outbox.remaining() + share);
            while consumer.permits > 0
                && outbox.remaining() < full
                && let Some((number, entry)) = topics.deliver(&consumer.seat)
            {
                consumer.permits -= i64::from(entry.messages.max(1));
                let command = Writer::new().varint(message::CONSUMER_ID, id);
                let command = command.bytes(message::MESSAGE_ID, id_of(&consumer.seat, number));
                let mut head = Vec::from(frame(kind::MESSAGE, command));
                let size = (head.len() - 4 + entry.bytes.len()) as u32;
                head[..4].copy_from_slice(&size.to_be_bytes());
                outbox.push(head);
                outbox.push(entry.bytes);
            }
            more_to_come |= outbox.remaining() >= full;
        }
        more_to_come
    }
}

impl Drop for Consumers {
    fn drop(&mut self) {
        self.by_id.values().for_each(|consumer| self.shared.topics().leave(&consumer.seat, false));
        self.shared.news.send_replace(());
    }
}

fn id_of(seat: &Seat, entry: u64) -> Writer {
    Writer::new().varint(message_id::LEDGER, seat.topic() as u64).varint(message_id::ENTRY, entry)
}

/// A reader names an entry, of which its client skips what it has seen; -1 is the earliest.
fn start_of(request: Body<'_>) -> anyhow::Result<u64> {
    Ok(match request.child(subscribe::START_MESSAGE_ID)? {
        Some(id) => (id.id(message_id::ENTRY)? as i64).max(0) as u64,
        None if request.number(subscribe::INITIAL_POSITION) == Some(more::EARLIEST) => 0,
        None => u64::MAX,
    })
}

/// The entries that a command's message ids name, less those that stand for part of a batch.
fn whole_entries(body: Body<'_>, field: u32) -> impl Iterator<Item = u64> {
    let ids = body.all(field).filter_map(|id| Body::parse(id).ok());
    ids.filter(|id| !id.flag(more::ACK_SET)).filter_map(|id| id.number(message_id::ENTRY))
}
