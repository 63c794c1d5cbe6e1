//! A connection's producers: their creation and closing, and which one each frame is for.

mod ids;
mod requests;

use foldhash::HashMap;

use self::ids::Ids;
use self::requests::{Request, Requests};
use super::producer::{Ending, Producer, Sequel};
use super::{AfterVetting, Fault, Io, Millis, Outcome, Ticket, vetting};
use crate::pulsar::Dialect;
use crate::pulsar::client::Error;
use crate::pulsar::codec::numbers::*;
use crate::pulsar::codec::{Body, Command, SendHeader, frame};
use crate::wire::Frame;
use crate::wire::proto::Writer;

/// After this many producers, a connection is drained so that its record of them ends.
const MAX_IDS_REMEMBERED: usize = 200_000;
const MAX_TOPIC_NAME_BYTES: usize = 4096;
/// A client that still sends this long after a close has not heard of it.
const STRAGGLER_GRACE: Millis = 5_000;
const SEQUEL_LIFE: Millis = 120_000;

#[derive(Default)]
pub struct Producers {
    live: HashMap<u64, Box<Producer>>,
    ids: Ids,
    sequels: HashMap<u64, (Sequel, Millis)>,
    requests: Requests,
    waiting_bytes: usize,
    wanting_pool: Vec<u64>,
}

impl Producers {
    #[inline]
    pub fn send(&mut self, whole: &Frame<'_>, command: &Command<'_>, io: &mut Io) -> Result<(), Fault> {
        let header = SendHeader::parse(command)?;
        if self.with(header.producer_id, io, |producer, io| producer.offer(whole, header, command.rest, io)) {
            return Ok(());
        }
        let used =
            self.ids.get(header.producer_id).ok_or(Fault::Protocol("a send for an unknown producer"))?;
        io.draining |= io.now > used.closed_at + STRAGGLER_GRACE;
        Ok(())
    }

    #[inline]
    pub fn answered(&mut self, whole: &Frame<'_>, reply: &Command<'_>, io: &mut Io) -> Result<(), Fault> {
        let (producer_id, sequence_id) = SendHeader::answered_by(reply)?;
        let known = self.with(producer_id, io, |producer, io| producer.answered(sequence_id, whole, io));
        // Every other client has forgotten a closed producer, and will send again.
        if !known && io.peer.dialect == Dialect::Rust {
            io.to_client.forward(whole);
        }
        Ok(())
    }

    pub fn create(&mut self, request: Body<'_>, io: &mut Io) -> Result<(), Fault> {
        let (id, request_id) = (request.id(producer::PRODUCER_ID)?, request.id(producer::REQUEST_ID)?);
        let topic_name = request.text(producer::TOPIC);
        self.check_room()?;
        io.draining |= self.ids.count() >= MAX_IDS_REMEMBERED;
        self.ids.bind(id, &topic_name, io.now)?;
        if let Some((code, message)) = self.obstacle(id, &topic_name, io) {
            io.to_client.push(Command::error(request_id, code, &message));
            return Ok(());
        }
        let named_by_a_broker = request.bytes(producer::NAME).is_some_and(|name| !name.is_empty())
            && request.number(producer::NAME_IS_THE_USERS) == Some(0);
        let again = named_by_a_broker || self.ids.get(id).is_some_and(|used| used.was_created);
        let creation =
            self.requests.add(Request::Create { producer_id: id, client_request_id: request_id, again });
        let ticket = Ticket { producer_id: id, creation };
        let command = frame(
            kind::PRODUCER,
            request.without(&[producer::REQUEST_ID]).varint(producer::REQUEST_ID, ticket.creation),
        );
        if self.live.get(&id).is_some_and(|producer| producer.is_open()) {
            // The broker will confirm the producer that it has, and ignore the rest of this request.
            io.to_broker.push(command);
            return Ok(());
        }
        let sequel = self.sequels.remove(&id).map(|(sequel, _)| sequel);
        if let Some(mut replaced) =
            self.live.insert(id, Producer::new(ticket, &topic_name, sequel, io).into())
        {
            replaced.end();
        }
        let after = AfterVetting::new(command, request_id, Some(ticket));
        if let Some((after, verdict)) = after.vet(topic_name, request.schema(producer::SCHEMA)?, io) {
            self.vetted(after, verdict, io);
        }
        Ok(())
    }

    fn check_room(&self) -> Result<(), Fault> {
        if self.requests.count().max(self.ids.count()) > 2 * MAX_IDS_REMEMBERED {
            return Err(Fault::Protocol("too many producers were created on one connection"));
        }
        Ok(())
    }

