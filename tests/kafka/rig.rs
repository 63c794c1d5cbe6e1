//! A session between a scripted client and a broker that stores what it is given.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use kafka_protocol::records::RecordBatchDecoder;
use schemagate::kafka::check::{Lesson, Naming, Question};
use schemagate::kafka::codec::addresses::Directory;
use schemagate::kafka::codec::{self, Reply};
use schemagate::kafka::session::{Session, Step};
use schemagate::kafka::{Compression, Message, encode_batch};
use schemagate::net::{Limits, Services};
use schemagate::policy::{Mode, Policy, Topic, TopicRule};
use schemagate::registry::Held;
use schemagate::registry::confluent::{Answer, Found, Key, Schema, SchemaId, source};
use schemagate::schema::Format;
use schemagate::telemetry::Counts;
use schemagate::wire::{Frame, Outbox, Reader};

pub const INVALID_RECORD: i16 = 87;
/// Each is a topic with the schema of id 1, and with the mode that its name says.
pub const TOPICS: [&str; 3] = ["enforced", "audited", "diverted"];

pub struct Proxy;

impl Directory for Proxy {
    fn advertise(&self, node: i32, _: &str, _: i32) -> anyhow::Result<(String, u16)> {
        Ok(("the-proxy".into(), 7001 + node as u16))
    }
}

pub struct Rig {
    pub session: Session,
    pub services: Arc<Services>,
    pub version: i16,
    pub schemas: HashMap<SchemaId, (Arc<Schema>, Vec<String>)>,
    pub questions: Vec<Question>,
    pub forbidden: Vec<&'static str>,
    pub quarantine_works: bool,
    pub diverted: Vec<Message>,
    pub stored: HashMap<(String, i32), Vec<Option<Bytes>>>,
    /// Every frame that the broker has got.
    pub received: Vec<Bytes>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Limits::default(), Naming::default())
    }

    pub fn with(limits: Limits, naming: Naming) -> Self {
        let services = Services::new(limits, Duration::MAX);
        let rule =
            |name, mode| TopicRule { mode: Some(mode), quarantine: Some("q".into()), ..TopicRule::new(name) };
        let topic_rules = vec![rule("audited", Mode::Audit), rule("diverted", Mode::Divert)];
        services.rulebook.configure(Policy { default_mode: Mode::Enforce, topic_rules }, HashMap::new());
        let address = ([127, 0, 0, 1], 1).into();
        let mut rig = Self {
            session: Session::new(services.clone(), naming.into(), address, Box::new(|_| None)),
            services,
            version: 12,
            schemas: HashMap::new(),
            questions: Vec::new(),
            forbidden: Vec::new(),
            quarantine_works: true,
            diverted: Vec::new(),
            stored: HashMap::new(),
            received: Vec::new(),
        };
        for topic in TOPICS {
            rig.register(
                SchemaId::Number(1),
                &format!("{topic}-value"),
                Format::JsonSchema,
                r#"{"type": "integer"}"#,
            );
        }
        rig
    }

    pub fn register(&mut self, id: SchemaId, subject: &str, format: Format, text: &str) {
        let schema = || (Schema::new(Ok(source(format, text, []))).into(), Vec::new());
        self.schemas.entry(id).or_insert_with(schema).1.push(subject.into());
    }

    /// Sends one batch, and gives the answer to it.
    pub fn send(&mut self, topic: &str, batch: Bytes) -> PartitionProduceResponse {
        self.produce(-1, &[(topic, 0, batch)]).remove(0)
    }

    /// Sends one request, and gives the answers that the client gets.
    pub fn produce(&mut self, acks: i16, batches: &[(&str, i32, Bytes)]) -> Vec<PartitionProduceResponse> {
        self.offer(&produce_frame(self.version, acks, batches)).unwrap();
        self.run_broker().unwrap();
        let replies = drain(&mut self.session.to_client);
        assert_eq!(replies.len(), usize::from(acks != 0));
        let bodies = replies
            .into_iter()
            .map(|frame| Reply::<ProduceResponse>::decode(frame, self.version).unwrap().body);
        bodies.flat_map(|body| body.responses).flat_map(|topic| topic.partition_responses).collect()
    }

    /// Does what the driver does, up to the point where the request is on its way.
    pub fn offer(&mut self, frame: &Bytes) -> anyhow::Result<()> {
        self.session.begin_read();
        let (frame, mut pooled) = (Frame::whole(frame), false);
        loop {
            match self.session.request(&frame, pooled)? {
                Step::Forwarded => return Ok(()),
                Step::Heavy => pooled = true,
                Step::Probing => self.run_broker()?,
                Step::Ask(questions) => questions.into_iter().for_each(|question| self.answer(question)),
                Step::Divert(plan) => {
                    let works = self.quarantine_works;
                    self.diverted
                        .extend(plan.copies().filter(|_| works).flat_map(|copies| copies.messages.clone()));
                    let stored = vec![works; plan.copies().count()];
                    return self.session.carry_out(&frame, plan, &stored);
                }
            }
        }
    }

    /// Passes a request and the broker's response through, and gives the frame that the client gets.
    pub fn exchange<R: Request>(&mut self, version: i16, request: &R, response: &R::Response) -> Bytes {
        self.offer(&request_frame(version, request)).unwrap();
        self.session.reply(&Frame::whole(&response_frame(version, response)), &Proxy).unwrap();
        drain(&mut self.session.to_client).remove(0)
    }

    pub fn counts(&self, topic: &str) -> Counts {
        Counts { bytes: 0, ..self.services.telemetry.topic(&Topic::kafka(topic)).counts() }
    }

    pub fn stored(&self, topic: &str) -> Vec<Option<Bytes>> {
        self.stored.get(&(topic.into(), 0)).cloned().unwrap_or_default()
    }

    pub fn run_broker(&mut self) -> anyhow::Result<()> {
        for frame in drain(&mut self.session.to_broker) {
            self.received.push(frame.clone());
            let mut rest = frame.slice(4..);
            RequestHeader::decode(&mut rest, ProduceRequest::header_version(self.version))?;
            let request = ProduceRequest::decode(&mut rest, self.version)?;
            assert!(rest.is_empty());
            let topics = request.topic_data.into_iter().map(|topic| {
                let answers =
                    topic.partition_data.into_iter().map(|data| self.store(&topic.name, data)).collect();
                TopicProduceResponse::default().with_partition_responses(answers).with_name(topic.name)
            });
            let response = ProduceResponse::default().with_responses(topics.collect());
            if request.acks != 0 {
                self.session.reply(&Frame::whole(&response_frame(self.version, &response)), &Proxy)?;
            }
        }
        Ok(())
    }

    fn store(&mut self, topic: &str, data: PartitionProduceData) -> PartitionProduceResponse {
        let answer = PartitionProduceResponse::default().with_index(data.index);
        if self.forbidden.contains(&topic) {
            return answer.with_error_code(ResponseError::TopicAuthorizationFailed.code());
        }
        let Some(values) = values_in(data.records.unwrap_or_default()) else {
            return answer.with_error_code(INVALID_RECORD);
        };
        self.stored.entry((topic.into(), data.index)).or_default().extend(values);
        answer
    }

    fn answer(&mut self, question: Question) {
        let found = match &question.key {
            Key::Subject(name) if self.schemas.values().any(|(_, subjects)| subjects.contains(name)) => {
                Found::Subject
            }
            Key::Subject(_) => Found::Nothing,
            Key::Schema(id) => self
                .schemas
                .get(id)
                .cloned()
                .map_or(Found::Nothing, |(schema, subjects)| Found::Schema { schema, subjects }),
        };
        self.questions.push(question.clone());
        self.session.learn(Lesson {
            fresh: question.needs_fresh,
            question,
            answer: Held::fixed(Answer::new(found)),
        });
    }
}

