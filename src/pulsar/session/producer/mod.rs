//! One producer, from its creation to its end.
//!
//! ```text
//! Creating ─► Admitting ─► Open ─► Stopping ─► Closing ─► Gone
//!   (broker)    (schema)    │      (receipts)  (broker)
//!                           ├► Faulted
//!                           └► Auditing ─► Gone
//! ```
//!
//! A send that cannot be decided at once waits in the backlog, with all behind it. To start afresh,
//! the proxy stops the producer: the client then creates it again, and resends what has no reply.

mod backlog;
mod chunks;
mod decide;
mod gates;
mod invalid;
mod quarantined;
mod replies;
mod sends;

use std::sync::Arc;

use bytes::Bytes;

use self::backlog::Backlog;
use self::chunks::Fates;
use self::decide::Decision;
use self::gates::Gates;
use self::invalid::Undecided;
use self::replies::Replies;
use super::producers::close_frame;
use super::{Io, Job, Millis, Outcome, Ticket};
use crate::policy::{ERROR_PREFIX, Mode, Topic};
use crate::pulsar::codec::numbers::{code, producer_success};
use crate::pulsar::codec::{Body, Command, Version};
use crate::pulsar::{Dialect, SchemaKey};
use crate::telemetry::log::{clip, may_log};
use crate::telemetry::{Origin, TopicStats};

/// After this long the client is told of its producer anyway, and its sends do the waiting.
const ADMISSION_PATIENCE: Millis = 2_000;
/// A chunked message that gets no further chunk for this long has been given up by its client.
const CHUNK_PATIENCE: Millis = 15_000;

pub struct Producer {
    ticket: Ticket,
    /// As the client gave it, with any partition suffix.
    topic_name: Box<str>,
    origin: Origin,
    /// Set once the broker has authorised the client, so that no stranger can add a label.
    stats: Option<Arc<TopicStats>>,
    phase: Phase,
    gates: Gates,
    replies: Replies,
    backlog: Backlog,
    wait: Option<Wait>,
    fates: Fates,
    /// The decision on the backlog's first send, while it cannot be carried out yet.
    decided: Option<Box<Decision>>,
    undecided: Option<Box<Undecided>>,
    /// When the client heard of this producer, which restarts its send timer.
    opened_at: Option<Millis>,
    /// The send whose refusal came too late in this producer's last life.
    refuse_at_once: Option<u64>,
    /// The client's `CloseProducer`, which waits behind its sends.
    client_close: Option<Bytes>,
    told_of_enforcing: bool,
}

enum Phase {
    Creating,
    Admitting {
        success: Bytes,
        request_id: u64,
        since: Millis,
    },
    Open,
    /// The client has given the producer up, though it is open at the broker.
    Faulted,
    /// The client has left, and sends that `audit` has passed on are still to be checked.
    Auditing,
    Stopping(Farewell),
    Closing(Farewell),
    Gone(Option<Sequel>),
}

/// What the client is told once the broker has closed a stopped producer.
enum Farewell {
    Close(Option<Sequel>),
    /// The error in place of the success that was held back.
    NeverOpened(Bytes),
}

/// What the producer's next creation must know.
pub enum Sequel {
    /// Fail it once, with this text.
    Refuse(String),
    RefuseAtOnce(u64),
}

/// What the table of producers must do next.
pub enum Ending {
    CloseAtBroker,
    Gone(Option<Sequel>),
}

/// What the backlog's first send waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Wait {
    Schema,
    Pool,
    Chunks {
        since: Millis,
    },
    /// The quarantine, or a transaction's abort.
    Job,
    /// The replies to all earlier sends.
    Replies,
}

impl Producer {
    pub fn new(ticket: Ticket, topic_name: &str, sequel: Option<Sequel>, io: &Io) -> Self {
        let topic = Topic::pulsar(topic_name);
        Self {
            ticket,
            topic_name: topic_name.into(),
            gates: Gates::new(&topic, &io.services.rulebook),
            origin: Origin {
                topic,
                producer: String::new(),
                client: io.peer.client_version.clone(),
                address: io.peer.address,
            },
            stats: None,
            phase: Phase::Creating,
            replies: Replies::default(),
            backlog: Backlog::default(),
            wait: None,
            fates: Fates::default(),
            decided: None,
            undecided: None,
            opened_at: None,
            refuse_at_once: if let Some(Sequel::RefuseAtOnce(sequence_id)) = sequel {
                Some(sequence_id)
            } else {
                None
            },
            client_close: None,
            told_of_enforcing: false,
        }
    }

    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    pub fn was_ever_open(&self) -> bool {
        self.opened_at.is_some()
    }

    /// Whether a new creation under its id can go ahead.
    pub fn can_be_created(&self) -> bool {
        matches!(self.phase, Phase::Creating | Phase::Open | Phase::Auditing)
    }

