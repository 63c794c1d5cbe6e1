//! The producers of one connection.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, ensure};

use super::frames::{FrameWriter, Head, Packed};
use crate::loadgen::line::{Line, unasked};
use crate::loadgen::load::drive::{Answer, Wire};
use crate::loadgen::load::pool::Pool;
use crate::policy::ERROR_PREFIX;
use crate::pulsar::client::{Client, Route};
use crate::pulsar::codec::numbers::{kind, metadata, producer, producer_success, send_error};
use crate::pulsar::codec::{Command, SendHeader, frame, schema_message};
use crate::schema::pulsar::PulsarSchema;
use crate::wire::proto::Writer;

const OPENED_AT_ONCE: usize = 100;
/// Room in a frame for a chunk's metadata.
const CHUNK_FIELDS: usize = 1024;

pub struct Partition {
    pub name: String,
    pub route: Route,
    pub schema: Option<PulsarSchema>,
}

#[derive(Default, Clone)]
struct Lane {
    name: String,
    /// The producer's name and schema version, as fields of a message's metadata.
    fields: Vec<u8>,
    next_sequence_id: u64,
    unanswered: VecDeque<Unanswered>,
}

#[derive(Clone)]
struct Unanswered {
    sequence_ids: std::ops::Range<u64>,
    /// One for each chunk.
    replies_due: usize,
    refused: bool,
}

pub struct Producers {
    line: Line,
    lanes: Vec<Lane>,
    pool: Arc<Pool<Packed>>,
    writer: FrameWriter,
}

impl Producers {
    /// The partitions are on one broker.
    pub async fn open(
        client: &Client,
        partitions: Vec<&Partition>,
        pool: Arc<Pool<Packed>>,
    ) -> anyhow::Result<Self> {
        let mut line = Line::open(client, &partitions[0].route).await?;
        let mut lanes = vec![Lane::default(); partitions.len()];
        let requests: Vec<_> = (0..).zip(&partitions).map(|(id, partition)| request(id, partition)).collect();
        for requests in requests.chunks(OPENED_AT_ONCE) {
            line.link.send(requests.concat()).await?;
            for _ in requests {
                let reply = line.reply(kind::PRODUCER_SUCCESS).await.context("cannot open a producer")?;
                let reply = Command::parse(&reply)?.body()?;
                let lane = lanes.get_mut(reply.id(producer_success::REQUEST_ID)? as usize);
                let lane = lane.context("a reply answers no request")?;
                let version = reply.bytes(producer_success::SCHEMA_VERSION).filter(|bytes| !bytes.is_empty());
                lane.name = reply.text(producer_success::NAME);
                let fields = Writer::new().bytes(metadata::PRODUCER_NAME, &lane.name);
                lane.fields = fields.bytes_if(metadata::SCHEMA_VERSION, version).finish();
            }
        }
        Ok(Self { line, lanes, pool, writer: FrameWriter::default() })
    }

    /// Sends nothing, and answers pings.
    pub async fn idle(mut self) -> anyhow::Result<()> {
        loop {
            self.exchange(&mut Vec::new()).await?;
        }
    }

    fn take_reply(&mut self, reply: &Command<'_>) -> anyhow::Result<Option<Answer>> {
        let refused = reply.kind == kind::SEND_ERROR;
        if refused {
            let message = reply.body()?.text(send_error::MESSAGE);
            ensure!(message.starts_with(ERROR_PREFIX), "a send has failed: {message}");
        }
        let (id, sequence_id) = SendHeader::answered_by(reply)?;
        let queue = &mut self.lanes.get_mut(id as usize).context("a reply names no producer")?.unanswered;
        let oldest = queue.front_mut().filter(|oldest| oldest.sequence_ids.contains(&sequence_id));
        let oldest = oldest.context("a send was answered out of its order")?;
        oldest.refused |= refused;
        oldest.replies_due -= 1;
        let done = queue.pop_front_if(|oldest| oldest.replies_due == 0);
        Ok(done.map(|done| Answer { lane: id as usize, refused: done.refused }))
    }
}

fn request(id: u64, partition: &Partition) -> bytes::Bytes {
    let request = Writer::new()
        .bytes(producer::TOPIC, &partition.name)
        .varint(producer::PRODUCER_ID, id)
        .varint(producer::REQUEST_ID, id)
        .bytes_if(producer::SCHEMA, partition.schema.as_ref().map(|schema| schema_message("", schema)));
    frame(kind::PRODUCER, request)
}

impl Wire for Producers {
    fn lanes(&self) -> usize {
        self.lanes.len()
    }

    async fn send(&mut self, id: usize, number: u64) -> anyhow::Result<()> {
        let (lane, Packed { messages, metadata, payload }) = (&mut self.lanes[id], self.pool.get(number));
        let room = self.line.max_message_size.saturating_sub(CHUNK_FIELDS).max(CHUNK_FIELDS);
        let head = Head {
            producer_id: id as u64,
            sequence_id: lane.next_sequence_id,
            messages: *messages,
            is_chunk: payload.len() > room,
            publish_time: SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64,
        };
        let replies_due = payload.len().div_ceil(room).max(1);
        if head.is_chunk {
            ensure!(*messages == 1, "a batch of {} bytes is more than the broker takes", payload.len());
            for (index, piece) in payload.chunks(room).enumerate() {
                let chunk = Writer::new()
                    .bytes(metadata::UUID, format!("{}-{}", lane.name, head.sequence_id))
                    .varint(metadata::CHUNK_COUNT, replies_due as u64)
                    .varint(metadata::CHUNKED_SIZE, payload.len() as u64)
                    .varint(metadata::CHUNK_ID, index as u64);
                self.writer.send(&head, &[&lane.fields, metadata, chunk.as_ref()], &payload.slice_ref(piece));
            }
        } else {
            self.writer.send(&head, &[&lane.fields, metadata], payload);
        }
        lane.next_sequence_id += messages;
        let sequence_ids = head.sequence_id..lane.next_sequence_id;
        lane.unanswered.push_back(Unanswered { sequence_ids, replies_due, refused: false });
        Ok(())
    }

    async fn exchange(&mut self, answers: &mut Vec<Answer>) -> anyhow::Result<()> {
        let (line, outbox) = (&mut self.line, self.writer.outbox());
        let frames = poll_fn(|cx| {
            let _ = line.link.poll_flush(cx, outbox)?;
            line.link.poll_frames(cx, line.frame_limit)
        });
        for frame in frames.await?.iter() {
            let command = Command::parse(&frame)?;
            match command.kind {
                kind::SEND_RECEIPT | kind::SEND_ERROR => answers.extend(self.take_reply(&command)?),
                _ => self.writer.outbox().push(unasked(&command)?.unwrap_or_default()),
            }
        }
        Ok(())
    }
}
