//! One socket that carries frames, each after its length as a big-endian `u32`.
//!
//! Back-pressure is the caller's: read from one link only while the outbox of the other is empty.
//! Then the outbox never pins more than the one buffer that this link has leased.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::Instant;

use super::Stream;
use crate::wire::{Budget, Frame, Lease, Outbox};

const PREFIX: usize = 4;
const IDLE_WINDOW: usize = 1024;
/// A buffer up to this size needs no lease, so small frames flow even when the budget is spent.
const FREE_WINDOW: usize = 16 * 1024;
const MAX_WINDOW: usize = 256 * 1024;
/// How long a peer may stall on a large frame's lease while others wait for memory.
const CONTENDED_STALL: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The peer has gone, which is no fault of the proxy's.
    #[error("the connection is closed")]
    Closed,
    #[error("a frame of {size} bytes is past the limit of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the peer seems to speak {0}, which is not expected here")]
    OtherProtocol(&'static str),
    #[error("the peer has stalled in the middle of a frame")]
    StalledSending,
    #[error("the peer has stopped reading")]
    StalledReading,
    #[error(transparent)]
    Io(io::Error),
}

impl LinkError {
    /// Another protocol's first bytes read as a huge size.
    fn too_large(size: usize, limit: usize) -> Self {
        match &(size as u32).to_be_bytes() {
            b"HTTP" | b"GET " | b"HEAD" | b"POST" | b"PUT " => Self::OtherProtocol("HTTP"),
            b"PROX" | b"\r\n\r\n" => Self::OtherProtocol("the PROXY protocol"),
            [0x15 | 0x16, 3, ..] => Self::OtherProtocol("TLS"),
            _ => Self::TooLarge { size, limit },
        }
    }
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        match error.kind() {
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

/// The whole frames of one read.
#[derive(Debug)]
pub struct Frames(Bytes);

impl Frames {
    pub fn iter(&self) -> impl Iterator<Item = Frame<'_>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let range = start..start + frame_size(&self.0[start..])?;
            start = range.end;
            Some(Frame::new(&self.0, range))
        })
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

fn frame_size(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&prefix| PREFIX + u32::from_be_bytes(prefix) as usize)
}

pub struct Link {
    stream: Stream,
    buffer: BytesMut,
    /// The size of the buffer's allocation, and the size that the traffic calls for.
    allocated: usize,
    window: usize,
    budget: Budget,
    lease: Lease,
    leased_at: Instant,
    /// How long the lease was waited for. TCP's pause between retries has grown all that while.
    waited: Duration,
    /// The buffer has been cut down to the start of a stalled frame, and its lease is from another budget.
    set_aside: bool,
    awaited_lease: Option<BoxFuture<'static, (Lease, Duration)>>,
    unflushed: bool,
    reading: Progress,
    writing: Progress,
}

/// Tells how long one direction has stood still, at the cost of a flag on the hot path.
struct Progress {
    moved: bool,
    waiting: bool,
    still_since: Instant,
}

impl Progress {
    fn new() -> Self {
        Self { moved: false, waiting: false, still_since: Instant::now() }
    }

    fn note<T>(&mut self, poll: Poll<T>) -> Poll<T> {
        self.waiting = poll.is_pending();
        self.moved |= poll.is_ready();
        poll
    }

    fn stood_still(&mut self, now: Instant) -> Duration {
        if std::mem::take(&mut self.moved) || !self.waiting {
            self.still_since = now;
        }
        now - self.still_since
    }
}