    pub fn is_auditing(&self) -> bool {
        matches!(self.phase, Phase::Auditing) && matches!(self.wait, Some(Wait::Schema | Wait::Pool))
    }

    /// Goes on without its client, if it has sends to audit.
    pub fn outlive_client(&mut self) {
        if self.is_open() && !self.mode().blocks() && !self.backlog.is_empty() {
            self.phase = Phase::Auditing;
        }
    }

    pub fn wants_pool(&self) -> bool {
        self.wait == Some(Wait::Pool)
    }

    /// What waits for something other than the client, which therefore need not be read meanwhile.
    pub fn waiting_bytes(&self) -> usize {
        let for_broker = matches!(self.wait, Some(Wait::Job | Wait::Replies));
        self.replies.bytes() + if for_broker { self.backlog.bytes() } else { 0 }
    }

    /// Whether closing the connection now would make the client send nothing twice.
    pub fn is_at_rest(&self) -> bool {
        self.replies.are_settled() && !matches!(self.wait, Some(Wait::Job | Wait::Pool))
    }

    /// Takes the broker's success, and holds it back until the schema is known to be usable.
    pub fn created(&mut self, body: Body<'_>, request_id: u64, success: Bytes, io: &mut Io) {
        self.origin.producer = clip(&body.text(producer_success::NAME)).into();
        self.stats = Some(io.services.telemetry.topic(&self.origin.topic));
        self.gates.declared =
            Version::parse(body.bytes(producer_success::SCHEMA_VERSION).unwrap_or_default()).number();
        self.phase = Phase::Admitting { success, request_id, since: io.now };
        self.publish_setup();
        if self.mode() != Mode::Off {
            self.wait = Some(self.fetch(self.gates.declared, io));
        }
        if !self.mode().blocks() {
            self.open(io);
        }
    }

    pub fn job_done(&mut self, outcome: Outcome, io: &mut Io) {
        if !matches!(self.phase, Phase::Open | Phase::Admitting { .. } | Phase::Auditing) {
            return;
        }
        match outcome {
            Outcome::Fetched(version, Ok(schema)) => {
                self.gates.insert(version, schema);
                self.publish_setup();
                self.admit(io);
                self.resume_from(Wait::Schema, io);
            }
            Outcome::Fetched(_, Err(cause)) => {
                self.open(io);
                if self.wait == Some(Wait::Schema) {
                    self.give_up_waiting(&format!("the schema cannot be fetched: {cause}"));
                }
            }
            Outcome::Finished(outcome) => self.finish_decision(outcome, io),
        }
    }

    pub fn needs_tick(&self, io: &Io) -> bool {
        self.wait.is_some() || self.gates.are_stale(&io.services.rulebook)
    }

    pub fn tick(&mut self, io: &mut Io) {
        self.follow_changes(io);
        match (&self.phase, self.wait) {
            (&Phase::Admitting { since, .. }, _) if io.now >= since + ADMISSION_PATIENCE => self.open(io),
            (_, Some(Wait::Chunks { since })) if io.now >= since + CHUNK_PATIENCE => {
                self.give_up_waiting("the rest of a chunked message does not come");
            }
            _ => {}
        }
    }

    pub fn run_on_pool(&mut self, io: &mut Io) {
        self.resume_from(Wait::Pool, io);
    }

    pub fn closed_by_client(&mut self, close: Bytes, io: &mut Io) {
        self.open(io);
        // Of two closes the later is answered, so that the id is free only once this producer is gone.
        self.client_close = Some(close);
    }

    /// The client forgets the producer on hearing this, and resends all that has no reply yet.
    pub fn closed_by_broker(&mut self, io: &mut Io) {
        self.open(io);
        self.clear_backlog();
        self.phase = match std::mem::replace(&mut self.phase, Phase::Creating) {
            // The close was for an earlier life.
            Phase::Creating => return,
            Phase::Stopping(farewell) | Phase::Closing(farewell) => match farewell {
                Farewell::Close(sequel) => Phase::Gone(sequel),
                Farewell::NeverOpened(error) => {
                    io.to_client.push(error);
                    Phase::Gone(None)
                }
            },
            _ => Phase::Gone(None),
        };
    }

    /// The broker has answered the proxy's own `CloseProducer`.
    pub fn closed_at_broker(&mut self, io: &mut Io) {
        if let Phase::Closing(Farewell::Close(_)) = self.phase
            && self.client_close.is_none()
        {
            io.draining |= io.peer.dialect == Dialect::Rust;
            io.to_client.push(close_frame(self.ticket.producer_id, u64::MAX));
        }
        self.closed_by_broker(io);
    }

    /// For one that the broker has not got.
    pub fn end(&mut self) {
        self.drop_audit_backlog();
        self.phase = Phase::Gone(None);
    }

