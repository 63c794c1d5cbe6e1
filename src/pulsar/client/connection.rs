//! One connection of our own, shared by requests, producers and consumers.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Interval, timeout};

use super::Error;
use crate::net::Link;
use crate::pulsar::codec::numbers::*;
use crate::pulsar::codec::{Body, Command, FRAME_PADDING, SendHeader, frame};
use crate::wire::proto::Writer;
use crate::wire::{Frame, Outbox};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A broker that leaves a ping unanswered for this long is taken for gone, so that another is tried.
const SILENCE: Duration = Duration::from_secs(5);
const QUEUED_ORDERS: usize = 16;
const QUEUED_BYTES: usize = 256 * 1024;

/// A successful reply.
#[derive(Debug, Clone)]
pub struct Reply(Bytes);

impl Reply {
    pub(super) fn new(frame: Bytes) -> Result<Self, Error> {
        let command = Command::parse(&frame)?;
        let body = command.body()?;
        let (code, message) = match command.kind {
            kind::ERROR => (error::CODE, error::MESSAGE),
            kind::SEND_ERROR => (send_error::CODE, send_error::MESSAGE),
            kind::PARTITIONS_RESPONSE if body.flag(partitions_response::RESPONSE) => {
                (partitions_response::CODE, partitions_response::MESSAGE)
            }
            kind::GET_SCHEMA_RESPONSE => (get_schema_response::CODE, get_schema_response::MESSAGE),
            kind::END_TXN_RESPONSE => (end_txn_response::CODE, end_txn_response::MESSAGE),
            _ => return Ok(Self(frame)),
        };
        match body.number(code) {
            Some(code) => Err(Error::Refused { code: code as u32, message: body.text(message) }),
            None => Ok(Self(frame)),
        }
    }

    pub fn body(&self) -> Body<'_> {
        Command::parse(&self.0).and_then(|command| command.body()).unwrap_or_default()
    }
}

type Waiter = oneshot::Sender<Bytes>;

enum Order {
    Tell(Bytes),
    Request(u64, Bytes, Waiter),
    Send(u64, u64, Bytes, Waiter),
    OpenProducer(u64),
    CloseProducer(u64, Bytes),
    Listen(u64, mpsc::UnboundedSender<Bytes>),
}

/// It closes when it is dropped.
pub struct Connection {
    orders: mpsc::Sender<Order>,
    next_id: AtomicU64,
    pub max_message_size: usize,
}

impl Connection {
    pub(super) fn start(link: Link, max_message_size: usize) -> Arc<Self> {
        let (orders, inbox) = mpsc::channel(QUEUED_ORDERS);
        let mut task = Task {
            link,
            inbox,
            outbox: Outbox::default(),
            ticks: tokio::time::interval(Duration::from_secs(1)),
            frame_limit: 2 * max_message_size + FRAME_PADDING,
            requests: HashMap::new(),
            producers: HashMap::new(),
            consumers: HashMap::new(),
            pinged: None,
        };
        tokio::spawn(poll_fn(move |cx| match task.poll(cx) {
            Ok(()) => Poll::Pending,
            Err(error) => {
                tracing::debug!(%error, "a connection of the proxy's own has ended");
                Poll::Ready(())
            }
        }));
        Arc::new(Self { orders, next_id: AtomicU64::new(0), max_message_size })
    }

    pub fn is_open(&self) -> bool {
        !self.orders.is_closed()
    }

    /// An id for a request, a producer or a consumer.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// Sends a command, with a new request id in its field `id_field`, and waits for the reply.
    pub async fn request(&self, kind: u32, id_field: u32, body: Writer) -> Result<Reply, Error> {
        let (id, (waiter, reply)) = (self.new_id(), oneshot::channel());
        self.order(Order::Request(id, frame(kind, body.varint(id_field, id)), waiter)).await?;
        Reply::new(timeout(REQUEST_TIMEOUT, reply).await?.map_err(closed)?)
    }

    /// Sends a command that has no reply.
    pub async fn tell(&self, kind: u32, body: Writer) -> Result<(), Error> {
        self.order(Order::Tell(frame(kind, body))).await
    }

    /// A consumer's `Message` frames, until the broker closes it. The permits that it gives bound them.
    pub async fn listen(&self, consumer_id: u64) -> Result<mpsc::UnboundedReceiver<Bytes>, Error> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.order(Order::Listen(consumer_id, sender)).await.map(|()| receiver)
    }

    pub(super) async fn open_producer(&self, id: u64) -> Result<(), Error> {
        self.order(Order::OpenProducer(id)).await
    }

    /// Queues a send, and gives the wait for its receipt.
    pub(super) async fn send(
        &self,
        producer_id: u64,
        sequence_id: u64,
        frame: Bytes,
    ) -> Result<impl Future<Output = Result<Reply, Error>> + use<>, Error> {
        let (waiter, reply) = oneshot::channel();
        self.order(Order::Send(producer_id, sequence_id, frame, waiter)).await?;
        Ok(async { Reply::new(reply.await.map_err(closed)?) })
    }

    /// Closes a producer without waiting, as a `drop` must.
    pub(super) fn close_producer(&self, id: u64) {
        let body = Writer::new().varint(close::ID, id).varint(close::REQUEST_ID, self.new_id());
        // If the queue is full, the producer ends with its connection.
        let _ = self.orders.try_send(Order::CloseProducer(id, frame(kind::CLOSE_PRODUCER, body)));
    }

    async fn order(&self, order: Order) -> Result<(), Error> {
        self.orders.send(order).await.map_err(closed)
    }
}

