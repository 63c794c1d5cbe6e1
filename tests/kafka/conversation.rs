//! Plays any bytes to a session, as both its client and its broker. The fuzz target shares this.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::fetch_response::FetchableTopicResponse;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, FetchRequest, FetchResponse, MetadataRequest,
    MetadataResponse, ProduceResponse,
};
use kafka_protocol::protocol::StrBytes;
use schemagate::kafka::Compression;
use schemagate::kafka::check::{Lesson, Question};
use schemagate::kafka::codec::Request;
use schemagate::kafka::codec::batch::Batch;
use schemagate::kafka::codec::produce::Produce;
use schemagate::kafka::session::{Session, Step};
use schemagate::net::{Limits, Services};
use schemagate::policy::{Mode, Policy, TopicRule};
use schemagate::registry::Held;
use schemagate::registry::confluent::{Answer, Found, Key, Schema, SchemaId, source};
use schemagate::schema::Format;
use schemagate::wire::{Frame, Reader};

use crate::rig::{
    INVALID_RECORD, Proxy, TOPICS, batch_of, drain, framed, produce_frame, request_frame, response_frame,
};

static SERVICES: LazyLock<Arc<Services>> = LazyLock::new(|| {
    let services = Services::new(Limits { message_size: 2 << 20, ..Limits::default() }, Duration::MAX);
    let rule =
        |name, mode| TopicRule { mode: Some(mode), quarantine: Some("q".into()), ..TopicRule::new(name) };
    let topic_rules = vec![rule("a*", Mode::Audit), rule("d*", Mode::Divert)];
    services.rulebook.configure(Policy { default_mode: Mode::Enforce, topic_rules }, Default::default());
    services
});

/// Those with the ids 0, 1 and 2.
static SCHEMAS: LazyLock<[Arc<Schema>; 3]> = LazyLock::new(|| {
    [
        (Format::Avro, r#""string""#),
        (Format::JsonSchema, r#"{"required": ["a"]}"#),
        (Format::Protobuf, "message A { optional int32 a = 1; message B { required A a = 1; } }"),
    ]
    .map(|(format, text)| Schema::new(Ok(source(format, text, []))).into())
});

/// A conversation for [`play`], whose Produce request has valid and invalid records under each mode.
pub fn sample(random: &mut Rng) -> Vec<u8> {
    let values =
        [framed(0, "\x04ab"), framed(1, r#"{"a":1}"#), framed(2, b"\0\x08\x01"), None, framed(0, "\x04a")];
    let batches = TOPICS.map(|topic| {
        let compression = random.choice(Compression::ALL).filter(|_| random.bool()).unwrap_or_default();
        (topic, 0, batch_of(&values[..random.usize(1..=values.len())], compression))
    });
    let version = random.i16(3..=12);
    let produce = produce_frame(version, random.i16(-1..=1), &batches);
    let topics = TOPICS.map(|topic| {
        let answer = PartitionProduceResponse::default().with_error_code(if random.bool() {
            INVALID_RECORD
        } else {
            0
        });
        TopicProduceResponse::default()
            .with_name(StrBytes::from(topic).into())
            .with_partition_responses(vec![answer])
    });
    let produced = response_frame(version, &ProduceResponse::default().with_responses(topics.into()));
    let broker = MetadataResponseBroker::default().with_host("broker".into());
    let fetched = FetchableTopicResponse::default().with_partitions(vec![Default::default()]);
    let mut turns = vec![
        [
            request_frame(3, &ApiVersionsRequest::default()),
            response_frame(3, &ApiVersionsResponse::default()),
        ],
        [
            request_frame(version, &MetadataRequest::default()),
            response_frame(version, &MetadataResponse::default().with_brokers(vec![broker])),
        ],
        [
            request_frame(16, &FetchRequest::default()),
            response_frame(16, &FetchResponse::default().with_responses(vec![fetched])),
        ],
    ];
    turns.extend(vec![[produce, produced]; 3]);
    turns.iter().flat_map(|[request, reply]| [&[0], &request[..], &[1], &reply[..]].concat()).collect()
}

/// Plays `input` to a session: frames, each after a byte that is even if the client sends it.
///
/// Panics if an invalid record is forwarded. Gives how many valid ones were, on topics that are not audited.
pub fn play(input: &[u8]) -> usize {
    let address = ([127, 0, 0, 1], 1).into();
    let mut session =
        Session::new(SERVICES.clone(), Arc::default(), address, Box::new(|asked| Some(lesson(asked))));
    let mut reader = Reader::new(input);
    while let (Ok(sender), Ok(body)) = (reader.byte(), reader.sized()) {
        let _ = Batch::only(body).and_then(|batch| batch.without([1].into_iter(), 1 << 20));
        let frame = Bytes::from([&(body.len() as u32).to_be_bytes(), body].concat());
        let frame = Frame::whole(&frame);
        let outcome =
            if sender % 2 == 0 { request(&mut session, &frame) } else { session.reply(&frame, &Proxy) };
        if outcome.is_err() {
            break;
        }
    }
    drain(&mut session.to_broker).iter().map(|frame| count_valid(frame)).sum()
}

fn count_valid(frame: &[u8]) -> usize {
    let Some(request) = Request::read(frame).ok().filter(|request| request.key == ApiKey::Produce) else {
        return 0;
    };
    let mut count = 0;
    let read = Produce::read(request).unwrap().each_share(|share| {
        if share.records.is_empty() || share.topic.starts_with('a') {
            return Ok(());
        }
        Ok(Batch::only(share.records)?.open(usize::MAX / 2, |mut records| {
            while let Some(record) = records.read()? {
                let named_by_header = record.header("__value_schema_id").is_some();
                assert!(named_by_header || record.value.is_none_or(may_be_valid), "{record:?}");
                count += 1;
            }
            Ok(())
        })?)
    });
    read.map(|()| count).unwrap()
}

fn may_be_valid(value: &[u8]) -> bool {
    match value {
        [0, 0, 0, 0, 0, avro @ ..] => {
            let mut reader = Reader::new(avro);
            reader.zigzag() == Ok(reader.rest().len() as i64) && str::from_utf8(reader.rest()).is_ok()
        }
        [0, 0, 0, 0, 1, json @ ..] => serde_json::from_slice::<serde::de::IgnoredAny>(json).is_ok(),
        _ => value.starts_with(&[0, 0, 0, 0, 2]),
    }
}

fn request(session: &mut Session, frame: &Frame<'_>) -> anyhow::Result<()> {
    session.begin_read();
    let mut pooled = false;
    loop {
        match session.request(frame, pooled)? {
            Step::Forwarded | Step::Probing => return Ok(()),
            Step::Heavy => pooled = true,
            Step::Ask(questions) => questions.iter().for_each(|asked| session.learn(lesson(asked))),
            Step::Divert(plan) => {
                let stored: Vec<_> = plan.copies().map(|copies| copies.partition % 2 == 0).collect();
                return session.carry_out(frame, plan, &stored);
            }
        }
    }
}

fn lesson(question: &Question) -> Lesson {
    let found = match question.key {
        Key::Subject(_) => Found::Subject,
        Key::Schema(SchemaId::Number(id @ 0..3)) => Found::Schema {
            schema: SCHEMAS[id as usize].clone(),
            subjects: vec![format!("{}-{}", question.topic, question.part.word())],
        },
        Key::Schema(_) => Found::Nothing,
    };
    Lesson { question: question.clone(), answer: Held::fixed(Answer::new(found)), fresh: true }
}
