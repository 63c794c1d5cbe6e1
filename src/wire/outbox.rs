//! Frames that wait to be written, kept as the bytes that arrived.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::ops::{Deref, Range};

use bytes::{Buf, Bytes};

/// One frame, with its length prefix, inside the buffer that it was read into.
#[derive(Debug, Clone)]
pub struct Frame<'a> {
    buffer: &'a Bytes,
    range: Range<usize>,
}

impl<'a> Frame<'a> {
    pub fn new(buffer: &'a Bytes, range: Range<usize>) -> Self {
        Self { buffer, range }
    }

    pub fn whole(buffer: &'a Bytes) -> Self {
        Self::new(buffer, 0..buffer.len())
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.buffer[self.range.clone()]
    }

    /// The frame to keep for later. A small one is copied, lest it pin a whole read buffer.
    pub fn keep(&self) -> Bytes {
        const LARGER_THAN_A_READ_BUFFER: usize = 256 * 1024;
        if self.range.len() > LARGER_THAN_A_READ_BUFFER {
            self.buffer.slice(self.range.clone())
        } else {
            Bytes::copy_from_slice(self.bytes())
        }
    }
}

impl Deref for Frame<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// A queue of bytes for one socket. Neighbouring frames of one buffer join into one slice.
#[derive(Debug, Default)]
pub struct Outbox {
    runs: VecDeque<(Bytes, Range<usize>)>,
    length: usize,
}

impl Outbox {
    #[inline]
    pub fn forward(&mut self, frame: &Frame<'_>) {
        self.length += frame.range.len();
        match self.runs.back_mut() {
            Some((buffer, run))
                if run.end == frame.range.start && std::ptr::eq(&**buffer, &**frame.buffer) =>
            {
                run.end = frame.range.end;
            }
            _ => self.runs.push_back((frame.buffer.clone(), frame.range.clone())),
        }
    }

    pub fn push(&mut self, bytes: impl Into<Bytes>) {
        let bytes = bytes.into();
        if !bytes.is_empty() {
            self.forward(&Frame::whole(&bytes));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }
}

impl Buf for Outbox {
    fn remaining(&self) -> usize {
        self.length
    }

    fn chunk(&self) -> &[u8] {
        self.runs.front().map_or(&[], |(buffer, run)| &buffer[run.clone()])
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        for (slice, (buffer, run)) in slices.iter_mut().zip(&self.runs) {
            *slice = IoSlice::new(&buffer[run.clone()]);
        }
        slices.len().min(self.runs.len())
    }

    fn advance(&mut self, mut count: usize) {
        self.length -= count;
        while let Some((_, run)) = self.runs.front_mut() {
            if count < run.len() {
                run.start += count;
                return;
            }
            count -= run.len();
            self.runs.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_and_gaps_do_not() {
        let buffer = Bytes::from_static(b"aabbccdd");
        let mut outbox = Outbox::default();
        for range in [0..2, 2..4, 6..8] {
            outbox.forward(&Frame::new(&buffer, range));
        }
        outbox.push(&b"ee"[..]);
        assert_eq!(outbox.chunk(), b"aabb");
        outbox.advance(3);
        assert_eq!(outbox.copy_to_bytes(outbox.remaining()), &b"bddee"[..]);
        assert!(outbox.is_empty());
    }
}
