//! The sends that wait, in order, behind one that cannot be decided yet.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::pulsar::codec::{Chunk, Envelope, Malformed, SendHeader};
use crate::pulsar::session::Millis;
use crate::wire::{Frame, Lease};

/// One send, as it is judged.
pub struct Send<'a> {
    pub frame: Frame<'a>,
    pub header: SendHeader,
    pub envelope: Result<Envelope<'a>, Malformed>,
    pub arrived: Millis,
}

impl<'a> Send<'a> {
    #[inline]
    pub fn new(frame: Frame<'a>, header: SendHeader, message: &'a [u8], arrived: Millis) -> Self {
        Self { frame, header, envelope: Envelope::parse(message), arrived }
    }

    #[inline]
    pub fn chunk(&self) -> Option<Chunk<'a>> {
        self.envelope.as_ref().ok()?.metadata.chunk()
    }

    pub fn messages(&self) -> u64 {
        self.envelope.as_ref().map_or(1, |envelope| envelope.metadata.messages())
    }
}

pub struct Parked {
    frame: Bytes,
    header: SendHeader,
    message_start: usize,
    arrived: Millis,
}

/// The lease lasts for as long as the bytes do, which is until they are written.
struct Leased(Bytes, #[expect(dead_code, reason = "it is only dropped")] Lease);

impl AsRef<[u8]> for Leased {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Parked {
    pub fn send(&self) -> Send<'_> {
        Send::new(Frame::whole(&self.frame), self.header, &self.frame[self.message_start..], self.arrived)
    }
}

#[derive(Default)]
pub struct Backlog {
    queue: VecDeque<Parked>,
    bytes: usize,
}

impl Backlog {
    pub fn cost(frame: &[u8]) -> usize {
        frame.len() + 3 * size_of::<Parked>()
    }

    pub fn push(&mut self, send: &Send<'_>, message_length: usize, lease: Lease) {
        self.bytes += Self::cost(&send.frame);
        self.queue.push_back(Parked {
            frame: Bytes::from_owner(Leased(send.frame.keep(), lease)),
            header: send.header,
            message_start: send.frame.len() - message_length,
            arrived: send.arrived,
        });
    }

    pub fn pop(&mut self) -> Option<Parked> {
        let first = self.queue.pop_front()?;
        self.bytes -= Self::cost(&first.frame);
        if self.queue.is_empty() {
            self.queue.shrink_to(4);
        }
        Some(first)
    }

    /// Returns the send that [`Self::pop`] gave.
    pub fn put_back(&mut self, first: Parked) {
        self.bytes += Self::cost(&first.frame);
        self.queue.push_front(first);
    }

    pub fn sends(&self) -> impl Iterator<Item = Send<'_>> {
        self.queue.iter().map(Parked::send)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
