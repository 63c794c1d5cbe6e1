//! Metric handles, logs and recent violations.

pub mod log;
mod recent;
mod series;
mod topics;

use std::sync::Arc;

pub use recent::{Cause, Origin, without_indexes};
pub use series::{Protocol, ProtocolSeries, Series};
pub use topics::{Counts, Setup, TopicStats};

use crate::policy::{Mode, Topic};
use crate::validate::Violation;

pub struct Telemetry {
    pub series: Series,
    topics: topics::Topics,
    recent: recent::Recent,
}

impl Telemetry {
    /// Topics past `max_topics` share one set of series.
    pub fn new(max_topics: usize) -> Self {
        Self {
            series: Series::new(),
            topics: topics::Topics::new(max_topics),
            recent: recent::Recent::default(),
        }
    }

    /// A handle to keep for as long as a producer lives.
    pub fn topic(&self, topic: &Topic) -> Arc<TopicStats> {
        self.topics.get(topic)
    }

    pub fn topics(&self) -> Vec<Arc<TopicStats>> {
        self.topics.all()
    }

    /// Counts, remembers and logs one invalid message. `mode` is what was done about it.
    pub fn violation(
        &self,
        stats: &TopicStats,
        origin: &Origin,
        schema: &str,
        mode: Mode,
        violation: &Violation,
    ) {
        stats.count_violation(violation.reason);
        self.recent.record(origin, schema, mode, violation);
    }

    /// Recent violations grouped by cause, the latest first.
    pub fn causes(&self) -> Vec<Cause> {
        self.recent.causes()
    }

    /// Prometheus's text format.
    pub fn render(&self) -> String {
        self.series.render() + &self.topics.render()
    }

    /// To be called every few seconds: folds histogram samples, and forgets idle topics.
    pub fn upkeep(&self) {
        self.series.upkeep();
        self.topics.forget_idle();
    }
}
