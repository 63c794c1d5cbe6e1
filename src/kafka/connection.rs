//! The task that owns a client's socket and its broker's.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use futures_util::future::{join, join_all};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};

use super::Cluster;
use super::session::{Session, Step};
use crate::net::{Accepted, Frames, Link, LinkError};
use crate::telemetry::Protocol;
use crate::wire::{Frame, Outbox};

const TICK: Duration = Duration::from_secs(1);
const TICKS_TO_FORGET_A_TOPIC: u64 = 300;
/// A response is as large as its client asks, whatever `limits.frame_size` says.
const MAX_RESPONSE: usize = i32::MAX as usize;

/// Why a connection ends. An error is a fault, which the log gets.
enum End {
    /// No more requests are taken, but the replies that are due still reach the client.
    Gently(anyhow::Result<()>),
    AtOnce(anyhow::Result<()>),
}

struct Connection {
    cluster: Arc<Cluster>,
    session: Session,
    client: Link,
    broker: Link,
    client_gone: bool,
    ticker: Interval,
    ticks: u64,
    /// The proxy is draining, or the client has been idle too long.
    leaving: bool,
}

/// `node` is the broker whose port the client came to; `None` for the bootstrap port.
pub(super) async fn serve(cluster: Arc<Cluster>, node: Option<i32>, client: Accepted) -> anyhow::Result<()> {
    let (services, schemas) = (cluster.services.clone(), cluster.schemas.clone());
    let mut link = Link::new(client.stream, services.strangers.clone());
    // A load balancer's health check should not reach the broker.
    let first = timeout(services.limits.handshake_timeout, link.frames(services.limits.frame_size));
    let Some(first) = services.draining.run_until_cancelled(first).await else { return Ok(()) };
    let first = match first.context("no request within limits.handshake_timeout")? {
        Err(LinkError::Closed) => return Ok(()),
        frames => frames?,
    };
    let broker = Link::new(Box::pin(cluster.dial(node)).await?, services.transit.clone());
    let mut ticker = interval_at(Instant::now() + TICK, TICK);
    ticker.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let naming = schemas.naming.clone();
    let session =
        Session::new(services, naming, client.address, Box::new(move |asked| schemas.recall(asked)));
    let connection = Connection {
        cluster,
        session,
        client: link,
        broker,
        client_gone: false,
        ticker,
        ticks: 0,
        leaving: false,
    };
    connection.run(first).await
}

impl Connection {
    async fn run(mut self, first: Frames) -> anyhow::Result<()> {
        let outcome = match self.converse(first).await {
            End::AtOnce(outcome) => outcome,
            End::Gently(outcome) => {
                let _ =
                    timeout(self.cluster.services.limits.stall_timeout, self.until(Self::is_settled)).await;
                outcome
            }
        };
        let Session { to_client, to_broker, .. } = &mut self.session;
        Box::pin(join(self.client.finish(to_client), self.broker.finish(to_broker))).await;
        outcome
    }

    async fn converse(&mut self, mut frames: Frames) -> End {
        loop {
            self.session.begin_read();
            for frame in frames.iter() {
                if let Err(end) = self.request(&frame).await {
                    return end;
                }
            }
            drop(frames);
            frames = match poll_fn(|cx| self.poll_requests(cx)).await {
                Ok(frames) => frames,
                Err(end) => return end,
            };
        }
    }

    async fn request(&mut self, frame: &Frame<'_>) -> Result<(), End> {
        match offer(&self.cluster, &mut self.session, frame, false)? {
            Step::Forwarded => Ok(()),
            step => Box::pin(self.wait_with(frame, step)).await,
        }
    }

    /// Nothing behind a request goes on while it waits: the broker would store those batches ahead of it.
    async fn wait_with(&mut self, frame: &Frame<'_>, mut step: Step) -> Result<(), End> {
        let cluster = self.cluster.clone();
        let (mut pooled, mut deadline) = (false, None);
        loop {
            match step {
                Step::Forwarded => return Ok(()),
                Step::Heavy => pooled = true,
                Step::Probing => self.until(|this| !this.session.is_probing()).await?,
                Step::Ask(questions) => {
                    let deadline =
                        *deadline.get_or_insert(Instant::now() + cluster.services.limits.registry_timeout);
                    let lessons = self.meanwhile(cluster.schemas.answer(questions, deadline)).await?;
                    let lessons =
                        lessons.context("no schema within limits.registry_timeout").map_err(refusing)?;
                    lessons.into_iter().for_each(|lesson| self.session.learn(lesson));
                }
                Step::Divert(plan) => {
                    let writes = join_all(plan.copies().map(|copies| cluster.quarantine(copies)));
                    let stored = self.meanwhile(writes).await?;
                    return self.session.carry_out(frame, plan, &stored).map_err(refusing);
                }
            }
            let mut again = || offer(&cluster, &mut self.session, frame, pooled);
            step = if pooled { cluster.services.pool.run(again).await } else { again() }?;
        }
    }

