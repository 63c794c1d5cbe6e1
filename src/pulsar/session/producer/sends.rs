//! The way of a send: forwarded, parked, or answered by the proxy.

use super::backlog::{Backlog, Send};
use super::decide::{Action, Decision};
use super::{Farewell, Phase, Producer, Sequel, Wait};
use crate::policy::Mode;
use crate::pulsar::Dialect;
use crate::pulsar::codec::SendHeader;
use crate::pulsar::codec::numbers::code;
use crate::pulsar::session::{Io, Millis};
use crate::telemetry::Counts;
use crate::wire::{Frame, Lease};

/// What may wait behind a send, beside the chunks of one message.
const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// Go looks for these anywhere in an error's text, and then closes its producer for good.
const FATAL_TO_GO: [&str; 3] = ["TopicNotFound", "TopicTerminated", "ProducerFenced"];

impl Producer {
    /// Takes a send from the client. `message` is what follows its command.
    #[inline]
    pub fn offer(&mut self, frame: &Frame<'_>, header: SendHeader, message: &[u8], io: &mut Io) {
        self.follow_changes(io);
        let send = Send::new(frame.clone(), header, message, io.now);
        if !self.is_open() || io.draining || self.client_close.is_some() {
            return self.drop_send(&send);
        }
        if !self.mode().blocks() {
            self.forward(&send.frame, &send, io);
            if self.mode() == Mode::Off {
                return self.count_unchecked(&send);
            }
        }
        if self.wait.is_none() {
            self.wait = self.step(&send, io).err();
        } else if let Some(Wait::Chunks { since }) = &mut self.wait
            && let Some(chunk) = send.chunk()
            && self
                .backlog
                .sends()
                .next()
                .and_then(|first| first.chunk())
                .is_some_and(|first| first.uuid == chunk.uuid)
        {
            *since = io.now;
            if chunk.is_last() {
                self.park(&send, message.len(), io);
                return self.resume(io);
            }
        }
        if self.wait.is_some() {
            self.park(&send, message.len(), io);
        }
    }

    #[inline]
    pub fn answered(&mut self, sequence_id: u64, reply: &Frame<'_>, io: &mut Io) {
        self.replies.answer(sequence_id, reply, io);
        if self.replies.are_settled() {
            self.resume_from(Wait::Replies, io);
        }
    }

    #[inline]
    pub(super) fn resume_from(&mut self, ended: Wait, io: &mut Io) {
        if self.wait == Some(ended) {
            self.resume(io);
        }
    }

    fn resume(&mut self, io: &mut Io) {
        self.wait = None;
        self.follow_changes(io);
        while let Some(parked) = self.backlog.pop() {
            if let Err(wait) = self.step(&parked.send(), io) {
                self.wait = Some(wait);
                return self.backlog.put_back(parked);
            }
        }
    }

    fn park(&mut self, send: &Send<'_>, message_length: usize, io: &mut Io) {
        let cost = Backlog::cost(&send.frame);
        let (room, lease) = match self.wait {
            // The driver goes to the pool before it reads on, so the reader's lease still covers it.
            Some(Wait::Pool) => (usize::MAX, Some(Lease::default())),
            // The session stops the reading long before, but not within one read.
            Some(Wait::Job | Wait::Replies) => (usize::MAX, io.services.holding.try_take(cost)),
            Some(Wait::Chunks { .. }) => {
                (MAX_BACKLOG_BYTES + io.services.limits.message_size, io.services.holding.try_take(cost))
            }
            _ => (MAX_BACKLOG_BYTES, io.services.holding.try_take(cost)),
        };
        let fits = lease.is_some() && self.backlog.bytes() <= room;
        if !fits && !self.mode().blocks() && self.wait == Some(Wait::Schema) {
            return self.count_unchecked(send);
        }
        self.backlog.push(send, message_length, lease.unwrap_or_default());
        // A send that waits alone for the broker or a job is let be, or it might never get its turn.
        let alone = self.backlog.bytes() == cost && matches!(self.wait, Some(Wait::Job | Wait::Replies));
        if !fits && !alone {
            self.give_up_waiting("too much is waiting: see limits.memory");
        }
    }

    #[inline]
    fn step(&mut self, send: &Send<'_>, io: &mut Io) -> Result<(), Wait> {
        let decision = match self.decided.take() {
            Some(decision) => *decision,
            None => self.decide(send, io)?,
        };
        if let (Action::Forward, None) = (&decision.action, send.chunk()) {
            self.forward_if_held(&send.frame, send, io);
            self.record(decision, send, io);
            return Ok(());
        }
        self.carry_out(decision, send, io)
    }