impl Link {
    pub fn new(stream: Stream, budget: Budget) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
            allocated: 0,
            window: IDLE_WINDOW,
            budget,
            lease: Lease::default(),
            leased_at: Instant::now(),
            waited: Duration::ZERO,
            set_aside: false,
            awaited_lease: None,
            unflushed: false,
            reading: Progress::new(),
            writing: Progress::new(),
        }
    }

    /// Moves to another budget.
    pub fn draw_on(&mut self, budget: Budget) {
        self.lease = budget.try_take(self.lease.bytes()).unwrap_or_default();
        self.budget = budget;
    }

    /// Every whole frame that has arrived. `limit` is the most that a length prefix may say.
    pub fn poll_frames(&mut self, cx: &mut Context<'_>, limit: usize) -> Poll<Result<Frames, LinkError>> {
        self.poll_some(cx, limit, usize::MAX)
    }

    pub async fn frames(&mut self, limit: usize) -> Result<Frames, LinkError> {
        poll_fn(|cx| self.poll_frames(cx, limit)).await
    }

    /// The next frame alone, with its length prefix. Safe to cancel.
    pub async fn frame(&mut self, limit: usize) -> Result<Bytes, LinkError> {
        poll_fn(|cx| self.poll_some(cx, limit, 1)).await.map(|frames| frames.0)
    }

    /// Ready once all of `outbox` is with the operating system.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>, outbox: &mut Outbox) -> Poll<Result<(), LinkError>> {
        while !outbox.is_empty() {
            self.unflushed = true;
            // A plain `send` is cheaper than `writev`, and one slice is the usual case.
            let written = if outbox.chunk().len() == outbox.remaining() {
                Pin::new(&mut self.stream).poll_write(cx, outbox.chunk()).map_ok(|count| {
                    outbox.advance(count);
                    count
                })
            } else {
                pin!(self.stream.write_buf(outbox)).poll(cx)
            };
            if ready!(self.writing.note(written))? == 0 {
                return Poll::Ready(Err(LinkError::Closed));
            }
        }
        if self.unflushed {
            ready!(self.writing.note(Pin::new(&mut self.stream).poll_flush(cx)))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    pub async fn flush(&mut self, outbox: &mut Outbox) -> Result<(), LinkError> {
        poll_fn(|cx| self.poll_flush(cx, outbox)).await
    }

    pub async fn send(&mut self, frame: impl Into<Bytes>) -> Result<(), LinkError> {
        let mut outbox = Outbox::default();
        outbox.push(frame);
        self.flush(&mut outbox).await
    }

    /// Sends what is left, then ends the stream, and reads on until the peer does so too.
    ///
    /// Closing with unread input resets the connection, which can destroy replies on their way.
    pub async fn finish(mut self, outbox: &mut Outbox) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let finish = async {
            self.flush(outbox).await.ok()?;
            poll_fn(|cx| Pin::new(&mut self.stream).poll_shutdown(cx)).await.ok()?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await.ok()
        };
        let _ = tokio::time::timeout(PATIENCE, finish).await;
    }

    /// To be called about once a second. Frees an idle buffer, and tells how long the peer has been silent.
    ///
    /// The start of a stalled frame moves to `holding`, so that others need not wait for the rest.
    /// A stranger gets none.
    pub fn tick(
        &mut self,
        now: Instant,
        stall_timeout: Duration,
        holding: Option<&Budget>,
    ) -> Result<Duration, LinkError> {
        let silent = self.reading.stood_still(now);
        if let Some(holding) = holding
            && !silent.is_zero()
            && self.keeps_others_waiting()
        {
            self.try_setting_aside(holding);
        }
        let trickles = self.reading.waiting
            && (self.set_aside || self.keeps_others_waiting())
            && now - self.leased_at > stall_timeout;
        if !self.buffer.is_empty() && (trickles || silent > self.patience(stall_timeout)) {
            return Err(LinkError::StalledSending);
        }
        if self.writing.stood_still(now) > stall_timeout {
            return Err(LinkError::StalledReading);
        }
        if !silent.is_zero() && self.buffer.is_empty() && self.allocated > IDLE_WINDOW {
            self.window = IDLE_WINDOW;
            self.reallocate(IDLE_WINDOW, Lease::default());
        }
        Ok(silent)
    }

    /// How long a peer may hold up this link's buffer, by not filling it or not taking its frames.
    pub fn patience(&self, stall_timeout: Duration) -> Duration {
        if self.keeps_others_waiting() {
            stall_timeout.min(CONTENDED_STALL + self.waited)
        } else {
            stall_timeout
        }
    }

    fn keeps_others_waiting(&self) -> bool {
        !self.set_aside && self.lease.bytes() > MAX_WINDOW && self.budget.try_take(MAX_WINDOW).is_none()
    }

    fn try_setting_aside(&mut self, holding: &Budget) {
        let size = self.buffer.len() + FREE_WINDOW;
        // The frame must outgrow this buffer, which ends its being set aside.
        let fits = Some(size) < frame_size(&self.buffer) && holding.used() + size <= holding.total() / 2;
        if let Some(lease) = fits.then(|| holding.try_take(size)).flatten() {
            let leased_at = self.leased_at;
            self.reallocate(size, lease);
            (self.window, self.leased_at, self.set_aside) = (FREE_WINDOW, leased_at, true);
        }
    }

    fn poll_some(
        &mut self,
        cx: &mut Context<'_>,
        limit: usize,
        most: usize,
    ) -> Poll<Result<Frames, LinkError>> {
        self.reading.waiting = false;
        loop {
            let (mut whole, mut count, mut next) = (0, 0, 0);
            while let Some(size) = frame_size(&self.buffer[whole..]) {
                next = size;
                if size - PREFIX > limit || size > self.buffer.len() - whole || count == most {
                    break;
                }
                (whole, count) = (whole + size, count + 1);
            }
            if whole > 0 {
                return Poll::Ready(Ok(Frames(self.buffer.split_to(whole).freeze())));
            }
            if next > limit + PREFIX {
                return Poll::Ready(Err(LinkError::too_large(next - PREFIX, limit)));
            }
            ready!(self.poll_room(cx, next));
            let read = pin!(self.stream.read_buf(&mut self.buffer)).poll(cx);
            if ready!(self.reading.note(read))? == 0 {
                return Poll::Ready(Err(LinkError::Closed));
            }
            if self.buffer.len() == self.buffer.capacity() {
                self.window = (self.window * 4).min(MAX_WINDOW);
            }
        }
    }

    /// Makes room to read into, where the buffer holds the start of a frame of `frame` bytes.
    fn poll_room(&mut self, cx: &mut Context<'_>, frame: usize) -> Poll<()> {
        // A length prefix alone earns no lease: the peer must fill the free window first.
        let free = if self.set_aside { self.allocated } else { FREE_WINDOW };
        let needed = if self.buffer.len() < free { frame.min(free) } else { frame };
        let oversized = self.allocated > MAX_WINDOW && frame <= MAX_WINDOW;
        if self.allocated < needed.max(self.window) || oversized {
            return self.poll_resize(cx, needed);
        }
        let spare = self.allocated - self.buffer.len();
        if self.buffer.capacity() < self.allocated && !self.buffer.try_reclaim(spare) {
            let lease = std::mem::take(&mut self.lease);
            self.reallocate(self.allocated, lease);
        }
        Poll::Ready(())
    }

    fn poll_resize(&mut self, cx: &mut Context<'_>, needed: usize) -> Poll<()> {
        let size = needed.max(self.window);
        // Waiting for a lease while holding one of the same budget could deadlock.
        if !self.set_aside {
            self.lease = Lease::default();
        }
        if size <= FREE_WINDOW {
            self.reallocate(size, Lease::default());
        } else if let Some(lease) = self.spare_lease(size) {
            self.reallocate(size, lease);
        } else if needed <= FREE_WINDOW {
            self.window = FREE_WINDOW;
            self.reallocate(FREE_WINDOW, Lease::default());
        } else {
            let awaited = self.awaited_lease.get_or_insert_with(|| {
                let (lease, since) = (self.budget.take(needed), Instant::now());
                Box::pin(async move { (lease.await, since.elapsed()) })
            });
            let (lease, waited) = ready!(awaited.as_mut().poll(cx));
            self.awaited_lease = None;
            self.window = self.window.min(needed);
            self.reallocate(needed, lease);
            self.waited = waited;
        }
        Poll::Ready(())
    }

    fn spare_lease(&self, size: usize) -> Option<Lease> {
        if self.awaited_lease.is_some() { None } else { self.budget.try_take_spare(size) }
    }

    fn reallocate(&mut self, size: usize, lease: Lease) {
        if size > MAX_WINDOW {
            self.leased_at = Instant::now();
        }
        let mut buffer = BytesMut::with_capacity(size);
        buffer.extend_from_slice(&self.buffer);
        (self.buffer, self.allocated, self.lease) = (buffer, size, lease);
        (self.waited, self.set_aside) = (Duration::ZERO, false);
    }
}

#[cfg(test)]
mod tests;
