//! `Send` frames, written with no allocation and no copy of a large payload.

use bytes::{BufMut, Bytes, BytesMut};
use crc_fast::{CrcAlgorithm, Digest};
use prost::encoding::{WireType, encode_key, encode_varint, uint64};

use crate::loadgen::load::Codec;
use crate::pulsar::codec::Compression;
use crate::pulsar::codec::numbers::{batched, kind, metadata, send};
use crate::wire::Outbox;
use crate::wire::proto::Writer;

/// A payload up to this size is copied, since a write takes only so many slices.
const COPIED_BYTES: usize = 4096;
const CHECKSUM_MAGIC: u16 = 0x0e01;

/// The part of a send that is the same for every producer.
pub struct Packed {
    pub messages: u64,
    pub metadata: Vec<u8>,
    pub payload: Bytes,
}

impl Packed {
    pub fn new(messages: &[Bytes], codec: Codec) -> anyhow::Result<Self> {
        let in_batch = |payload: &Bytes| {
            let head = Writer::new().varint(batched::PAYLOAD_SIZE, payload.len() as u64).finish();
            [&(head.len() as u32).to_be_bytes(), &head[..], payload].concat()
        };
        let (plain, count) = match messages {
            [single] => (single.to_vec(), None),
            _ => (messages.iter().map(in_batch).collect::<Vec<_>>().concat(), Some(messages.len() as u64)),
        };
        let compression = match codec {
            Codec::None => Compression::None,
            Codec::Lz4 => Compression::Lz4,
            Codec::Zlib => Compression::Zlib,
            Codec::Zstd => Compression::Zstd,
            Codec::Snappy => Compression::Snappy,
        };
        let metadata = Writer::new()
            .varint_if(metadata::COMPRESSION, (codec != Codec::None).then_some(compression as u32))
            .varint(metadata::UNCOMPRESSED_SIZE, plain.len() as u64)
            .varint_if(metadata::BATCH_SIZE, count);
        let payload = compression.compress(plain)?.into();
        Ok(Self { messages: messages.len() as u64, metadata: metadata.finish(), payload })
    }
}

pub struct Head {
    pub producer_id: u64,
    pub sequence_id: u64,
    pub messages: u64,
    pub is_chunk: bool,
    pub publish_time: u64,
}

#[derive(Default)]
pub struct FrameWriter {
    outbox: Outbox,
    /// What has been written since the outbox's last slice.
    tail: BytesMut,
    fields: Vec<u8>,
}

impl FrameWriter {
    /// `metadata` is fields that are encoded already.
    pub fn send(&mut self, head: &Head, metadata: &[&[u8]], payload: &Bytes) {
        let start = self.tail.len();
        self.tail.put_u64(0);
        self.command(head);
        let command_size = self.tail.len() - start - 8;
        self.tail.put_u16(CHECKSUM_MAGIC);
        self.tail.put_u32(0);
        let covered = self.tail.len();
        self.metadata(head, metadata);
        let mut checksum = Digest::new(CrcAlgorithm::Crc32Iscsi);
        checksum.update(&self.tail[covered..]);
        checksum.update(payload);
        let size = self.tail.len() - start - 4 + payload.len();
        for (place, value) in
            [(start, size), (start + 4, command_size), (covered - 4, checksum.finalize() as usize)]
        {
            self.tail[place..][..4].copy_from_slice(&(value as u32).to_be_bytes());
        }
        if payload.len() <= COPIED_BYTES {
            self.tail.put_slice(payload);
        } else {
            self.outbox().push(payload.clone());
        }
    }

    /// All that has been written, in order.
    pub fn outbox(&mut self) -> &mut Outbox {
        if !self.tail.is_empty() {
            self.outbox.push(self.tail.split());
        }
        &mut self.outbox
    }

    fn command(&mut self, head: &Head) {
        self.fields.clear();
        uint64::encode(send::PRODUCER_ID, &head.producer_id, &mut self.fields);
        uint64::encode(send::SEQUENCE_ID, &head.sequence_id, &mut self.fields);
        if head.messages > 1 {
            uint64::encode(send::NUM_MESSAGES, &head.messages, &mut self.fields);
            uint64::encode(
                send::HIGHEST_SEQUENCE_ID,
                &(head.sequence_id + head.messages - 1),
                &mut self.fields,
            );
        }
        if head.is_chunk {
            uint64::encode(send::IS_CHUNK, &1, &mut self.fields);
        }
        uint64::encode(1, &kind::SEND.into(), &mut self.tail);
        encode_key(kind::SEND, WireType::LengthDelimited, &mut self.tail);
        encode_varint(self.fields.len() as u64, &mut self.tail);
        self.tail.put_slice(&self.fields);
    }

    fn metadata(&mut self, head: &Head, encoded: &[&[u8]]) {
        self.fields.clear();
        uint64::encode(metadata::SEQUENCE_ID, &head.sequence_id, &mut self.fields);
        uint64::encode(metadata::PUBLISH_TIME, &head.publish_time, &mut self.fields);
        if head.messages > 1 {
            uint64::encode(
                metadata::HIGHEST_SEQUENCE_ID,
                &(head.sequence_id + head.messages - 1),
                &mut self.fields,
            );
        }
        encoded.iter().for_each(|fields| self.fields.put_slice(fields));
        self.tail.put_u32(self.fields.len() as u32);
        self.tail.put_slice(&self.fields);
    }
}
