//! Each topic's counts over the last few minutes, so that a page opens with its charts drawn.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::net::Services;
use crate::telemetry::Counts;

pub const STEP: Duration = Duration::from_secs(2);
const STEPS_KEPT: u32 = 150;
/// A rate is the mean over this many steps: enough to show a message every few seconds as a steady one.
const STEPS_IN_A_RATE: u32 = 10;

/// Valid, invalid, collateral and unchecked messages.
pub type ByResult<T> = [T; 4];

pub fn by_result(counts: Counts) -> ByResult<u64> {
    [counts.valid, counts.invalid, counts.collateral, counts.unchecked]
}

#[derive(Default)]
pub struct History(Mutex<Samples>);

impl History {
    /// Takes a sample at each step, until the drain.
    pub fn start(services: &Services) -> Arc<Self> {
        let history = Arc::new(Self::default());
        let (sampled, telemetry) = (history.clone(), services.telemetry.clone());
        tokio::spawn(services.draining.clone().run_until_cancelled_owned(async move {
            let mut steps = tokio::time::interval_at(tokio::time::Instant::now() + STEP, STEP);
            loop {
                steps.tick().await;
                let topics = telemetry.topics();
                sampled.samples().record(topics.iter().map(|stats| (stats.name(), stats.counts())));
            }
        }));
        history
    }

    pub fn samples(&self) -> MutexGuard<'_, Samples> {
        self.0.lock().unwrap()
    }
}

#[derive(Default)]
pub struct Samples {
    steps: u32,
    all: Trace,
    topics: HashMap<String, Trace>,
}

#[derive(Default)]
struct Trace {
    totals: ByResult<u64>,
    /// Only the steps in which something was sent, so that an idle topic costs next to nothing.
    busy: VecDeque<(u32, ByResult<u32>)>,
}

impl Samples {
    fn record<'a>(&mut self, topics: impl Iterator<Item = (&'a str, Counts)>) {
        let mut earlier = std::mem::take(&mut self.topics);
        let mut all = ByResult::<u32>::default();
        for (name, counts) in topics {
            let (name, mut trace) =
                earlier.remove_entry(name).unwrap_or_else(|| (name.into(), Trace::default()));
            let before = std::mem::replace(&mut trace.totals, by_result(counts));
            let sent = std::array::from_fn(|n| trace.totals[n].saturating_sub(before[n]) as u32);
            all = std::array::from_fn(|n| all[n].saturating_add(sent[n]));
            trace.push(self.steps, sent);
            self.topics.insert(name, trace);
        }
        self.all.push(self.steps, all);
        self.steps += 1;
    }

    /// The messages of each step, the oldest first, for one topic or for all.
    pub fn series(&self, topic: Option<&str>) -> Vec<ByResult<u32>> {
        let first = self.steps.saturating_sub(STEPS_KEPT);
        let mut series = vec![ByResult::default(); (self.steps - first) as usize];
        self.since(first, topic).for_each(|&(step, sent)| series[(step - first) as usize] = sent);
        series
    }

    /// Messages a second, of late.
    pub fn rates(&self, topic: Option<&str>) -> ByResult<f64> {
        let first = self.steps.saturating_sub(STEPS_IN_A_RATE);
        let seconds = (STEP * (self.steps - first).max(1)).as_secs_f64();
        std::array::from_fn(|n| {
            self.since(first, topic).map(|(_, sent)| u64::from(sent[n])).sum::<u64>() as f64 / seconds
        })
    }

    fn since(&self, first: u32, topic: Option<&str>) -> impl Iterator<Item = &(u32, ByResult<u32>)> {
        let trace = topic.map_or(Some(&self.all), |name| self.topics.get(name));
        trace
            .into_iter()
            .flat_map(|trace| trace.busy.iter().rev())
            .take_while(move |(step, _)| *step >= first)
    }
}

impl Trace {
    fn push(&mut self, step: u32, sent: ByResult<u32>) {
        self.busy.pop_front_if(|(oldest, _)| step - *oldest >= STEPS_KEPT);
        if sent != [0; 4] {
            self.busy.push_back((step, sent));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(valid: u64, invalid: u64) -> Counts {
        Counts { valid, invalid, ..Counts::default() }
    }

    #[test]
    fn totals_become_steps_and_rates() {
        let mut samples = Samples::default();
        assert_eq!((samples.series(None), samples.rates(None)), (vec![], [0.0; 4]));
        samples.record([("a", counts(4, 0))].into_iter());
        samples.record([("a", counts(4, 0)), ("b", counts(1, 2))].into_iter());
        samples.record([("a", counts(9, 1)), ("b", counts(3, 2))].into_iter());
        assert_eq!(samples.series(Some("a")), [[4, 0, 0, 0], [0; 4], [5, 1, 0, 0]]);
        assert_eq!(samples.series(None), [[4, 0, 0, 0], [1, 2, 0, 0], [7, 1, 0, 0]]);
        assert_eq!(samples.rates(None), [2.0, 0.5, 0.0, 0.0]);
    }

    #[test]
    fn old_steps_and_forgotten_topics_are_let_go() {
        let mut samples = Samples::default();
        samples.record([("gone", counts(1, 0))].into_iter());
        for step in 1..=3 * u64::from(STEPS_KEPT) {
            samples.record([("busy", counts(6 * step, 0)), ("idle", counts(1, 0))].into_iter());
        }
        let kept = |name| samples.topics.get(name).map(|trace| trace.busy.len() as u32);
        assert_eq!(["gone", "idle", "busy"].map(kept), [None, Some(0), Some(STEPS_KEPT)]);
        assert_eq!(samples.series(Some("busy")), [[6, 0, 0, 0]; STEPS_KEPT as usize]);
        assert_eq!(samples.rates(Some("busy"))[0], 3.0);
    }
}
