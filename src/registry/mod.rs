//! Where schemas come from: the cache over a broker's registry, contracts, and their store.

mod cache;
pub mod confluent;
mod rulebook;
pub mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use cache::{Cache, Freshness, Held, Source, Unavailable};
pub use rulebook::Rulebook;

/// Counts changes to rules, contracts and cached schemas.
///
/// A connection compares it before each read's frames, and builds its gates again if it has moved.
#[derive(Debug, Clone, Default)]
pub struct Epoch(Arc<AtomicU64>);

impl Epoch {
    #[inline]
    pub fn current(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }

    pub fn advance(&self) {
        self.0.fetch_add(1, Ordering::Release);
    }
}