/// The values of a batch, as kafka-protocol reads them.
pub fn values_in(mut batch: Bytes) -> Option<Vec<Option<Bytes>>> {
    use kafka_protocol::records::Compression as Theirs;
    use schemagate::wire::{Codec, inflate};
    let decompress = |packed: &mut Bytes, compression| {
        let codec = match compression {
            Theirs::None => return Ok(std::mem::take(packed)),
            Theirs::Gzip => Codec::Gzip,
            Theirs::Snappy => Codec::Snappy,
            Theirs::Lz4 => Codec::Lz4Frame,
            Theirs::Zstd => Codec::Zstd,
        };
        let mut plain = Vec::new();
        inflate(codec, &std::mem::take(packed), 1 << 30, &mut plain)?;
        Ok(Bytes::from(plain))
    };
    let set = RecordBatchDecoder::decode_with_custom_compression(&mut batch, Some(decompress)).ok()?;
    let in_order = set.records.iter().zip(0..).all(|(record, offset)| record.offset == offset);
    in_order.then(|| set.records.into_iter().map(|record| record.value).collect())
}

pub fn framed(id: u32, payload: impl AsRef<[u8]>) -> Option<Bytes> {
    Some([&[0], &id.to_be_bytes()[..], payload.as_ref()].concat().into())
}

pub fn batch_of(values: &[Option<Bytes>], compression: Compression) -> Bytes {
    let message = |value: &Option<Bytes>| Message { value: value.clone(), ..Message::default() };
    encode_batch(&Vec::from_iter(values.iter().map(message)), compression)
}

/// A batch of values with the id 1.
pub fn batch(payloads: &[&str]) -> Bytes {
    batch_of(&Vec::from_iter(payloads.iter().map(|payload| framed(1, payload))), Compression::None)
}

pub fn produce_frame(version: i16, acks: i16, batches: &[(&str, i32, Bytes)]) -> Bytes {
    let topic = |(name, index, batch): &(&str, i32, Bytes)| {
        let data = PartitionProduceData::default().with_index(*index).with_records(Some(batch.clone()));
        TopicProduceData::default()
            .with_name(StrBytes::from(name.to_string()).into())
            .with_partition_data(vec![data])
    };
    request_frame(
        version,
        &ProduceRequest::default().with_acks(acks).with_topic_data(batches.iter().map(topic).collect()),
    )
}

pub fn request_frame<R: Request>(version: i16, request: &R) -> Bytes {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    codec::encode((&header, R::header_version(version)), (request, version)).unwrap()
}

pub fn response_frame<R: Encodable + HeaderVersion>(version: i16, response: &R) -> Bytes {
    codec::encode((&ResponseHeader::default(), R::header_version(version)), (response, version)).unwrap()
}

pub fn drain(outbox: &mut Outbox) -> Vec<Bytes> {
    let (mut bytes, mut frames) = (outbox.copy_to_bytes(outbox.remaining()), Vec::new());
    while !bytes.is_empty() {
        frames.push(bytes.split_to(4 + Reader::new(&bytes).sized().unwrap().len()));
    }
    frames
}
