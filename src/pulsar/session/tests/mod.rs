//! A session between scripted peers. Topics have the schema INT32, so four bytes are valid.

mod cases;
mod simulation;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::{Done, Fault, Job, Millis, Outcome, Peer, Session};
use crate::net::{Limits, Services};
use crate::policy::{Mode, Policy, TopicRule, TopicSchema};
use crate::pulsar::codec::numbers::*;
use crate::pulsar::codec::{Command, Compression, frame, frame_with_message};
use crate::pulsar::{Brokers, Dialect, Registered, schemas};
use crate::registry::Held;
use crate::schema::pulsar::PulsarSchema;
use crate::wire::proto::Writer;
use crate::wire::{Frame, Outbox};

const START: Millis = 1_000_000;

/// Each mode's name is a topic with that mode.
fn services() -> Arc<Services> {
    let services = Services::new(Limits::default(), Duration::from_secs(5));
    let rule = |mode: Mode| TopicRule {
        mode: Some(mode),
        quarantine: (mode == Mode::Divert).then(|| "rejected".into()),
        ..TopicRule::new(&mode.to_string())
    };
    let topic_rules = [Mode::Enforce, Mode::Audit, Mode::Divert, Mode::Off].map(rule).into();
    services.rulebook.configure(Policy { default_mode: Mode::Enforce, topic_rules }, HashMap::new());
    services
}

fn session(dialect: Dialect, services: Arc<Services>, now: Millis) -> Session {
    static BROKERS: LazyLock<Arc<Brokers>> =
        LazyLock::new(|| Brokers::new("pulsar://seed".parse().unwrap(), Vec::new()).into());
    let address = ([127, 0, 0, 1], 1).into();
    let peer =
        Peer { address, client_version: "test".into(), dialect, frame_limit: 5 << 20, vet_schemas: false };
    Session::new(peer, services, BROKERS.clone(), now)
}

fn int32() -> Held<Registered> {
    static DEFINITION: LazyLock<Arc<PulsarSchema>> =
        LazyLock::new(|| PulsarSchema { type_number: 8, ..PulsarSchema::default() }.into());
    static COMPILED: LazyLock<TopicSchema> = LazyLock::new(|| schemas::compile(&DEFINITION));
    Held::fixed(Registered { found: Some((0, DEFINITION.clone())), schema: COMPILED.clone() })
}

fn take_frames(outbox: &mut Outbox) -> Vec<Bytes> {
    let mut bytes = outbox.copy_to_bytes(outbox.remaining());
    let size = |bytes: &Bytes| bytes.first_chunk().map(|&prefix| 4 + u32::from_be_bytes(prefix) as usize);
    std::iter::from_fn(|| size(&bytes).map(|size| bytes.split_to(size))).collect()
}

fn create_frame(id: u64, request_id: u64, topic: &str) -> Bytes {
    let ids = Writer::new().varint(producer::PRODUCER_ID, id).varint(producer::REQUEST_ID, request_id);
    frame(kind::PRODUCER, ids.bytes(producer::TOPIC, topic))
}

fn created_frame(request_id: u64) -> Bytes {
    frame(
        kind::PRODUCER_SUCCESS,
        Writer::new().varint(producer_success::REQUEST_ID, request_id).bytes(producer_success::NAME, "p"),
    )
}

fn send_frame(id: u64, sequence_id: u64, fields: Writer, payload: &[u8]) -> Bytes {
    let command = Writer::new().varint(send::PRODUCER_ID, id).varint(send::SEQUENCE_ID, sequence_id);
    frame_with_message(kind::SEND, command, fields.as_ref(), payload)
}

fn batch(payloads: &[impl AsRef<[u8]>], compression: Compression) -> (Writer, Vec<u8>) {
    let mut plain = Vec::new();
    for payload in payloads.iter().map(AsRef::as_ref) {
        let fields = Writer::new().varint(batched::PAYLOAD_SIZE, payload.len() as u64).finish();
        plain.extend([&(fields.len() as u32).to_be_bytes()[..], &fields, payload].concat());
    }
    let fields = Writer::new()
        .varint(metadata::BATCH_SIZE, payloads.len() as u64)
        .varint(metadata::COMPRESSION, compression as u64)
        .varint(metadata::UNCOMPRESSED_SIZE, plain.len() as u64);
    (fields, compression.compress(plain).unwrap())
}

fn chunk_fields(uuid: u64, index: usize, count: usize, total_size: usize) -> Writer {
    Writer::new()
        .bytes(metadata::UUID, uuid.to_string())
        .varint(metadata::CHUNK_ID, index as u64)
        .varint(metadata::CHUNK_COUNT, count as u64)
        .varint(metadata::CHUNKED_SIZE, total_size as u64)
}