    /// The error with which the proxy itself answers a creation.
    fn obstacle(&mut self, id: u64, topic_name: &str, io: &mut Io) -> Option<(u32, String)> {
        if let Some((Sequel::Refuse(text), _)) = self.sequels.get(&id) {
            let text = text.clone();
            self.sequels.remove(&id);
            if io.peer.dialect == Dialect::OldGo {
                io.to_client.push(close_frame(id, u64::MAX));
            }
            return Some((code::QUOTA_EXCEEDED, text));
        }
        let limit = io.services.limits.producers_per_connection;
        match self.live.get(&id) {
            Some(producer) if producer.can_be_created() => None,
            Some(_) => Some((code::SERVICE_NOT_READY, "the producer is being opened or closed".into())),
            None if self.live.len() >= limit => {
                Some((code::NOT_ALLOWED, format!("limits.producers_per_connection is reached: {limit}")))
            }
            None if topic_name.len() > MAX_TOPIC_NAME_BYTES => Some((
                code::NOT_ALLOWED,
                format!("the topic's name is longer than {MAX_TOPIC_NAME_BYTES} bytes"),
            )),
            None => None,
        }
    }

    pub fn vetted(&mut self, after: AfterVetting, verdict: Result<(), Error>, io: &mut Io) {
        let Some(ticket) = after.ticket else { return vetting::added_schema_vetted(after, verdict, io) };
        if verdict.is_ok() && self.is_current(ticket) {
            return io.to_broker.push(after.command);
        }
        self.requests.remove(ticket.creation);
        self.with_ticket(ticket, io, |producer, _| producer.end());
        let error = verdict.err().unwrap_or(Error::Transport("the producer was closed".into()));
        io.to_client.push(Command::error(after.request_id, error.code(), &error.to_string()));
    }

    /// Takes a `ProducerSuccess`, a `Success` or an `Error`, which all start with their request's id.
    pub fn request_answered(
        &mut self,
        whole: &Frame<'_>,
        reply: &Command<'_>,
        io: &mut Io,
    ) -> Result<(), Fault> {
        let body = reply.body()?;
        let request_id = body.id(success::REQUEST_ID)?;
        let translate =
            |id: u64| frame(reply.kind, body.without(&[success::REQUEST_ID]).varint(success::REQUEST_ID, id));
        match self.requests.get(request_id) {
            None => io.to_client.forward(whole),
            Some(Request::ClientClose { producer_id, client_request_id }) => {
                self.requests.remove(request_id);
                if reply.kind == kind::SUCCESS {
                    self.ids.release(producer_id, request_id);
                }
                io.to_client.push(translate(client_request_id));
            }
            Some(Request::Close(ticket)) => {
                self.requests.remove(request_id);
                self.with_ticket(ticket, io, |producer, io| producer.closed_at_broker(io));
            }
            Some(Request::Create { producer_id, client_request_id, again }) => {
                let ticket = Ticket { producer_id, creation: request_id };
                let created = reply.kind == kind::PRODUCER_SUCCESS;
                let translated = if created && again && io.peer.dialect == Dialect::Cpp {
                    success_past_pending_sends(body, client_request_id)
                } else {
                    translate(client_request_id)
                };
                let queued_for_exclusive_access = created && body.number(producer_success::READY) == Some(0);
                if !queued_for_exclusive_access {
                    self.requests.remove(request_id);
                }
                if queued_for_exclusive_access || !self.is_current(ticket) {
                    io.to_client.push(translated);
                } else if created {
                    self.with_ticket(ticket, io, |producer, io| {
                        producer.created(body, client_request_id, translated, io)
                    });
                } else {
                    self.with_ticket(ticket, io, |producer, _| producer.end());
                    io.to_client.push(translated);
                }
            }
        }
        Ok(())
    }

    pub fn closed_by_client(&mut self, request: Body<'_>, io: &mut Io) -> Result<(), Fault> {
        self.check_room()?;
        let (id, client_request_id) = (request.id(close::ID)?, request.id(close::REQUEST_ID)?);
        let request_id = self.requests.add(Request::ClientClose { producer_id: id, client_request_id });
        self.ids.note_close(id, request_id);
        self.sequels.remove(&id);
        let close = close_frame(id, request_id);
        if !self.with(id, io, |producer, io| producer.closed_by_client(close.clone(), io)) {
            io.to_broker.push(close);
        }
        Ok(())
    }