    fn is_settled(&self) -> bool {
        let session = &self.session;
        let waits = if self.client_gone { session.awaits_reports() } else { session.awaits_replies() };
        !waits && session.to_broker.is_empty() && session.to_client.is_empty()
    }

    async fn until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), End> {
        poll_fn(|cx| {
            self.relay(cx)?;
            if done(self) { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }

    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Result<T, End> {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.relay(cx)?;
            work.as_mut().poll(cx).map(Ok)
        })
        .await
    }

    fn poll_requests(&mut self, cx: &mut Context<'_>) -> Poll<Result<Frames, End>> {
        self.relay(cx)?;
        if self.leaving {
            return Poll::Ready(Err(End::Gently(Ok(()))));
        }
        if self.ticks >= TICKS_TO_FORGET_A_TOPIC {
            self.ticks = 0;
            self.session.forget_idle_topics();
        }
        if !self.session.has_room() {
            return Poll::Pending;
        }
        self.client.poll_frames(cx, self.cluster.services.limits.frame_size).map_err(|error| {
            self.client_gone |= matches!(error, LinkError::Closed);
            End::Gently(fault("client", error))
        })
    }

    /// Moves all that can be moved without reading from the client.
    fn relay(&mut self, cx: &mut Context<'_>) -> Result<(), End> {
        let lost_broker = |error| End::AtOnce(fault("broker", error));
        while let Poll::Ready(now) = self.ticker.poll_tick(cx) {
            self.tick(now)?;
        }
        let _ = self.broker.poll_flush(cx, &mut self.session.to_broker).map_err(lost_broker)?;
        while self.poll_deliver(cx).is_ready() {
            let Poll::Ready(replies) = self.broker.poll_frames(cx, MAX_RESPONSE) else { break };
            let replies = replies.map_err(lost_broker)?;
            let was_stranger = !self.session.is_authenticated();
            let outcome = replies.iter().try_for_each(|reply| self.session.reply(&reply, &self.cluster));
            if was_stranger && self.session.is_authenticated() {
                self.client.draw_on(self.cluster.services.transit.clone());
            }
            for job in self.session.jobs.drain(..) {
                let cluster = self.cluster.clone();
                self.cluster.services.tasks.spawn(async move { cluster.work(job).await });
            }
            outcome.map_err(|error| End::AtOnce(Err(error)))?;
        }
        Ok(())
    }

    fn poll_deliver(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if !self.client_gone {
            self.client_gone =
                std::task::ready!(self.client.poll_flush(cx, &mut self.session.to_client)).is_err();
        }
        if self.client_gone {
            self.session.to_client = Outbox::default();
        }
        Poll::Ready(())
    }

    fn tick(&mut self, now: Instant) -> Result<(), End> {
        let services = &self.cluster.services;
        let stall_timeout = services.limits.stall_timeout;
        let holding = self.session.is_authenticated().then_some(&services.holding);
        let of_client = self.client.tick(now, self.broker.patience(stall_timeout), holding);
        let of_client = of_client.map_err(|error| End::AtOnce(fault("client", error)))?;
        let of_broker = self
            .broker
            .tick(now, stall_timeout, holding)
            .map_err(|error| End::AtOnce(fault("broker", error)))?;
        // Each connection notices the drain at its own tick, which spreads the closes out.
        self.leaving = services.draining.is_cancelled() || of_client > services.limits.idle_timeout;
        self.ticks += 1;
        if of_broker > stall_timeout && self.session.is_probing() {
            return Err(End::AtOnce(Err(anyhow!("the broker does not answer"))));
        }
        Ok(())
    }
}

fn offer(cluster: &Cluster, session: &mut Session, frame: &Frame<'_>, pooled: bool) -> Result<Step, End> {
    let is_produce = matches!(frame.bytes(), [_, _, _, _, 0, 0, ..]);
    let began = is_produce.then(Instant::now);
    let step = session.request(frame, pooled).map_err(refusing)?;
    if let (Some(began), Step::Forwarded | Step::Divert(_)) = (began, &step) {
        cluster.services.telemetry.series.of(Protocol::Kafka).validation_seconds.record(began.elapsed());
    }
    Ok(step)
}

fn refusing(error: anyhow::Error) -> End {
    End::Gently(Err(error))
}

fn fault(peer: &str, error: LinkError) -> anyhow::Result<()> {
    match error {
        LinkError::Closed => Ok(()),
        error => Err(error).with_context(|| format!("on the {peer}'s side")),
    }
}
