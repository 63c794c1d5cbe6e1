//! The sockets and the clock around a session: one task for each client.

mod handshake;
mod jobs;

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, ensure};
use bytes::Buf;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use self::handshake::Established;
use self::jobs::Jobs;
use super::codec::FRAME_PADDING;
use super::session::{Millis, Session};
use super::{Cluster, Compatibility};
use crate::net::{self, Accepted, Link, LinkError, Listener, Pool};
use crate::telemetry::Protocol;
use crate::wire::{Frame, Outbox};

const TICK: Duration = Duration::from_secs(1);
/// Replies of the proxy's own that a client may leave unread before it is no longer read itself.
const MAX_UNREAD_BYTES: usize = 1 << 20;
/// Clients are moved off over this long, so that the other replicas do not meet them all at once.
const DRAIN_SPREAD: Duration = Duration::from_secs(2);

/// Binds, and serves in the background until the drain.
pub fn start(
    cluster: &Arc<Cluster>,
    compatibility: Option<Arc<dyn Compatibility>>,
) -> anyhow::Result<SocketAddr> {
    let socket = net::bind(cluster.settings.listen)?;
    let address = socket.local_addr()?;
    let options = cluster.settings.listener.clone();
    let listener =
        Listener { socket, protocol: Protocol::Pulsar, options, services: cluster.services.clone() };
    let cluster = cluster.clone();
    tokio::spawn(listener.serve(move |client| serve(client, cluster.clone(), compatibility.clone())));
    Ok(address)
}

async fn serve(
    client: Accepted,
    cluster: Arc<Cluster>,
    compatibility: Option<Arc<dyn Compatibility>>,
) -> anyhow::Result<()> {
    // Boxed, so that a long-lived task does not keep the room that its handshake needed.
    let outcome = match Box::pin(handshake::run(client, &cluster, compatibility.is_some())).await {
        Ok(Some(established)) => Connection::new(established, cluster, compatibility)?.run().await,
        other => other.map(drop),
    };
    outcome
        .or_else(|error| if let Some(LinkError::Closed) = error.downcast_ref() { Ok(()) } else { Err(error) })
}

fn millis(time: SystemTime) -> Millis {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}

/// True if some of the outbox was written, which may let the other side be read again.
fn flush(link: &mut Link, outbox: &mut Outbox, cx: &mut Context<'_>) -> Result<bool, LinkError> {
    let before = outbox.remaining();
    let _ = link.poll_flush(cx, outbox)?;
    Ok(outbox.remaining() < before)
}

/// A short-lived producer can be gone before its schema has come.
async fn finish_audits(mut session: Session, mut jobs: Jobs, pool: &Pool) {
    session.outlive_client();
    (session.io.to_client, session.io.to_broker) = Default::default();
    loop {
        session.io.jobs.drain(..).for_each(|job| jobs.start(job));
        if session.wants_pool() {
            pool.run(|| session.run_on_pool()).await;
        } else if session.is_auditing()
            && let Some(done) = jobs.next().await
        {
            session.done(done);
        } else {
            return;
        }
    }
}

struct Connection {
    client: Link,
    broker: Link,
    session: Session,
    jobs: Jobs,
    cluster: Arc<Cluster>,
    ticks: Interval,
    drain_at: Option<Instant>,
}

enum Pause {
    ForPool,
    Drained,
}