fn closed<E>(_: E) -> Error {
    Error::Transport("the broker has closed the connection or the topic".into())
}

struct Task {
    link: Link,
    inbox: mpsc::Receiver<Order>,
    outbox: Outbox,
    ticks: Interval,
    frame_limit: usize,
    requests: HashMap<u64, Waiter>,
    /// Each open producer's unanswered sends.
    producers: HashMap<u64, VecDeque<(u64, Waiter)>>,
    consumers: HashMap<u64, mpsc::UnboundedSender<Bytes>>,
    pinged: Option<tokio::time::Instant>,
}

impl Task {
    /// Does all that can be done now. An error ends the connection.
    fn poll(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        while let Poll::Ready(frames) = self.link.poll_frames(cx, self.frame_limit) {
            self.pinged = None;
            frames?.iter().try_for_each(|frame| self.deliver(&frame))?;
        }
        while self.ticks.poll_tick(cx).is_ready() {
            self.tick()?;
        }
        loop {
            while self.outbox.remaining() < QUEUED_BYTES {
                let Poll::Ready(order) = self.inbox.poll_recv(cx) else {
                    let _ = self.link.poll_flush(cx, &mut self.outbox)?;
                    return Ok(());
                };
                self.carry_out(order.ok_or_else(|| Error::Transport("it is no longer needed".into()))?);
            }
            if self.link.poll_flush(cx, &mut self.outbox)?.is_pending() {
                return Ok(());
            }
        }
    }

    fn tick(&mut self) -> Result<(), Error> {
        let now = tokio::time::Instant::now();
        self.link.tick(now, REQUEST_TIMEOUT, None)?;
        let waiting = !self.requests.is_empty() || self.producers.values().any(|sends| !sends.is_empty());
        self.requests.retain(|_, waiter| !waiter.is_closed());
        match self.pinged {
            Some(since) if now - since > SILENCE => {
                return Err(Error::Transport("the broker is silent".into()));
            }
            None if waiting => {
                self.outbox.push(frame(kind::PING, Writer::new()));
                self.pinged = Some(now);
            }
            _ => {}
        }
        Ok(())
    }

    fn carry_out(&mut self, order: Order) {
        match order {
            Order::Tell(frame) => self.outbox.push(frame),
            Order::Request(id, frame, waiter) => {
                self.requests.insert(id, waiter);
                self.outbox.push(frame);
            }
            Order::Send(producer_id, sequence_id, frame, waiter) => {
                if let Some(sends) = self.producers.get_mut(&producer_id) {
                    sends.push_back((sequence_id, waiter));
                    self.outbox.push(frame);
                }
            }
            Order::OpenProducer(id) => drop(self.producers.insert(id, VecDeque::new())),
            Order::CloseProducer(id, frame) => {
                self.producers.remove(&id);
                self.outbox.push(frame);
            }
            Order::Listen(id, sender) => drop(self.consumers.insert(id, sender)),
        }
    }

    fn deliver(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        let command = Command::parse(frame)?;
        let body = command.body()?;
        let waiter = match command.kind {
            kind::SEND_RECEIPT | kind::SEND_ERROR => {
                let (producer_id, sequence_id) = SendHeader::answered_by(&command)?;
                let sends = self.producers.get_mut(&producer_id);
                sends
                    .and_then(|sends| sends.remove(sends.iter().position(|send| send.0 == sequence_id)?))
                    .map(|send| send.1)
            }
            kind::LOOKUP_RESPONSE => self.requests.remove(&body.id(lookup_response::REQUEST_ID)?),
            kind::PARTITIONS_RESPONSE | kind::LAST_MESSAGE_ID_RESPONSE => {
                self.requests.remove(&body.id(partitions_response::REQUEST_ID)?)
            }
            kind::SUCCESS
            | kind::ERROR
            | kind::PRODUCER_SUCCESS
            | kind::GET_SCHEMA_RESPONSE
            | kind::END_TXN_RESPONSE => self.requests.remove(&body.id(success::REQUEST_ID)?),
            other => return self.take_unasked(other, body, frame),
        };
        // The caller may have stopped waiting.
        let _ = waiter.map(|waiter| waiter.send(frame.keep()));
        Ok(())
    }

    fn take_unasked(&mut self, kind: u32, body: Body<'_>, whole: &Frame<'_>) -> Result<(), Error> {
        match kind {
            kind::PING => self.outbox.push(frame(kind::PONG, Writer::new())),
            kind::MESSAGE => {
                drop(self.consumers.get(&body.id(message::CONSUMER_ID)?).map(|to| to.send(whole.keep())))
            }
            kind::CLOSE_PRODUCER => drop(self.producers.remove(&body.id(close::ID)?)),
            kind::CLOSE_CONSUMER => drop(self.consumers.remove(&body.id(close::ID)?)),
            // The next connection presents the credentials as they are by then.
            kind::AUTH_CHALLENGE => return Err(Error::Transport("the credentials have expired".into())),
            _ => {}
        }
        Ok(())
    }
}
