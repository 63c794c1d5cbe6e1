//! What follows a `Send` or a `Message` command: a checksum, metadata and a payload.

use super::numbers::metadata;
use super::{Compression, Malformed};
use crate::wire::Reader;
use crate::wire::proto::{Fields, Value};

pub(super) const CHECKSUM_MAGIC: [u8; 2] = [0x0e, 0x01];
const BROKER_ENTRY_MAGIC: [u8; 2] = [0x0e, 0x02];

/// Clients make it of the producer's name and a number.
const MAX_UUID_BYTES: usize = 1024;

pub(super) fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, bytes) as u32
}

#[derive(Debug, Clone, Copy)]
pub struct Envelope<'a> {
    pub metadata: Metadata<'a>,
    /// As it arrived: perhaps compressed, a batch, or a chunk.
    pub payload: &'a [u8],
    checksummed: Option<(u32, &'a [u8])>,
}

impl<'a> Envelope<'a> {
    /// Reads [`super::Command::rest`].
    #[inline]
    pub fn parse(rest: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(rest);
        // The broker skips this block in a client's frame too, so what follows is what it stores.
        if reader.rest().starts_with(&BROKER_ENTRY_MAGIC) {
            reader.take(BROKER_ENTRY_MAGIC.len())?;
            reader.sized()?;
        }
        let mut checksummed = None;
        if reader.rest().starts_with(&CHECKSUM_MAGIC) {
            reader.take(CHECKSUM_MAGIC.len())?;
            checksummed = Some((u32::from_be_bytes(reader.array()?), reader.rest()));
        }
        Ok(Self { metadata: Metadata::parse(reader.sized()?)?, payload: reader.rest(), checksummed })
    }

    /// The broker verifies what is forwarded, so this matters only where the proxy answers or rewrites.
    pub fn is_intact(&self) -> bool {
        self.checksummed.is_none_or(|(sum, covered)| sum == checksum(covered))
    }
}

/// The schema that a message names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    Absent,
    Number(i64),
    /// Too short or negative. A broker that is asked for one closes the connection.
    Impossible,
}

impl Version {
    pub fn parse(bytes: &[u8]) -> Self {
        match bytes.first_chunk().map(|&number| i64::from_be_bytes(number)) {
            Some(number) if number >= 0 => Self::Number(number),
            _ if bytes.is_empty() => Self::Absent,
            _ => Self::Impossible,
        }
    }

    pub fn number(self) -> Option<i64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Chunk<'a> {
    pub uuid: &'a [u8],
    pub index: u32,
    pub count: u32,
    /// Of all the chunks' payloads together.
    pub total_size: usize,
}

impl Chunk<'_> {
    pub fn is_last(&self) -> bool {
        self.index >= self.count - 1
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Metadata<'a> {
    pub raw: &'a [u8],
    /// In milliseconds, by the client's clock.
    pub publish_time: u64,
    pub version: Version,
    pub compression: Compression,
    /// 0 if it is not given.
    pub uncompressed_size: usize,
    /// Present exactly if the payload is a batch, even of one.
    pub batch_size: Option<u32>,
    pub encrypted: bool,
    /// A broker's own entry, which no consumer sees.
    pub marker: bool,
    pub null_value: bool,
    /// Sent on by another cluster.
    pub replicated: bool,
    chunk: Chunk<'a>,
}

impl<'a> Metadata<'a> {
    #[inline]
    fn parse(raw: &'a [u8]) -> Result<Self, Malformed> {
        let mut this = Self { raw, ..Self::default() };
        let mut fields = Fields::new(raw);
        while let Some(field) = fields.read()? {
            match field {
                (metadata::PUBLISH_TIME, Value::Varint(time)) => this.publish_time = time,
                (metadata::SCHEMA_VERSION, Value::Bytes(bytes)) => this.version = Version::parse(bytes),
                (metadata::COMPRESSION, Value::Varint(number)) => {
                    this.compression =
                        Compression::from_number(number).ok_or(Malformed::Meaning("the codec is unknown"))?;
                }
                (metadata::UNCOMPRESSED_SIZE, Value::Varint(size)) => {
                    this.uncompressed_size = size as u32 as usize
                }
                (metadata::BATCH_SIZE, Value::Varint(count)) => this.batch_size = Some(count as u32),
                (metadata::ENCRYPTION_KEYS, Value::Bytes(_)) => this.encrypted = true,
                (metadata::MARKER_TYPE, Value::Varint(_)) => this.marker = true,
                (metadata::NULL_VALUE, Value::Varint(flag)) => this.null_value = flag != 0,
                (metadata::REPLICATED_FROM, Value::Bytes(_)) => this.replicated = true,
                (metadata::UUID, Value::Bytes(uuid)) if uuid.len() <= MAX_UUID_BYTES => {
                    this.chunk.uuid = uuid
                }
                (metadata::UUID, Value::Bytes(_)) => {
                    return Err(Malformed::Meaning("the uuid is longer than 1 KiB"));
                }
                (metadata::CHUNK_COUNT, Value::Varint(count)) => {
                    this.chunk.count = (count as i32).max(0) as u32
                }
                (metadata::CHUNKED_SIZE, Value::Varint(size)) => this.chunk.total_size = size as u32 as usize,
                (metadata::CHUNK_ID, Value::Varint(index)) => this.chunk.index = index as u32,
                _ => {}
            }
        }
        Ok(this)
    }

    /// Set if the payload is one of several pieces of a message.
    pub fn chunk(&self) -> Option<Chunk<'a>> {
        (self.chunk.count > 1).then_some(self.chunk)
    }

    /// How many messages the payload stands for. A chunked one counts at its last chunk.
    pub fn messages(&self) -> u64 {
        self.chunk().map_or(self.batch_size.unwrap_or(1).into(), |chunk| chunk.is_last().into())
    }
}
