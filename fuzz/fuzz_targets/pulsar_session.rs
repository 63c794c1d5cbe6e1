#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use schemagate::net::{Limits, Services};
use schemagate::policy::{Mode, Policy, TopicRule, TopicSchema};
use schemagate::pulsar::codec::numbers::{batched, kind, metadata, producer, send};
use schemagate::pulsar::codec::{Command, Compression, Envelope, frame, frame_with_message, with_entries};
use schemagate::pulsar::session::{Done, Job, Outcome, Peer, Session};
use schemagate::pulsar::{Brokers, Dialect, Registered};
use schemagate::registry::Held;
use schemagate::schema::pulsar::PulsarSchema;
use schemagate::validate::Compiled;
use schemagate::wire::proto::Writer;
use schemagate::wire::{Frame, Outbox};
use schemagate_fuzz::Input;

const CAP: usize = 1 << 16;

static SERVICES: LazyLock<Arc<Services>> = LazyLock::new(|| {
    let services = Services::new(Limits { message_size: CAP, ..Limits::default() }, Duration::from_secs(5));
    let rule =
        TopicRule { mode: Some(Mode::Divert), quarantine: Some("q".into()), ..TopicRule::new("divert") };
    services.rulebook.configure(Policy { topic_rules: vec![rule], ..Policy::default() }, Default::default());
    services
});
static BROKERS: LazyLock<Arc<Brokers>> =
    LazyLock::new(|| Brokers::new("pulsar://seed".parse().unwrap(), Vec::new()).into());
/// A payload is valid if it is four bytes long.
static INT32: LazyLock<Held<Registered>> = LazyLock::new(|| {
    let definition = PulsarSchema { type_number: 8, ..PulsarSchema::default() }.definition().unwrap();
    Held::fixed(Registered {
        found: None,
        schema: TopicSchema::Known(Compiled::new(definition).unwrap().into()),
    })
});

fn send_frame(fields: Writer, payload: &[u8]) -> Bytes {
    let command = Writer::new().varint(send::PRODUCER_ID, 1u32).varint(send::SEQUENCE_ID, 0u32);
    // With no checksum, so that an edit does not make the frame merely corrupt.
    let whole = frame_with_message(kind::SEND, command, fields.as_ref(), payload);
    let (head, message) = whole.split_at(whole.len() - Command::parse(&whole).unwrap().rest.len());
    [&(whole.len() as u32 - 10).to_be_bytes(), &head[4..], &message[6..]].concat().into()
}

/// A single send, a batch with an invalid message, and a message in two chunks.
fn sample(compression: Compression) -> Vec<u8> {
    let entry = |payload: &[u8]| {
        [&[0, 0, 0, 2], Writer::new().varint(batched::PAYLOAD_SIZE, payload.len() as u64).as_ref(), payload]
            .concat()
    };
    let batch = compression.compress([entry(b"1234"), entry(b"12345")].concat()).unwrap();
    let batched =
        Writer::new().varint(metadata::BATCH_SIZE, 2u32).varint(metadata::COMPRESSION, compression as u64);
    let chunk = |index: u32| {
        let fields = Writer::new().bytes(metadata::UUID, "u").varint(metadata::CHUNK_COUNT, 2u32);
        send_frame(fields.varint(metadata::CHUNKED_SIZE, 4u32).varint(metadata::CHUNK_ID, index), b"12")
    };
    [send_frame(Writer::new(), b"1234"), send_frame(batched, &batch), chunk(0), chunk(1)].concat()
}

fn frames(mut bytes: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        let size = 4 + u32::from_be_bytes(*bytes.first_chunk()?) as usize;
        (size <= bytes.len()).then(|| bytes.split_to(size))
    })
}

fn take(outbox: &mut Outbox) -> impl Iterator<Item = Bytes> + use<> {
    frames(outbox.copy_to_bytes(outbox.remaining()))
}

/// Plays the broker and the driver until the session is quiet, and fails if an invalid message gets through.
fn settle(session: &mut Session) {
    while !(session.io.to_broker.is_empty() && session.io.jobs.is_empty()) || session.wants_pool() {
        session.run_on_pool();
        for job in std::mem::take(&mut session.io.jobs) {
            match job {
                Job::Fetch(ticket, key) => {
                    session.done(Done::Producer(ticket, Outcome::Fetched(key.version, Ok(INT32.clone()))))
                }
                Job::Quarantine { ticket: Some(ticket), .. } | Job::Abort(ticket, _) => {
                    session.done(Done::Producer(ticket, Outcome::Finished(Ok(()))));
                }
                _ => {}
            }
        }
        for forwarded in take(&mut session.io.to_broker) {
            let command = Command::parse(&forwarded).unwrap();
            let reply = match (command.kind, command.body()) {
                (kind::PRODUCER, Ok(body)) => frame(
                    kind::PRODUCER_SUCCESS,
                    Writer::new().varint(1, body.id(producer::REQUEST_ID).unwrap()),
                ),
                (kind::SEND, Ok(body)) => {
                    assert_valid(&Envelope::parse(command.rest).unwrap());
                    frame(kind::SEND_RECEIPT, body.keeping(|field| field <= send::SEQUENCE_ID))
                }
                _ => continue,
            };
            session.broker_frame(&Frame::whole(&reply)).unwrap();
        }
    }
}

fn assert_valid(Envelope { metadata, payload, .. }: &Envelope<'_>) {
    if metadata.marker || metadata.chunk().is_some() {
        return;
    }
    let opened = with_entries(metadata, payload, CAP, |mut entries| {
        while let Some(entry) = entries.read()? {
            assert_eq!(entry.payload.len(), if entry.null_value { 0 } else { 4 });
        }
        Ok(())
    });
    assert!(opened.is_ok() && !metadata.encrypted);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let dialect =
        [Dialect::Java, Dialect::Cpp, Dialect::Go, Dialect::DotPulsar][usize::from(input.schema % 4)];
    let topic = if input.schema < 128 { "enforce" } else { "divert" };
    let address = ([127, 0, 0, 1], 1).into();
    let peer = Peer { address, client_version: String::new(), dialect, frame_limit: CAP, vet_schemas: false };
    let mut session = Session::new(peer, SERVICES.clone(), BROKERS.clone(), 0);
    let create = Writer::new().bytes(producer::TOPIC, topic).varint(producer::PRODUCER_ID, 1u32);
    let create = frame(kind::PRODUCER, create.varint(producer::REQUEST_ID, 1u32));
    let sends = input.edit(&sample(Compression::from_number((input.sample % 5).into()).unwrap()));
    for frame in [create].into_iter().chain(frames(sends.into())) {
        if session.client_frame(&Frame::whole(&frame)).is_err() {
            break;
        }
        settle(&mut session);
    }
});
