//! What every connection of one proxy shares.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Limits, Pool};
use crate::registry::{Cache, Rulebook, Source};
use crate::telemetry::Telemetry;
use crate::wire::Budget;

const STRANGERS_BYTES: usize = 4 << 20;

pub struct Services {
    pub limits: Limits,
    pub schema_refresh: Duration,
    pub rulebook: Rulebook,
    pub telemetry: Arc<Telemetry>,
    /// The half of the memory budget for frames being read and written. Readers wait for it.
    pub transit: Budget,
    /// The half for messages that wait for a schema, for the rest of their bytes or for the quarantine.
    ///
    /// Apart, so that those who hold messages can always read on to where they let them go.
    pub holding: Budget,
    /// For the frames of clients that no broker has accepted yet, so that strangers starve only each other.
    pub strangers: Budget,
    pub pool: Pool,
    /// Cancelled when the proxy begins to shut down.
    pub draining: CancellationToken,
    /// What the shutdown waits for: connections, and writes to a quarantine.
    pub tasks: TaskTracker,
    pub(super) connection_slots: Arc<Semaphore>,
}

impl Services {
    pub fn new(limits: Limits, schema_refresh: Duration) -> Arc<Self> {
        Arc::new(Self {
            schema_refresh,
            rulebook: Rulebook::default(),
            telemetry: Arc::new(Telemetry::new(limits.topic_series)),
            transit: Budget::new(limits.memory / 2),
            holding: Budget::new(limits.memory / 2),
            strangers: Budget::new(STRANGERS_BYTES),
            pool: Pool::new(std::thread::available_parallelism().map_or(1, NonZero::get)),
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
            connection_slots: Arc::new(Semaphore::new(limits.connections.min(Semaphore::MAX_PERMITS))),
            limits,
        })
    }

    pub fn cache<S: Source>(&self, source: S) -> Arc<Cache<S>> {
        Cache::start(source, self.schema_refresh, self.rulebook.epoch().clone(), self.telemetry.clone())
    }

    /// The text of `/metrics`.
    pub fn metrics(&self) -> String {
        let series = &self.telemetry.series;
        series.buffer_bytes.set((self.transit.used() + self.holding.used()) as f64);
        series.buffer_limit_bytes.set(self.limits.memory as f64);
        self.telemetry.render()
    }
}

/// A runtime on all cores, whose stacks hold the deepest schema and payload that pass the limits.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(16 << 20).enable_all().build()
}
