//! Chunked messages, which are judged whole at their first chunk.

use std::collections::HashMap;

use super::backlog::Backlog;
use super::decide::Action;
use crate::pulsar::codec::numbers::metadata;
use crate::pulsar::codec::{Body, Chunk, Envelope, Metadata};
use crate::validate::{Reason, Violation};

/// Refused messages whose last chunks are still due. One that is not remembered fails as a tail.
const MAX_REFUSED: usize = 8;

/// What becomes of the remaining chunks of each message that has been judged.
#[derive(Default)]
pub struct Fates {
    by_uuid: HashMap<Box<[u8]>, Action>,
    /// How many are to succeed. All of their chunks are in the backlog.
    succeeding: usize,
}

impl Fates {
    pub fn remember(&mut self, chunk: &Chunk<'_>, action: &Action) {
        if action.is_success() || self.by_uuid.len() < MAX_REFUSED {
            self.succeeding += usize::from(action.is_success());
            self.by_uuid.insert(chunk.uuid.into(), action.clone());
        }
    }

    pub fn of(&self, chunk: &Chunk<'_>) -> Option<Action> {
        self.by_uuid.get(chunk.uuid).cloned()
    }

    pub fn forget(&mut self, chunk: &Chunk<'_>) {
        self.succeeding -=
            usize::from(self.by_uuid.remove(chunk.uuid).is_some_and(|action| action.is_success()));
    }

    /// Receipts wait for a message's last, or a client that reconnected would resend only its tail.
    #[inline]
    pub fn hold_receipts(&self) -> bool {
        self.succeeding > 0
    }
}

/// The payloads of the message that `first` starts, or `None` while some are still to come.
pub fn gather<'a>(
    first: &Envelope<'a>,
    chunk: &Chunk<'_>,
    backlog: &'a Backlog,
    cap: usize,
) -> Result<Option<Vec<&'a [u8]>>, Violation> {
    let disagree = || Violation::new(Reason::BadBatch, "the chunks of a message disagree with each other");
    if chunk.total_size > cap {
        return Err(Violation::new(
            Reason::TooLarge,
            format!("the chunked message is larger than {cap} bytes"),
        ));
    }
    if first.metadata.batch_size.is_some() {
        return Err(Violation::new(Reason::BadBatch, "a chunk is also a batch"));
    }
    let (mut payloads, firsts_meaning) = (vec![first.payload], meaning(&first.metadata));
    for next in backlog.sends().filter_map(|send| send.envelope.ok()) {
        let Some(piece) = next.metadata.chunk().filter(|piece| piece.uuid == chunk.uuid) else { continue };
        let expected = Chunk { index: payloads.len() as u32, ..*chunk };
        if piece != expected || meaning(&next.metadata) != firsts_meaning {
            return Err(disagree());
        }
        payloads.push(next.payload);
        if piece.is_last() {
            let size: usize = payloads.iter().map(|payload| payload.len()).sum();
            return if size == chunk.total_size { Ok(Some(payloads)) } else { Err(disagree()) };
        }
    }
    Ok(None)
}

/// Consumers read the whole by the last chunk's metadata, and the proxy by the first's.
fn meaning<'a>(of: &Metadata<'a>) -> impl PartialEq + use<'a> {
    let fields = Body::parse(of.raw).unwrap_or_default();
    let key =
        (fields.bytes(metadata::KEY), fields.flag(metadata::KEY_IS_BASE64), fields.flag(metadata::NULL_KEY));
    (
        of.version,
        of.compression,
        of.uncompressed_size,
        of.batch_size,
        of.encrypted,
        of.marker,
        of.null_value,
        key,
    )
}