    /// Moves towards the end, once nothing stands in the way.
    #[inline]
    pub fn ending(&mut self, io: &mut Io) -> Option<Ending> {
        if self.is_open() && self.client_close.is_none() { None } else { self.try_ending(io) }
    }

    fn try_ending(&mut self, io: &mut Io) -> Option<Ending> {
        if self.replies.are_settled() {
            self.outlive_client();
        }
        if self.is_auditing() {
            // Under `audit` a close waits for no check.
            self.client_close.take().into_iter().for_each(|close| io.to_broker.push(close));
            return None;
        }
        if matches!(self.phase, Phase::Auditing) {
            self.end();
        }
        let gone = matches!(self.phase, Phase::Gone(_));
        let backlog_can_move = !self.backlog.is_empty() && !matches!(self.wait, Some(Wait::Chunks { .. }));
        if !gone && (backlog_can_move || !self.replies.are_settled()) {
            return None;
        }
        // After the broker's close, a held receipt would make the client resend only its message's tail.
        if !gone {
            self.replies.release_answered(io);
        }
        if let Some(close) = self.client_close.take() {
            io.to_broker.push(close);
            return Some(Ending::Gone(None));
        }
        let (phase, ending) = match std::mem::replace(&mut self.phase, Phase::Faulted) {
            Phase::Stopping(farewell) => (Phase::Closing(farewell), Some(Ending::CloseAtBroker)),
            Phase::Gone(sequel) => (Phase::Gone(None), Some(Ending::Gone(sequel))),
            other => (other, None),
        };
        self.phase = phase;
        ending
    }

    fn mode(&self) -> Mode {
        self.gates.policy().mode
    }

    fn admit(&mut self, io: &mut Io) {
        match (&self.phase, self.gates.why_unusable()) {
            (&Phase::Admitting { request_id, .. }, Some(cause)) => {
                let text = format!(
                    "{ERROR_PREFIX}: the schema of topic {} cannot be used: {cause}",
                    self.origin.topic
                );
                self.log(&text, "refused a producer");
                self.stop(Farewell::NeverOpened(Command::error(
                    request_id,
                    code::INCOMPATIBLE_SCHEMA,
                    &text,
                )));
            }
            _ => self.open(io),
        }
    }

    /// Lets the held success go, if there is one.
    fn open(&mut self, io: &mut Io) {
        if let Phase::Admitting { success, .. } = &self.phase {
            io.to_client.push(success.clone());
            (self.phase, self.opened_at) = (Phase::Open, Some(io.now));
        }
    }

    fn fetch(&self, version: Option<i64>, io: &mut Io) -> Wait {
        io.jobs.push(Job::Fetch(self.ticket, SchemaKey { topic: self.origin.topic.clone(), version }));
        Wait::Schema
    }

    /// Takes in new rules, contracts and schemas.
    #[inline]
    fn follow_changes(&mut self, io: &mut Io) {
        if self.gates.are_stale(&io.services.rulebook) && self.is_open() {
            self.apply_changes(io);
        }
    }

    #[cold]
    fn apply_changes(&mut self, io: &mut Io) {
        let was_blocking = self.mode().blocks();
        let version_replaced = self.gates.refresh(&self.origin.topic, &io.services.rulebook);
        self.publish_setup();
        let blocking = self.mode().blocks();
        if version_replaced && blocking {
            self.restart("its schema version was deleted or replaced");
        } else if was_blocking && !blocking && !self.backlog.is_empty() {
            self.restart("its topic's mode has changed");
        } else if blocking && !was_blocking {
            self.drop_audit_backlog();
        }
    }

    fn publish_setup(&self) {
        self.stats.iter().for_each(|stats| stats.set_setup(self.gates.setup()));
    }

    /// Ends a wait that is hopeless: the client resends, or under `audit` the copies go unchecked.
    fn give_up_waiting(&mut self, cause: &str) {
        if self.mode().blocks() && !self.backlog.is_empty() {
            self.restart(cause)
        } else {
            self.drop_audit_backlog()
        }
    }

    fn restart(&mut self, cause: &str) {
        self.log(cause, "closed a producer, for its client to create it again");
        self.stop(Farewell::Close(None));
    }

    fn stop(&mut self, farewell: Farewell) {
        self.clear_backlog();
        self.phase = Phase::Stopping(farewell);
    }

    fn clear_backlog(&mut self) {
        (self.backlog, self.fates) = Default::default();
        (self.wait, self.decided, self.undecided) = (None, None, None);
    }

    fn log(&self, cause: &str, event: &str) {
        if may_log() {
            let Origin { topic, producer, address, .. } = &self.origin;
            tracing::warn!(topic = clip(topic.as_str()), producer, %address, cause = clip(cause), "{event}");
        }
    }
}
