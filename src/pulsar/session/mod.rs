//! One client's connection past its handshake, with no sockets and no clock.
//!
//! Frames, finished jobs and the time go in. Frames for either side, and new jobs, come out.
//!
//! Back-pressure: the driver reads from one side only while the other's outbox is empty, and from
//! the client only while [`Session::wants_client_frames`].

mod job;
mod lookups;
mod producer;
mod producers;
#[cfg(test)]
mod tests;
mod vetting;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

pub use job::{Done, Job, Outcome, Ticket};
pub use vetting::AfterVetting;

use self::lookups::Lookups;
use self::producers::Producers;
use super::Dialect;
use super::brokers::Brokers;
use super::codec::numbers::{close, kind};
use super::codec::{Command, Malformed, TxnId, frame};
use crate::net::Services;
use crate::telemetry::log::may_log;
use crate::wire::{Frame, Outbox};

/// Milliseconds since 1970, the unit of a message's `publish_time`.
pub type Millis = u64;

/// The client is not read while this much waits for the broker or the quarantine.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// Why a connection cannot go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("{0}")]
    Protocol(&'static str),
}

/// What the handshake has settled.
pub struct Peer {
    pub address: SocketAddr,
    pub client_version: String,
    pub dialect: Dialect,
    /// The most that the length prefix of the client's frames may say.
    pub frame_limit: usize,
    /// Whether schemas that the client brings get a [`Job::Vet`].
    pub vet_schemas: bool,
}

/// What the parts of a session share: who the client is, the time, and where their output goes.
pub struct Io {
    pub to_client: Outbox,
    pub to_broker: Outbox,
    pub jobs: Vec<Job>,
    pub now: Millis,
    /// About how much has been checked in this turn. The driver resets it.
    pub judged_bytes: usize,
    pub peer: Peer,
    services: Arc<Services>,
    on_pool: bool,
    /// The last few transactions that the proxy has aborted.
    aborted: VecDeque<TxnId>,
    /// New sends are dropped, for the client to send again on its next connection.
    draining: bool,
}

pub struct Session {
    pub io: Io,
    lookups: Lookups,
    producers: Producers,
}

impl Session {
    pub fn new(peer: Peer, services: Arc<Services>, brokers: Arc<Brokers>, now: Millis) -> Self {
        let io = Io {
            to_client: Outbox::default(),
            to_broker: Outbox::default(),
            jobs: Vec::new(),
            now,
            judged_bytes: 0,
            peer,
            services,
            on_pool: false,
            aborted: VecDeque::new(),
            draining: false,
        };
        Self { io, lookups: Lookups::new(brokers), producers: Producers::default() }
    }

    #[inline]
    pub fn client_frame(&mut self, whole: &Frame<'_>) -> Result<(), Fault> {
        let (command, io) = (Command::parse(whole.bytes())?, &mut self.io);
        match command.kind {
            kind::SEND => self.producers.send(whole, &command, io)?,
            kind::PRODUCER => self.producers.create(command.body()?, io)?,
            kind::CLOSE_PRODUCER => self.producers.closed_by_client(command.body()?, io)?,
            kind::GET_OR_CREATE_SCHEMA => vetting::add_schema(whole, command.body()?, io)?,
            kind::LOOKUP => self.lookups.ask(whole, command.body()?, io)?,
            kind::CONNECT => return Err(Fault::Protocol("a second Connect")),
            kind::AUTH_RESPONSE => {
                io.jobs.push(Job::Reauthenticate(whole.keep()));
                io.to_broker.forward(whole);
            }
            _ => io.to_broker.forward(whole),
        }
        Ok(())
    }

    #[inline]
    pub fn broker_frame(&mut self, whole: &Frame<'_>) -> Result<(), Fault> {
        let (command, io) = (Command::parse(whole.bytes())?, &mut self.io);
        match command.kind {
            kind::SEND_RECEIPT | kind::SEND_ERROR => self.producers.answered(whole, &command, io)?,
            kind::PRODUCER_SUCCESS | kind::SUCCESS | kind::ERROR => {
                if command.kind == kind::ERROR {
                    self.lookups.failed(command.body()?)?;
                }
                self.producers.request_answered(whole, &command, io)?;
            }
            kind::LOOKUP_RESPONSE => self.lookups.answered(command.body()?, io)?,
            kind::CLOSE_PRODUCER | kind::CLOSE_CONSUMER => {
                let body = command.body()?;
                if command.kind == kind::CLOSE_PRODUCER {
                    self.producers.closed_by_broker(body.id(close::ID)?, io);
                }
                io.to_client
                    .push(frame(command.kind, body.without(&[close::ASSIGNED_URL, close::ASSIGNED_TLS_URL])));
            }
            kind::TOPIC_MIGRATED | kind::SCALABLE_TOPIC_UPDATE | kind::COORDINATOR_ASSIGNMENTS => {
                if may_log() {
                    tracing::warn!(
                        command = command.kind,
                        "withheld a command that would lead a client round the proxy"
                    );
                }
            }
            _ => io.to_client.forward(whole),
        }
        Ok(())
    }

    pub fn done(&mut self, done: Done) {
        match done {
            Done::Producer(ticket, outcome) => self.producers.job_done(ticket, outcome, &mut self.io),
            Done::Vetted(after, verdict) => self.producers.vetted(after, verdict, &mut self.io),
            Done::Followed { request_id, owner } => self.lookups.followed(request_id, owner, &mut self.io),
        }
    }

    /// To be called about once a second.
    pub fn tick(&mut self) {
        self.producers.tick(&mut self.io);
    }

    pub fn wants_client_frames(&self) -> bool {
        self.producers.waiting_bytes() < MAX_WAITING_BYTES
    }

    /// Whether a check is too large for a thread that serves other connections.
    pub fn wants_pool(&self) -> bool {
        self.producers.wants_pool()
    }

    pub fn run_on_pool(&mut self) {
        (self.io.on_pool, self.io.judged_bytes) = (true, 0);
        self.producers.run_on_pool(&mut self.io);
        self.io.on_pool = false;
    }

    /// To be called once the connection has ended. Jobs still matter for as long as it [is auditing](Self::is_auditing).
    pub fn outlive_client(&mut self) {
        self.producers.outlive_client();
    }

    pub fn is_auditing(&self) -> bool {
        self.producers.are_auditing()
    }

    pub fn drain(&mut self) {
        self.io.draining = true;
    }

    /// Whether the connection is draining, and every send that it forwarded has been answered.
    pub fn is_drained(&self) -> bool {
        self.io.draining && self.producers.are_at_rest()
    }
}
