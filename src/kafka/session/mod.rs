//! One client's conversation with its broker.
//!
//! ```text
//! request ─ not a Produce ──────────────────────────────────────────► to_broker
//!         └ Produce ─ judged ─ all valid ───────────────────────────► to_broker
//!                   │        └ invalid batches emptied or thinned ──► to_broker, watched
//!                   └ a Step: the driver waits for it, and offers the request again
//! reply ─ addresses rewritten ─ if watched: explained and reported ─► to_client
//! ```
//!
//! The proxy makes up no reply. A refused partition reaches the broker with no records, which it
//! refuses in its turn, after its own check of the client's rights. So replies keep their order,
//! and the broker's answer tells whether the refusal may be explained.
//!
//! Back-pressure: nothing is read from the client during a [`Step`], or without [`Session::has_room`].

mod produce;
mod raw_sasl;
mod topics;
mod watch;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};
use kafka_protocol::protocol::Decodable;

pub use produce::Plan;
pub(super) use watch::warn_of_framing;
pub use watch::{Audit, Copies, Job};

use self::produce::Judged;
use self::raw_sasl::RawSasl;
use self::topics::Topics;
use self::watch::Watch;
use super::check::{Lesson, Naming, Question};
use super::codec::addresses::{self, Directory};
use super::codec::{self, Request, versions};
use crate::net::Services;
use crate::telemetry::log::clip;
use crate::wire::{Frame, Outbox};

/// The most that the notes on requests in flight may weigh.
const MAX_DUE_BYTES: usize = 1 << 20;

/// What has become of a request.
#[derive(Debug)]
pub enum Step {
    Forwarded,
    /// Offer it again, on the pool.
    Heavy,
    /// Offer it again once the session is no longer [probing](Session::is_probing).
    Probing,
    /// Offer it again once the session has [learnt](Session::learn) the answers.
    Ask(Vec<Question>),
    /// Write the plan's copies, then [carry it out](Session::carry_out).
    Divert(Plan),
}

/// Answers from a cache, without waiting.
pub type Recall = Box<dyn Fn(&Question) -> Option<Lesson> + Send + Sync>;

pub struct Session {
    pub to_broker: Outbox,
    pub to_client: Outbox,
    /// Work that no reply waits for.
    pub jobs: Vec<Job>,
    services: Arc<Services>,
    address: SocketAddr,
    /// The client library and its version.
    software: String,
    topics: Topics,
    recall: Recall,
    /// The broker has answered a request that it takes only from a client that is logged in.
    authenticated: bool,
    /// The broker has been asked about the request in hand.
    probed: bool,
    raw_sasl: RawSasl,
    due: VecDeque<Due>,
    due_bytes: usize,
    /// Kept between requests for its capacity.
    judged: Vec<Judged>,
}

/// A request whose reply has not come.
struct Due {
    key: ApiKey,
    version: i16,
    correlation: i32,
    role: Role,
}

enum Role {
    Relay,
    /// Ours, to learn what the broker allows this client.
    Probe,
    /// A bare SASL token, which we have wrapped in a request.
    Token,
    Watched(Box<Watch>),
}

impl Due {
    fn bytes(&self) -> usize {
        size_of::<Self>() + if let Role::Watched(watch) = &self.role { watch.bytes() } else { 0 }
    }
}

impl Session {
    pub fn new(services: Arc<Services>, naming: Arc<Naming>, address: SocketAddr, recall: Recall) -> Self {
        Self {
            to_broker: Outbox::default(),
            to_client: Outbox::default(),
            jobs: Vec::new(),
            topics: Topics::new(services.clone(), naming),
            services,
            address,
            software: String::new(),
            recall,
            authenticated: false,
            probed: false,
            raw_sasl: RawSasl::default(),
            due: VecDeque::new(),
            due_bytes: 0,
            judged: Vec::new(),
        }
    }

    /// To be called before the frames of each read.
    pub fn begin_read(&mut self) {
        self.topics.catch_up();
    }