    fn carry_out(&mut self, decision: Decision, send: &Send<'_>, io: &mut Io) -> Result<(), Wait> {
        let earlier_chunk = send.chunk().filter(|chunk| !chunk.is_last());
        let refusing = matches!(decision.action, Action::Refuse(_)) && earlier_chunk.is_none();
        if refusing
            && !matches!(io.peer.dialect, Dialect::Java | Dialect::Rust)
            && !self.replies.are_settled()
        {
            self.decided = Some(decision.into());
            return Err(Wait::Replies);
        }
        match send.chunk() {
            Some(chunk) if chunk.is_last() => self.fates.forget(&chunk),
            Some(chunk) if decision.covers_later_chunks => self.fates.remember(&chunk, &decision.action),
            _ => {}
        }
        match &decision.action {
            Action::Forward => self.forward_if_held(&send.frame, send, io),
            Action::Replace(frame) => self.forward(&Frame::whole(frame), send, io),
            Action::Refuse(_) if refusing && self.is_too_late_to_refuse(send, io) => {
                self.stop(Farewell::Close(Some(Sequel::RefuseAtOnce(send.header.sequence_id))));
                return Ok(());
            }
            Action::Refuse(text) if refusing => self.refuse(send, text, io),
            // Failing any chunk but the last can read as success.
            Action::Refuse(_) | Action::Acknowledge => {
                self.replies.add(
                    send.header.receipt_without_id(),
                    self.born(send),
                    self.fates.hold_receipts(),
                    io,
                );
            }
        }
        self.record(decision, send, io);
        Ok(())
    }

    /// An error for a send that a C++ client has timed out crashes its process.
    fn is_too_late_to_refuse(&self, send: &Send<'_>, io: &Io) -> bool {
        io.peer.dialect == Dialect::Cpp
            && self.refuse_at_once != Some(send.header.sequence_id)
            && !self.replies.is_surely_awaited(self.born(send), io.now)
    }

    fn refuse(&mut self, send: &Send<'_>, text: &str, io: &mut Io) {
        let header = &send.header;
        let error = match io.peer.dialect {
            Dialect::Java | Dialect::Rust => header.error(header.last_sequence_id(), code::NOT_ALLOWED, text),
            Dialect::Cpp => header.error(header.sequence_id, code::CHECKSUM, text),
            Dialect::DotPulsar => {
                self.fail_backlog(Phase::Faulted);
                header.error(header.sequence_id, code::NOT_ALLOWED, text)
            }
            Dialect::Go | Dialect::OldGo => {
                let text = FATAL_TO_GO
                    .iter()
                    .fold(text.to_owned(), |text, word| text.replace(word, &word.to_lowercase()));
                return self.fail_backlog(Phase::Stopping(Farewell::Close(Some(Sequel::Refuse(text)))));
            }
        };
        self.refuse_at_once = None;
        self.replies.add(error, self.born(send), self.fates.hold_receipts(), io);
    }

    /// For the clients that cannot fail one send alone.
    fn fail_backlog(&mut self, phase: Phase) {
        self.phase = phase;
        self.backlog.sends().for_each(|send| self.drop_send(&send));
        self.clear_backlog();
    }

    fn drop_send(&self, send: &Send<'_>) {
        use {Farewell::Close, Phase::*};
        if let Faulted | Stopping(Close(Some(Sequel::Refuse(_)))) | Closing(Close(Some(Sequel::Refuse(_)))) =
            self.phase
        {
            self.count(Counts { collateral: send.messages(), ..Counts::default() }, send);
        }
    }

    /// Under `audit` the backlog holds copies of sends that are with the broker already.
    pub(super) fn drop_audit_backlog(&mut self) {
        self.backlog.sends().for_each(|send| self.count_unchecked(&send));
        self.clear_backlog();
    }

    fn count_unchecked(&self, send: &Send<'_>) {
        self.count(Counts { unchecked: send.messages(), ..Counts::default() }, send);
    }

    #[inline]
    fn forward_if_held(&mut self, frame: &Frame<'_>, send: &Send<'_>, io: &mut Io) {
        if self.mode().blocks() {
            self.forward(frame, send, io);
        }
    }

    #[inline]
    fn forward(&mut self, frame: &Frame<'_>, send: &Send<'_>, io: &mut Io) {
        io.to_broker.forward(frame);
        self.replies.expect(send, self.born(send), self.mode().blocks() && self.fates.hold_receipts());
    }

    /// When the client's timer for a send began, at the latest.
    #[inline]
    fn born(&self, send: &Send<'_>) -> Millis {
        let published = send.envelope.as_ref().map_or(Millis::MAX, |envelope| envelope.metadata.publish_time);
        published.min(send.arrived).max(self.opened_at.unwrap_or(0))
    }

    #[inline]
    pub(super) fn count(&self, counts: Counts, send: &Send<'_>) {
        if let Some(stats) = &self.stats {
            stats.add(Counts {
                bytes: send.envelope.as_ref().map_or(0, |envelope| envelope.payload.len() as u64),
                ..counts
            });
        }
    }
}
