//! Record batches (magic 2), read in place.

mod record;
mod write;

use std::cell::Cell;

pub use record::{Message, Record, Records};
pub use write::encode_batch;

use crate::validate::{Reason, Violation};
use crate::wire::{Codec, InflateError, inflate};

// Where the header's fields stand.
const LENGTH: usize = 8;
const AFTER_LENGTH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIMESTAMP: usize = 27;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const COUNT: usize = 57;
const HEADER: usize = 61;

const CODEC_BITS: u16 = 0x07;
const LOG_APPEND_TIME: u16 = 0x08;
const TRANSACTIONAL: u16 = 0x10;
const CONTROL: u16 = 0x20;

/// A thread keeps a buffer of up to this size for the next batch.
const KEPT_BUFFER: usize = 1 << 20;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// In the order of their numbers in a batch's attributes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    fn codec(self) -> Option<Codec> {
        [None, Some(Codec::Gzip), Some(Codec::Snappy), Some(Codec::Lz4Frame), Some(Codec::Zstd)]
            [self as usize]
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Batch<'a> {
    bytes: &'a [u8],
    pub compression: Compression,
}

impl<'a> Batch<'a> {
    /// The one batch that a Produce request may hold for a partition.
    pub fn only(bytes: &'a [u8]) -> Result<Self, Violation> {
        match Self::first(bytes)? {
            Some((batch, [])) => Ok(batch),
            Some(_) => Err(bad("expected one batch for a partition, found more")),
            None => Err(bad("the batch is cut short")),
        }
    }

    /// A batch and what follows it; `None` if it is cut short, as the last of a fetch may be.
    pub fn first(bytes: &'a [u8]) -> Result<Option<(Self, &'a [u8])>, Violation> {
        if bytes.get(MAGIC).is_some_and(|&magic| magic != 2) {
            return Err(bad("expected a record batch, found a message format older than Kafka 0.11"));
        }
        if bytes.len() < HEADER {
            return Ok(None);
        }
        let header = Self { bytes, compression: Compression::None };
        let size = AFTER_LENGTH + u32::from_be_bytes(header.field(LENGTH)) as usize;
        if size < HEADER {
            return Err(bad("the batch is shorter than its header"));
        }
        let compression = Compression::ALL.get(usize::from(header.attributes() & CODEC_BITS));
        let &compression = compression.ok_or_else(|| bad("the batch names an unknown compression"))?;
        Ok(bytes.split_at_checked(size).map(|(bytes, rest)| (Self { bytes, compression }, rest)))
    }

    /// How many records these bytes say that they hold.
    pub fn claimed_count(bytes: &[u8]) -> u64 {
        Batch::first(bytes).ok().flatten().map_or(1, |(batch, _)| batch.count().into())
    }

    pub fn base_offset(&self) -> i64 {
        i64::from_be_bytes(self.field(0))
    }

    pub fn next_offset(&self) -> i64 {
        let last_delta = i32::from_be_bytes(self.field(LAST_OFFSET_DELTA));
        self.base_offset().saturating_add(i64::from(last_delta) + 1)
    }

    /// Only an idempotent or a transactional producer has one.
    pub fn producer_id(&self) -> Option<i64> {
        Some(i64::from_be_bytes(self.field(PRODUCER_ID))).filter(|&id| id >= 0)
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    pub fn is_intact(&self) -> bool {
        u32::from_be_bytes(self.field(CRC)) == checksum(self.bytes)
    }

    /// Gives `read` the records, which may take up to `cap` bytes when decompressed.
    pub fn open<T>(
        &self,
        cap: usize,
        read: impl FnOnce(Records<'_>) -> Result<T, Violation>,
    ) -> Result<T, Violation> {
        let packed = &self.bytes[HEADER..];
        let Some(codec) = self.compression.codec() else {
            return if packed.len() > cap { Err(too_large(cap)) } else { read(self.records(packed)) };
        };
        let mut buffer = BUFFER.take();
        let outcome = match inflate(codec, packed, cap, &mut buffer) {
            Ok(()) => read(self.records(&buffer)),
            Err(InflateError::TooLarge(_)) => Err(too_large(cap)),
            Err(error) => Err(Violation::new(Reason::Malformed, format!("the batch is broken: {error}"))),
        };
        if buffer.capacity() <= KEPT_BUFFER {
            BUFFER.set(buffer);
        }
        outcome
    }

    fn records<'b>(&self, bytes: &'b [u8]) -> Records<'b> {
        let appended = self.attributes() & LOG_APPEND_TIME != 0;
        let timestamp = i64::from_be_bytes(self.field(if appended { MAX_TIMESTAMP } else { BASE_TIMESTAMP }));
        Records::new(bytes, self.count(), timestamp, appended)
    }

    fn count(&self) -> u32 {
        u32::from_be_bytes(self.field(COUNT))
    }

    fn attributes(&self) -> u16 {
        u16::from_be_bytes(self.field(ATTRIBUTES))
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.bytes[at..].first_chunk().expect("a batch has its whole header")
    }
}

fn checksum(batch: &[u8]) -> u32 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, &batch[ATTRIBUTES..]) as u32
}

fn bad(cause: &str) -> Violation {
    Violation::new(Reason::BadBatch, cause)
}

fn too_large(cap: usize) -> Violation {
    Violation::expected(Reason::TooLarge, format!("a batch of at most {cap} bytes when decompressed"), "more")
}
