//! The loop of one sending connection, for either protocol.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::Context;
use hdrhistogram::Histogram;

use super::Progress;
use super::pace::Turns;
use super::pool::Shape;

/// A connection with one or more lanes: producers or partitions, each answered in order.
pub trait Wire: Send + 'static {
    fn lanes(&self) -> usize;

    /// Queues the pool's send of that number.
    fn send(&mut self, lane: usize, number: u64) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Writes what is queued, and adds to `answers` once there are any. Safe to cancel.
    fn exchange(&mut self, answers: &mut Vec<Answer>) -> impl Future<Output = anyhow::Result<()>> + Send;
}

pub struct Answer {
    pub lane: usize,
    /// As invalid. Any other failure ends the run.
    pub refused: bool,
}

/// Counts sends, not messages.
pub struct Tally {
    pub answered: u64,
    pub spoiled: u64,
    pub refused: u64,
    pub wrongly_accepted: u64,
    pub wrongly_refused: u64,
    /// Nanoseconds from when a send was due until its answer.
    pub latency: Histogram<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        let latency = Histogram::new(3).expect("three digits are within the library's range");
        Self { answered: 0, spoiled: 0, refused: 0, wrongly_accepted: 0, wrongly_refused: 0, latency }
    }
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.answered += other.answered;
        self.spoiled += other.spoiled;
        self.refused += other.refused;
        self.wrongly_accepted += other.wrongly_accepted;
        self.wrongly_refused += other.wrongly_refused;
        self.latency += &other.latency;
    }

    fn count(&mut self, shape: &Shape, send: u64, refused: bool) {
        let spoiled = shape.is_spoiled(send);
        let must_refuse = spoiled && shape.expect_refusals;
        self.answered += 1;
        self.spoiled += u64::from(spoiled);
        self.refused += u64::from(refused);
        self.wrongly_accepted += u64::from(must_refuse && !refused);
        self.wrongly_refused += u64::from(!must_refuse && refused);
    }
}

pub async fn drive(
    mut wire: impl Wire,
    mut turns: Turns,
    shape: Shape,
    progress: Arc<Progress>,
) -> anyhow::Result<Tally> {
    let mut unanswered = vec![VecDeque::new(); wire.lanes()];
    let (mut tally, mut answers, mut sent) = (Tally::default(), Vec::<Answer>::new(), 0);
    loop {
        let (now, refused_before) = (Instant::now(), tally.refused);
        progress.answered.fetch_add((answers.len() * shape.batch) as u64, Relaxed);
        for Answer { lane, refused } in answers.drain(..) {
            let (send, due) = unanswered[lane].pop_front().context("a send was answered twice")?;
            tally.count(&shape, send, refused);
            tally.latency.record(now.duration_since(due).as_nanos() as u64)?;
        }
        progress.refused.fetch_add((tally.refused - refused_before) * shape.batch as u64, Relaxed);
        if !turns.are_over(now) {
            while sent - tally.answered < shape.in_flight as u64
                && let Some(turn) = turns.take(now)
            {
                let lane = sent as usize % unanswered.len();
                wire.send(lane, turn.0).await?;
                unanswered[lane].push_back(turn);
                sent += 1;
            }
        } else if sent == tally.answered {
            return Ok(tally);
        }
        tokio::select! {
            biased;
            exchanged = wire.exchange(&mut answers) => exchanged?,
            () = turns.alarm() => {}
        }
    }
}