    pub fn closed_by_broker(&mut self, id: u64, io: &mut Io) {
        self.with(id, io, |producer, io| producer.closed_by_broker(io));
    }

    pub fn job_done(&mut self, ticket: Ticket, outcome: Outcome, io: &mut Io) {
        self.with_ticket(ticket, io, |producer, io| producer.job_done(outcome, io));
    }

    pub fn tick(&mut self, io: &mut Io) {
        self.sequels.retain(|_, (_, since)| io.now < *since + SEQUEL_LIFE);
        let due: Vec<_> =
            self.live.iter().filter(|(_, producer)| producer.needs_tick(io)).map(|(&id, _)| id).collect();
        for id in due {
            self.with(id, io, Producer::tick);
        }
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub fn wants_pool(&self) -> bool {
        !self.wanting_pool.is_empty()
    }

    pub fn run_on_pool(&mut self, io: &mut Io) {
        for id in std::mem::take(&mut self.wanting_pool) {
            self.with(id, io, Producer::run_on_pool);
            self.wanting_pool
                .extend(self.live.get(&id).is_some_and(|producer| producer.wants_pool()).then_some(id));
        }
    }

    /// Forgets all but those that have sends to audit.
    pub fn outlive_client(&mut self) {
        self.live.values_mut().for_each(|producer| producer.outlive_client());
        self.live.retain(|_, producer| producer.is_auditing());
    }

    pub fn are_auditing(&self) -> bool {
        self.live.values().any(|producer| producer.is_auditing())
    }

    pub fn are_at_rest(&self) -> bool {
        self.live.values().all(|producer| producer.is_at_rest())
    }

    fn is_current(&self, ticket: Ticket) -> bool {
        self.live.get(&ticket.producer_id).is_some_and(|producer| producer.ticket() == ticket)
    }

    fn with_ticket(&mut self, ticket: Ticket, io: &mut Io, event: impl FnOnce(&mut Producer, &mut Io)) {
        if self.is_current(ticket) {
            self.with(ticket.producer_id, io, event);
        }
    }

    /// Hands an event to a producer, if it exists, and takes in what that has changed.
    #[inline]
    fn with(&mut self, id: u64, io: &mut Io, event: impl FnOnce(&mut Producer, &mut Io)) -> bool {
        let Some(producer) = self.live.get_mut(&id) else { return false };
        let (bytes_before, wanted_pool) = (producer.waiting_bytes(), producer.wants_pool());
        event(producer, io);
        let ending = producer.ending(io);
        self.waiting_bytes = self.waiting_bytes + producer.waiting_bytes() - bytes_before;
        if producer.wants_pool() && !wanted_pool {
            self.wanting_pool.push(id);
        }
        if let Some(ending) = ending {
            let ticket = producer.ticket();
            self.end(ticket, ending, io);
        }
        true
    }

    #[cold]
    fn end(&mut self, ticket: Ticket, ending: Ending, io: &mut Io) {
        let id = ticket.producer_id;
        match ending {
            Ending::CloseAtBroker => {
                io.to_broker.push(close_frame(id, self.requests.add(Request::Close(ticket))));
            }
            Ending::Gone(sequel) => {
                let Some(producer) = self.live.remove(&id) else { return };
                self.waiting_bytes -= producer.waiting_bytes();
                self.ids.note_end(id, producer.was_ever_open(), io.now);
                self.sequels.extend(sequel.map(|sequel| (id, (sequel, io.now))));
            }
        }
    }
}

/// A C++ producer that has had no receipt yet numbers its new sends from this reply's last sequence id,
/// also when it is created again. They would repeat the ids of its pending sends, and deduplication
/// would drop them. A gap in the ids is harmless.
fn success_past_pending_sends(success: Body<'_>, request_id: u64) -> bytes::Bytes {
    use producer_success::{LAST_SEQUENCE_ID, REQUEST_ID};
    const GAP: i64 = 1 << 32;
    let last = success.number(LAST_SEQUENCE_ID).map_or(-1, |id| id as i64).saturating_add(GAP);
    let fields = success.without(&[REQUEST_ID, LAST_SEQUENCE_ID]).varint(REQUEST_ID, request_id);
    frame(kind::PRODUCER_SUCCESS, fields.varint(LAST_SEQUENCE_ID, last as u64))
}

pub(super) fn close_frame(producer_id: u64, request_id: u64) -> bytes::Bytes {
    frame(
        kind::CLOSE_PRODUCER,
        Writer::new().varint(close::ID, producer_id).varint(close::REQUEST_ID, request_id),
    )
}