impl Connection {
    fn new(
        established: Established,
        cluster: Arc<Cluster>,
        compatibility: Option<Arc<dyn Compatibility>>,
    ) -> anyhow::Result<Box<Self>> {
        let Established { client, broker, peer, identity, first_frame } = established;
        let mut session =
            Session::new(peer, cluster.services.clone(), cluster.brokers.clone(), millis(SystemTime::now()));
        first_frame.iter().try_for_each(|frame| session.client_frame(&Frame::whole(frame)))?;
        let mut ticks = interval_at(Instant::now() + TICK, TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let jobs = Jobs::new(cluster.clone(), identity, compatibility);
        Ok(Box::new(Self { client, broker, session, jobs, cluster, ticks, drain_at: None }))
    }

    async fn run(mut self: Box<Self>) -> anyhow::Result<()> {
        let services = self.cluster.services.clone();
        let outcome = loop {
            match poll_fn(|cx| self.poll(cx)).await {
                Ok(Pause::ForPool) => services.pool.run(|| self.timed(Session::run_on_pool)).await,
                other => break other.map(drop),
            }
        };
        let Self { client, broker, mut session, jobs, .. } = *self;
        let io = &mut session.io;
        Box::pin(async { tokio::join!(client.finish(&mut io.to_client), broker.finish(&mut io.to_broker)) })
            .await;
        Box::pin(finish_audits(session, jobs, &services.pool)).await;
        outcome
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<anyhow::Result<Pause>> {
        loop {
            let mut moved = self.read_client(cx)?;
            let broker_flushed =
                flush(&mut self.broker, &mut self.session.io.to_broker, cx).context("the broker")?;
            if self.session.wants_pool() && self.session.io.to_broker.is_empty() {
                return Poll::Ready(Ok(Pause::ForPool));
            }
            moved |= self.read_broker(cx)? | self.run_jobs(cx) | self.tick(cx)?;
            let client_flushed =
                flush(&mut self.client, &mut self.session.io.to_client, cx).context("the client")?;
            if self.session.is_drained() {
                return Poll::Ready(Ok(Pause::Drained));
            }
            if !(moved || broker_flushed || client_flushed) {
                return Poll::Pending;
            }
        }
    }

    fn read_client(&mut self, cx: &mut Context<'_>) -> anyhow::Result<bool> {
        let io = &self.session.io;
        let has_room = io.to_broker.is_empty() && io.to_client.remaining() < MAX_UNREAD_BYTES;
        if !has_room || !self.session.wants_client_frames() || self.session.wants_pool() {
            return Ok(false);
        }
        let Poll::Ready(frames) = self.client.poll_frames(cx, io.peer.frame_limit) else { return Ok(false) };
        let frames = frames.context("the client")?;
        self.timed(|session| frames.iter().try_for_each(|frame| session.client_frame(&frame)))
            .context("the client")?;
        Ok(true)
    }

    fn read_broker(&mut self, cx: &mut Context<'_>) -> anyhow::Result<bool> {
        if !self.session.io.to_client.is_empty() {
            return Ok(false);
        }
        let limit = self.cluster.services.limits.frame_size + FRAME_PADDING;
        let Poll::Ready(frames) = self.broker.poll_frames(cx, limit) else { return Ok(false) };
        let frames = frames.context("the broker")?;
        self.session.io.now = millis(SystemTime::now());
        frames.iter().try_for_each(|frame| self.session.broker_frame(&frame)).context("the broker")?;
        Ok(true)
    }

    fn run_jobs(&mut self, cx: &mut Context<'_>) -> bool {
        self.session.io.jobs.drain(..).for_each(|job| self.jobs.start(job));
        let Some(done) = self.jobs.next_done(cx) else { return false };
        self.timed(|session| session.done(done));
        true
    }

    fn tick(&mut self, cx: &mut Context<'_>) -> anyhow::Result<bool> {
        if self.ticks.poll_tick(cx).is_pending() {
            return Ok(false);
        }
        let (now, services) = (Instant::now(), &self.cluster.services);
        let silent = self
            .client
            .tick(now, self.broker.patience(services.limits.stall_timeout), Some(&services.holding))
            .context("the client")?;
        self.broker
            .tick(now, services.limits.stall_timeout, Some(&services.holding))
            .context("the broker")?;
        ensure!(silent <= services.limits.idle_timeout, "the client is silent past limits.idle_timeout");
        if services.draining.is_cancelled() {
            let spread = DRAIN_SPREAD.min(services.limits.drain_timeout / 4);
            if *self.drain_at.get_or_insert_with(|| now + spread.mul_f64(fastrand::f64()) - TICK) <= now {
                self.session.drain();
            }
        }
        self.jobs.close_unused_connections();
        self.timed(Session::tick);
        Ok(true)
    }

    /// Tells the session the time, and records how long it took if it checked a payload.
    fn timed<T>(&mut self, work: impl FnOnce(&mut Session) -> T) -> T {
        let start = SystemTime::now();
        self.session.io.now = millis(start);
        let outcome = work(&mut self.session);
        if std::mem::take(&mut self.session.io.judged_bytes) > 0 {
            let series = self.cluster.services.telemetry.series.of(Protocol::Pulsar);
            series.validation_seconds.record(start.elapsed().unwrap_or_default());
        }
        outcome
    }
}
