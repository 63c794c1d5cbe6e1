//! Random interleavings of sends, receipts, cache misses, slowness and disconnects.
//!
//! The modelled clients react as the real ones do, and fail the test on a reply that would confuse
//! those. After each run: nothing invalid is stored, what was acknowledged is stored once and in
//! order, every send has its answer, and the producer still works.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;

use super::super::producers::close_frame;
use super::*;
use crate::pulsar::client::Error;
use crate::pulsar::codec::{Envelope, SendHeader, with_entries};
use crate::registry::Unavailable;

#[test]
fn the_promises_hold() {
    simulate(0..3_000);
}

#[test]
#[ignore = "the long run: cargo test --lib -- --ignored"]
fn the_promises_hold_over_100_000_interleavings() {
    simulate(0..100_000);
}

fn simulate(seeds: std::ops::Range<u64>) {
    let services = services();
    for seed in seeds {
        let run = std::panic::AssertUnwindSafe(|| World::new(seed, services.clone()).run());
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
        assert_eq!(services.holding.used(), 0, "seed {seed}");
    }
}

/// A payload is its message's number, and a fifth byte if it is invalid.
fn number(payload: &[u8]) -> u32 {
    u32::from_be_bytes(*payload.first_chunk().unwrap())
}

struct Pending {
    frame: Bytes,
    sequence_id: u64,
    /// Empty for all but the last chunk of a message.
    payloads: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Client {
    ready: bool,
    pending: VecDeque<Pending>,
    sent: u32,
    acknowledged: Vec<Vec<u8>>,
    failed: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Broker {
    has_producer: bool,
    deduplicates: bool,
    highest_sequence_id: Option<u64>,
    partial: Vec<u8>,
    stored: Vec<Vec<u8>>,
}

struct World {
    random: Rng,
    services: Arc<Services>,
    dialect: Dialect,
    mode: Mode,
    /// Whether connections are cut and topics unloaded, which only deduplication makes up for.
    stormy: bool,
    session: Session,
    client: Client,
    broker: Broker,
    quarantined: BTreeSet<u32>,
    /// Frames on their way: from the client, to the broker, from the broker, to the client.
    wires: [VecDeque<Bytes>; 4],
}

impl World {
    fn new(seed: u64, services: Arc<Services>) -> Self {
        let mut random = Rng::with_seed(seed);
        let dialect = random.choice([Dialect::Java, Dialect::Cpp, Dialect::Go]).unwrap();
        let mode = random.choice([Mode::Enforce, Mode::Enforce, Mode::Divert, Mode::Audit]).unwrap();
        let stormy = random.bool();
        Self {
            session: session(dialect, services.clone(), START),
            broker: Broker { deduplicates: stormy, ..Broker::default() },
            client: Client::default(),
            quarantined: BTreeSet::new(),
            wires: Default::default(),
            random,
            services,
            dialect,
            mode,
            stormy,
        }
    }

    fn run(mut self) {
        self.create_producer();
        for _ in 0..self.random.usize(20..120) {
            match self.random.u8(..100) {
                0..20 => self.produce(0.2),
                20 if self.stormy => self.reconnect(),
                21 if self.stormy && self.broker.has_producer => {
                    self.broker.has_producer = false;
                    self.wires[2].push_back(close_frame(1, u64::MAX));
                }
                22..25 => {
                    self.session.io.now += self.random.u64(..1500);
                    self.session.tick();
                }
                _ => self.advance(true),
            }
        }
        self.settle();
        let failures = self.client.failed.len();
        self.produce(0.0);
        self.settle();
        assert_eq!(self.client.failed.len(), failures, "the producer has not survived");
        self.check();
    }

    fn check(&self) {
        let Client { acknowledged, failed, sent, .. } = &self.client;
        assert_eq!(acknowledged.len() + failed.len(), *sent as usize, "a send has no answer");
        let storable = |payload: &&Vec<u8>| payload.len() == 4 || self.mode == Mode::Audit;
        assert!(self.broker.stored.iter().all(|payload| storable(&payload)), "an invalid message is stored");
        assert!(
            self.broker.stored.is_sorted_by(|a, b| number(a) < number(b)),
            "stored twice or out of order"
        );
        // After a cut, as without a proxy, a send that failed may have been stored before.
        let stored = self.broker.stored.iter().filter(|payload| !(self.stormy && failed.contains(payload)));
        assert!(stored.eq(acknowledged.iter().filter(storable)), "stored and acknowledged differ");
        for diverted in acknowledged.iter().filter(|payload| !storable(payload)) {
            assert!(
                self.mode == Mode::Divert && self.quarantined.contains(&number(diverted)),
                "a message is lost"
            );
        }
        assert!(self.mode != Mode::Audit || failed.is_empty(), "audit has refused a message");
    }

    fn settle(&mut self) {
        for _ in 0..100_000 {
            self.collect();
            if self.wires.iter().all(VecDeque::is_empty) && self.session.io.jobs.is_empty() {
                return;
            }
            self.advance(false);
        }
        panic!("the client and the proxy go round in circles");
    }

    fn collect(&mut self) {
        self.wires[1].extend(take_frames(&mut self.session.io.to_broker));
        self.wires[3].extend(take_frames(&mut self.session.io.to_client));
        if self.session.is_drained() && self.wires[3].is_empty() {
            self.reconnect();
        }
    }

    /// Delivers one frame, or finishes one job.
    fn advance(&mut self, jobs_may_fail: bool) {
        self.collect();
        let wire = self.random.usize(..=self.wires.len());
        match (wire, self.wires.get_mut(wire).and_then(VecDeque::pop_front)) {
            (0, Some(frame)) => self.session.client_frame(&Frame::whole(&frame)).unwrap(),
            (1, Some(frame)) => self.broker_takes(&frame),
            (2, Some(frame)) => self.session.broker_frame(&Frame::whole(&frame)).unwrap(),
            (3, Some(frame)) => self.client_takes(&frame),
            (4, _) if !self.session.io.jobs.is_empty() => {
                let job = self.session.io.jobs.swap_remove(self.random.usize(..self.session.io.jobs.len()));
                let fails = jobs_may_fail && self.random.u8(..5) == 0;
                self.finish(job, fails);
            }
            _ => {}
        }
    }

    fn finish(&mut self, job: Job, fails: bool) {
        let (ticket, outcome) = match job {
            Job::Fetch(ticket, key) if fails => {
                (ticket, Outcome::Fetched(key.version, Err(Unavailable("down".into()))))
            }
            Job::Fetch(ticket, key) => (ticket, Outcome::Fetched(key.version, Ok(int32()))),
            Job::Quarantine { ticket: None, .. } => return,
            Job::Quarantine { ticket, .. } if fails => {
                (ticket.unwrap(), Outcome::Finished(Err(Error::Transport("full".into()))))
            }
            Job::Quarantine { ticket, messages, .. } => {
                self.quarantined.extend(messages.iter().map(|message| number(&message.payload)));
                (ticket.unwrap(), Outcome::Finished(Ok(())))
            }
            other => panic!("{other:?}"),
        };
        self.session.done(Done::Producer(ticket, outcome));
    }

    fn reconnect(&mut self) {
        self.session = session(self.dialect, self.services.clone(), self.session.io.now);
        (self.wires, self.broker.has_producer) = Default::default();
        self.create_producer();
    }

    fn create_producer(&mut self) {
        self.client.ready = false;
        self.wires[0].push_back(create_frame(1, 7, &self.mode.to_string()));
    }

    /// Sends one message alone, a batch, or one message in chunks.
    fn produce(&mut self, invalid_share: f64) {
        let shape = self.random.u8(..4);
        let sequence_id = u64::from(self.client.sent);
        let mut payloads = Vec::new();
        for _ in 0..if shape == 0 { self.random.u8(1..5) } else { 1 } {
            let length = if self.random.f64() < invalid_share { 5 } else { 4 };
            payloads.push([&self.client.sent.to_be_bytes()[..], b"!"].concat()[..length].to_vec());
            self.client.sent += 1;
        }
        let whole = &payloads[0];
        let pieces = match shape {
            0 => {
                vec![batch(&payloads, self.random.choice([Compression::None, Compression::Snappy]).unwrap())]
            }
            1 => {
                let fields = |index| chunk_fields(sequence_id, index, whole.len().div_ceil(2), whole.len());
                whole.chunks(2).enumerate().map(|(index, piece)| (fields(index), piece.to_vec())).collect()
            }
            _ => vec![(Writer::new(), whole.clone())],
        };
        let (version, last) =
            (self.random.choice([None, None, Some(0i64), Some(1)]).unwrap(), pieces.len() - 1);
        for (index, (fields, piece)) in pieces.into_iter().enumerate() {
            let fields = fields
                .bytes_if(metadata::SCHEMA_VERSION, version.map(i64::to_be_bytes))
                .varint(metadata::PUBLISH_TIME, self.session.io.now);
            let frame = send_frame(1, sequence_id, fields, &piece);
            self.wires[0].extend(self.client.ready.then(|| frame.clone()));
            let payloads = if index == last { payloads.clone() } else { Vec::new() };
            self.client.pending.push_back(Pending { frame, sequence_id, payloads });
        }
    }

    fn client_takes(&mut self, frame: &[u8]) {
        let command = Command::parse(frame).unwrap();
        let body = command.body().unwrap();
        match command.kind {
            kind::PRODUCER_SUCCESS => {
                self.client.ready = true;
                self.wires[0].extend(self.client.pending.iter().map(|pending| pending.frame.clone()));
            }
            kind::CLOSE_PRODUCER if self.client.ready => self.create_producer(),
            kind::SEND_RECEIPT | kind::SEND_ERROR if self.client.ready => {
                let pending = self.client.pending.pop_front().expect("a reply to no send");
                assert_eq!(
                    body.number(send_receipt::SEQUENCE_ID),
                    Some(pending.sequence_id),
                    "a reply is out of order"
                );
                if command.kind == kind::SEND_RECEIPT {
                    return self.client.acknowledged.extend(pending.payloads);
                }
                let survivable = [(Dialect::Java, code::NOT_ALLOWED), (Dialect::Cpp, code::CHECKSUM)];
                assert!(survivable.contains(&(self.dialect, body.id(send_error::CODE).unwrap() as u32)));
                assert!(
                    body.text(send_error::MESSAGE).starts_with("SchemaValidationError: ")
                        && !pending.payloads.is_empty()
                );
                self.client.failed.extend(pending.payloads);
            }
            kind::ERROR => {
                if body.number(error::CODE) == Some(code::QUOTA_EXCEEDED.into()) {
                    assert_eq!(self.dialect, Dialect::Go);
                    self.client
                        .failed
                        .extend(self.client.pending.drain(..).flat_map(|pending| pending.payloads));
                }
                self.create_producer();
            }
            _ => {}
        }
    }

    fn broker_takes(&mut self, bytes: &[u8]) {
        let command = Command::parse(bytes).unwrap();
        let body = command.body().unwrap();
        let reply = match command.kind {
            kind::PRODUCER => {
                self.broker.has_producer = true;
                created_frame(body.id(producer::REQUEST_ID).unwrap())
            }
            kind::CLOSE_PRODUCER => {
                self.broker.has_producer = false;
                frame(
                    kind::SUCCESS,
                    Writer::new().varint(success::REQUEST_ID, body.id(close::REQUEST_ID).unwrap()),
                )
            }
            kind::SEND if self.broker.has_producer => {
                let header = SendHeader::parse(&command).unwrap();
                self.broker.store(header.sequence_id, &Envelope::parse(command.rest).unwrap());
                header.receipt(0, 0)
            }
            _ => return,
        };
        self.wires[2].push_back(reply);
    }
}

impl Broker {
    /// Keeps what a consumer would see: a chunked message counts once it is whole.
    fn store(&mut self, sequence_id: u64, envelope: &Envelope<'_>) {
        assert!(envelope.is_intact());
        let chunk = envelope.metadata.chunk();
        let offset = chunk.map_or(0, |chunk| 2 * chunk.index as usize);
        self.partial.truncate(offset);
        self.partial.extend(envelope.payload);
        let duplicate = self.deduplicates && self.highest_sequence_id >= Some(sequence_id);
        if duplicate || chunk.is_some_and(|chunk| !chunk.is_last()) {
            return;
        }
        self.highest_sequence_id = Some(sequence_id);
        let stored = with_entries(&envelope.metadata, &self.partial, 1024, |mut entries| {
            while let Some(entry) = entries.read()? {
                self.stored.push(entry.payload.into());
            }
            Ok(())
        });
        stored.unwrap();
    }
}
