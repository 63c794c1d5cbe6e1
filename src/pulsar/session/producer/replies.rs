//! One producer's replies, the broker's and ours, let out in the order of their sends.

use std::collections::VecDeque;

use bytes::Bytes;

use super::backlog::Send;
use crate::pulsar::session::{Io, Millis};
use crate::wire::Frame;

/// Below any send timeout that people set. Past it, a C++ client may have given a send up.
const YOUNG: Millis = 500;

#[derive(Default)]
pub struct Replies {
    queue: VecDeque<Expected>,
    /// How many at the front have their reply, and are held for a later one.
    answered_in_front: usize,
    unanswered: usize,
    bytes: usize,
    /// When a reply last went out to a send that was no longer young.
    last_slow: Option<Millis>,
}

struct Expected {
    /// A receipt echoes the first, and some of the broker's errors the second.
    /// A replicator's receipts carry a position in its own cluster instead, and so match by their order.
    sequence_ids: Option<[u64; 2]>,
    born: Millis,
    reply: Option<Bytes>,
    /// Its reply goes out only together with the next one's.
    held: bool,
}

impl Replies {
    /// Notes a send that has gone to the broker.
    #[inline]
    pub fn expect(&mut self, send: &Send<'_>, born: Millis, held: bool) {
        let replicated = send.envelope.as_ref().is_ok_and(|envelope| envelope.metadata.replicated);
        let sequence_ids = (!replicated).then(|| [send.header.sequence_id, send.header.last_sequence_id()]);
        self.queue.push_back(Expected { sequence_ids, born, reply: None, held });
        self.unanswered += 1;
    }

    /// Queues a reply of the proxy's own.
    pub fn add(&mut self, reply: Bytes, born: Millis, held: bool, io: &mut Io) {
        self.bytes += reply.len();
        self.queue.push_back(Expected { sequence_ids: None, born, reply: Some(reply), held });
        self.release_ready(io);
    }

    /// Takes the broker's reply. One that matches no send is for an earlier life, and is dropped.
    #[inline]
    pub fn answer(&mut self, sequence_id: u64, reply: &Frame<'_>, io: &mut Io) {
        let matches = |send: &Expected| {
            send.reply.is_none() && send.sequence_ids.is_none_or(|ids| ids.contains(&sequence_id))
        };
        let Some(offset) = self.queue.range(self.answered_in_front..).position(matches) else { return };
        let index = self.answered_in_front + offset;
        self.unanswered -= 1;
        if index == 0 && !self.queue[0].held {
            io.to_client.forward(reply);
            self.pop(io);
        } else {
            self.bytes += reply.len();
            self.queue[index].reply = Some(reply.keep());
        }
        self.release_ready(io);
    }

    /// Lets out the held replies too.
    pub fn release_answered(&mut self, io: &mut Io) {
        (0..std::mem::take(&mut self.answered_in_front)).for_each(|_| self.pop(io));
    }

    /// Whether the broker owes nothing.
    pub fn are_settled(&self) -> bool {
        self.unanswered == 0
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether a C++ client surely still waits for a send. One timeout empties its whole queue,
    /// so each send that was answered during this one's life must have been young too.
    pub fn is_surely_awaited(&self, born: Millis, now: Millis) -> bool {
        now < born + YOUNG && self.last_slow.is_none_or(|slow| slow < born)
    }

    #[inline]
    fn release_ready(&mut self, io: &mut Io) {
        while let Some(next) = self.queue.get(self.answered_in_front).filter(|next| next.reply.is_some()) {
            self.answered_in_front += 1;
            if !next.held {
                self.release_answered(io);
            }
        }
    }

    #[inline]
    fn pop(&mut self, io: &mut Io) {
        let Some(send) = self.queue.pop_front() else { return };
        if io.now >= send.born + YOUNG {
            self.last_slow = Some(io.now);
        }
        if let Some(reply) = send.reply {
            self.bytes -= reply.len();
            io.to_client.push(reply);
        }
    }
}
