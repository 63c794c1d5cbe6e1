//! Gets a send judged, or finds what it must wait for.

use bytes::Bytes;

use super::backlog::Send;
use super::invalid::Findings;
use super::{Producer, Wait, chunks};
use crate::net::Pool;
use crate::policy::ERROR_PREFIX;
use crate::pulsar::codec::{Compression, Envelope, Version};
use crate::pulsar::judge::Judgement;
use crate::pulsar::session::Io;
use crate::telemetry::Counts;
use crate::validate::Reason;

/// How much one connection may check before the others have their turn, off the pool and on it.
const BYTES_A_TURN: usize = 4 * Pool::THRESHOLD;

#[derive(Clone)]
pub enum Action {
    Forward,
    /// Forward this batch of the valid messages instead.
    Replace(Bytes),
    /// Send the client a receipt, and the broker nothing.
    Acknowledge,
    Refuse(String),
}

impl Action {
    pub fn is_success(&self) -> bool {
        !matches!(self, Self::Refuse(_))
    }
}

pub struct Decision {
    pub action: Action,
    /// The whole of a chunked message was judged, and this is its first chunk.
    pub covers_later_chunks: bool,
    pub counts: Counts,
    pub findings: Option<Box<Findings>>,
}

impl Decision {
    fn plain(action: Action, counts: Counts) -> Self {
        Self { action, covers_later_chunks: false, counts, findings: None }
    }

    pub fn passing(judgement: &Judgement) -> Self {
        Self::plain(
            Action::Forward,
            Counts { valid: judgement.valid, unchecked: judgement.unchecked, ..Counts::default() },
        )
    }
}

impl Producer {
    #[inline]
    pub(super) fn decide(&mut self, send: &Send<'_>, io: &mut Io) -> Result<Decision, Wait> {
        let envelope = match &send.envelope {
            Ok(envelope) if envelope.metadata.version != Version::Impossible => envelope,
            Ok(_) => {
                return self.decide_unopened(
                    send,
                    Reason::UnknownSchema,
                    "the schema version is no version",
                    io,
                );
            }
            Err(error) => return self.decide_unopened(send, Reason::Malformed, &error.to_string(), io),
        };
        let metadata = &envelope.metadata;
        if let Some(action) = metadata.chunk().and_then(|chunk| self.fates.of(&chunk)) {
            return Ok(Decision::plain(action, Counts::default()));
        }
        if send.header.txn.is_some_and(|txn| io.aborted.contains(&txn)) && self.mode().blocks() {
            let text = format!("{ERROR_PREFIX}: an earlier send was refused, so this transaction is aborted");
            return Ok(Decision::plain(
                Action::Refuse(text),
                Counts { collateral: send.messages(), ..Counts::default() },
            ));
        }
        let version = self.gates.version_for(metadata.version);
        let Some(slot) = self.gates.get(version) else { return Err(self.fetch(version, io)) };
        if let Some(judgement) = Judgement::without_looking(&slot.gate, self.gates.policy(), metadata) {
            return Ok(Decision::passing(&judgement));
        }
        if metadata.chunk().is_some() {
            return self.decide_chunked(send, envelope, io);
        }
        if metadata.batch_size.zip(send.header.num_messages).is_some_and(|(inner, outer)| inner != outer) {
            return self.decide_unopened(
                send,
                Reason::BadBatch,
                "the send and its batch disagree on their size",
                io,
            );
        }
        need_pool(envelope, envelope.payload.len(), io)?;
        let judgement =
            Judgement::of(&slot.gate, metadata, envelope.payload, io.services.limits.message_size);
        if judgement.invalid.is_empty() {
            return Ok(Decision::passing(&judgement));
        }
        self.decide_invalid(send, envelope.payload, judgement, io)
    }

    fn decide_chunked(
        &mut self,
        send: &Send<'_>,
        first: &Envelope<'_>,
        io: &mut Io,
    ) -> Result<Decision, Wait> {
        let (metadata, cap) = (&first.metadata, io.services.limits.message_size);
        let chunk = metadata.chunk().unwrap_or_default();
        if chunk.index > 0 {
            return match (self.mode().blocks(), chunk.is_last()) {
                (false, _) => Ok(Decision::passing(&Judgement::unchecked(send.messages()))),
                (true, false) => Ok(Decision::plain(Action::Acknowledge, Counts::default())),
                (true, true) => self.decide_unopened(
                    send,
                    Reason::BadBatch,
                    "the start of this chunked message is missing",
                    io,
                ),
            };
        }
        let joined = match chunks::gather(first, &chunk, &self.backlog, cap) {
            Ok(Some(payloads)) => need_pool(first, chunk.total_size, io).map(|()| payloads.concat())?,
            Ok(None) => return Err(Wait::Chunks { since: io.now }),
            Err(violation) => return self.decide_invalid(send, &[], Judgement::unopened(violation), io),
        };
        let slot = self.gates.get(self.gates.version_for(metadata.version)).ok_or(Wait::Schema)?;
        let judgement = Judgement::of(&slot.gate, metadata, &joined, cap);
        if judgement.invalid.is_empty() {
            return Ok(Decision { covers_later_chunks: true, ..Decision::passing(&judgement) });
        }
        self.decide_invalid(send, &joined, judgement, io)
    }
}

/// Holds back a check of so many bytes until the session is on the pool.
#[inline]
fn need_pool(envelope: &Envelope<'_>, packed_size: usize, io: &mut Io) -> Result<(), Wait> {
    let size = match (envelope.metadata.compression, envelope.metadata.uncompressed_size) {
        (Compression::None, _) => packed_size,
        (_, 0) => io.services.limits.message_size,
        (_, declared) => declared.max(packed_size),
    };
    if (size > Pool::THRESHOLD && !io.on_pool) || io.judged_bytes > BYTES_A_TURN {
        return Err(Wait::Pool);
    }
    io.judged_bytes += size + 1;
    Ok(())
}