    /// An error means that nothing more of this client's may be forwarded.
    pub fn request(&mut self, frame: &Frame<'_>, pooled: bool) -> anyhow::Result<Step> {
        if let Some(wrapped) = self.raw_sasl.wrap(frame) {
            self.to_broker.push(wrapped?);
            self.note(Due { key: ApiKey::SaslAuthenticate, version: 0, correlation: 0, role: Role::Token });
            return Ok(Step::Forwarded);
        }
        let request = Request::read(frame.bytes())?;
        let Request { key, version, .. } = request;
        if key == ApiKey::ApiVersions && version > versions::newest(key) {
            // The broker may speak this version, but must refuse it as we do.
            self.to_broker.push(versions::with_version(frame, i16::MAX));
        } else {
            versions::check(key, version)?;
            match key {
                ApiKey::Produce => return self.produce(frame, request, pooled),
                ApiKey::SaslHandshake if version == 0 => self.to_broker.push(self.raw_sasl.begin(&request)?),
                _ => self.to_broker.forward(frame),
            }
            if key == ApiKey::ApiVersions {
                self.note_software(&request);
            }
        }
        self.expect(&request, Role::Relay);
        Ok(Step::Forwarded)
    }

    pub fn reply(&mut self, frame: &Frame<'_>, directory: &impl Directory) -> anyhow::Result<()> {
        let due = self.due.pop_front().context("the broker sent a response unasked")?;
        self.due_bytes -= due.bytes();
        let Due { key, version, correlation, role } = due;
        ensure!(codec::correlation_of_reply(frame)? == correlation, "the broker skipped a response");
        self.authenticated |=
            !matches!(key, ApiKey::ApiVersions | ApiKey::SaslHandshake | ApiKey::SaslAuthenticate);
        match role {
            Role::Probe => self.probe_answered(frame.keep(), version)?,
            Role::Token => self.to_client.push(raw_sasl::unwrap(frame.keep())?),
            Role::Watched(watch) => self.watched_answered(*watch, frame.keep(), version, directory)?,
            Role::Relay if key == ApiKey::ApiVersions => {
                self.to_client.push(versions::narrow(frame.keep(), version)?);
            }
            Role::Relay => match addresses::rewrite(key, version, frame, directory)? {
                Some(rewritten) => self.to_client.push(rewritten),
                None => self.to_client.forward(frame),
            },
        }
        Ok(())
    }

    pub fn learn(&mut self, lesson: Lesson) {
        self.topics.learn(lesson);
    }

    pub fn has_room(&self) -> bool {
        self.to_broker.is_empty() && self.due_bytes < MAX_DUE_BYTES
    }

    pub fn is_authenticated(&self) -> bool {
        self.authenticated
    }

    pub fn is_probing(&self) -> bool {
        self.due.back().is_some_and(|due| matches!(due.role, Role::Probe))
    }

    pub fn awaits_replies(&self) -> bool {
        !self.due.is_empty()
    }

    /// Whether a reply matters to the proxy itself, even if the client has gone.
    pub fn awaits_reports(&self) -> bool {
        self.due.iter().any(|due| matches!(due.role, Role::Watched(_)))
    }

    /// Lets go of the schemas of the topics that have had no request since the last call.
    pub fn forget_idle_topics(&mut self) {
        self.topics.forget_idle();
    }

    fn expect(&mut self, request: &Request<'_>, role: Role) {
        self.note(Due { key: request.key, version: request.version, correlation: request.correlation, role });
    }

    fn note(&mut self, due: Due) {
        self.due_bytes += due.bytes();
        self.due.push_back(due);
    }

    fn note_software(&mut self, request: &Request<'_>) {
        let body = ApiVersionsRequest::decode(&mut Bytes::copy_from_slice(request.body), request.version);
        if let Ok(ApiVersionsRequest {
            client_software_name: name, client_software_version: version, ..
        }) = body
        {
            self.software = clip(format!("{name} {version}").trim()).into();
        }
    }
}
