//! The messages inside one payload: decompressed, and taken out of their batch.

use std::borrow::Cow;
use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::numbers::{batched, metadata};
use super::{Body, Message, Metadata};
use crate::validate::{Reason, Violation};
use crate::wire::proto::{Fields, Value};
use crate::wire::{InflateError, ReadError, Reader, inflate};

/// A hundred times what clients batch by default. It bounds the violations that one frame can have.
const MAX_BATCH_SIZE: u32 = 100_000;
/// A larger buffer is not kept for the next payload.
const MAX_KEPT_SCRATCH: usize = 1 << 20;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Opens a payload, or the joined payloads of a chunked message, which may inflate to `cap` bytes.
#[inline]
pub fn with_entries<T>(
    metadata: &Metadata<'_>,
    payload: &[u8],
    cap: usize,
    visit: impl FnOnce(Entries<'_>) -> Result<T, Violation>,
) -> Result<T, Violation> {
    let Some(codec) = metadata.compression.codec().filter(|_| !payload.is_empty()) else {
        return visit(Entries::new(metadata, payload)?);
    };
    let declared = metadata.uncompressed_size;
    let too_large =
        || Violation::new(Reason::TooLarge, format!("the payload decompresses to more than {cap} bytes"));
    let wrong_size = || bad_batch("the payload does not decompress to its declared size");
    if declared > cap {
        return Err(too_large());
    }
    let mut plain = SCRATCH.take();
    let outcome = match inflate(codec, payload, if declared == 0 { cap } else { declared }, &mut plain) {
        Ok(()) if declared == 0 || declared == plain.len() => Entries::new(metadata, &plain).and_then(visit),
        Err(InflateError::TooLarge(_)) if declared == 0 => Err(too_large()),
        Ok(()) | Err(InflateError::TooLarge(_)) => Err(wrong_size()),
        Err(InflateError::Corrupt(cause)) => {
            Err(Violation::new(Reason::Malformed, format!("the payload cannot be decompressed: {cause}")))
        }
    };
    if plain.capacity() <= MAX_KEPT_SCRATCH {
        SCRATCH.set(plain);
    }
    outcome
}

fn bad_batch(message: &str) -> Violation {
    Violation::new(Reason::BadBatch, message)
}

/// One message.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub payload: &'a [u8],
    pub null_value: bool,
    /// In a batch, all its bytes: size, metadata and payload. Empty otherwise.
    pub as_batched: &'a [u8],
    metadata: &'a [u8],
}

impl Entry<'_> {
    pub fn to_message(&self) -> Message {
        let body = Body::parse(self.metadata).unwrap_or_default();
        Message::read(body, !self.as_batched.is_empty(), self.payload)
    }

    /// Whether compaction has removed it from a stored batch.
    pub fn is_compacted_out(&self) -> bool {
        !self.as_batched.is_empty()
            && Body::parse(self.metadata).is_ok_and(|body| body.flag(batched::COMPACTED_OUT))
    }

    /// The key's bytes, which Java sends as base64; `None` for a null key.
    pub fn key(&self) -> Result<Option<Cow<'_, [u8]>>, Violation> {
        let body = Body::parse(self.metadata).unwrap_or_default();
        let (key, is_base64) = if self.as_batched.is_empty() {
            (metadata::KEY, metadata::KEY_IS_BASE64)
        } else {
            (batched::KEY, batched::KEY_IS_BASE64)
        };
        match body.bytes(key) {
            Some(key) if body.flag(is_base64) => match BASE64_STANDARD.decode(key) {
                Ok(key) => Ok(Some(key.into())),
                Err(_) => Err(Violation::expected(Reason::Malformed, "base64", "other text")),
            },
            key => Ok(key.map(Cow::from)),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Entries<'a> {
    single: Option<Entry<'a>>,
    batch: Reader<'a>,
    remaining: u32,
}

impl<'a> Entries<'a> {
    #[inline]
    fn new(metadata: &Metadata<'a>, payload: &'a [u8]) -> Result<Self, Violation> {
        match metadata.batch_size {
            None => {
                let single = Entry {
                    payload,
                    null_value: metadata.null_value,
                    as_batched: &[],
                    metadata: metadata.raw,
                };
                Ok(Self { single: Some(single), batch: Reader::new(&[]), remaining: 0 })
            }
            Some(0) => Err(bad_batch("the batch declares no messages")),
            Some(remaining @ ..=MAX_BATCH_SIZE) => {
                Ok(Self { single: None, batch: Reader::new(payload), remaining })
            }
            Some(_) => Err(Violation::new(
                Reason::TooLarge,
                format!("the batch declares more than {MAX_BATCH_SIZE} messages"),
            )),
        }
    }

    #[inline]
    pub fn read(&mut self) -> Result<Option<Entry<'a>>, Violation> {
        if self.remaining > 0 {
            self.remaining -= 1;
            return self
                .read_batched()
                .map(Some)
                .map_err(|_| bad_batch("the batch ends before its declared messages do"));
        }
        if !self.batch.is_empty() {
            return Err(bad_batch("bytes follow the batch's declared messages"));
        }
        Ok(self.single.take())
    }

    #[inline]
    fn read_batched(&mut self) -> Result<Entry<'a>, ReadError> {
        let start = self.batch.rest();
        let metadata = self.batch.sized()?;
        let (mut size, mut null_value) = (None, false);
        let mut fields = Fields::new(metadata);
        while let Some(field) = fields.read()? {
            match field {
                (batched::PAYLOAD_SIZE, Value::Varint(value)) => size = Some(value as u32 as usize),
                (batched::NULL_VALUE, Value::Varint(flag)) => null_value = flag != 0,
                _ => {}
            }
        }
        let payload = self.batch.take(size.ok_or(ReadError::Truncated)?)?;
        Ok(Entry {
            payload,
            null_value,
            as_batched: &start[..start.len() - self.batch.rest().len()],
            metadata,
        })
    }
}
