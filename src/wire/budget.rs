//! The one memory budget that all connections' buffers draw on.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Debug, Clone)]
pub struct Budget {
    free: Arc<Semaphore>,
    total: usize,
}

/// Bytes taken from a [`Budget`], which return to it on drop.
#[derive(Debug, Default)]
pub struct Lease(Option<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(total: usize) -> Self {
        let total = total.min(Semaphore::MAX_PERMITS);
        Self { free: Arc::new(Semaphore::new(total)), total }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn used(&self) -> usize {
        self.total - self.free.available_permits()
    }

    pub fn try_take(&self, bytes: usize) -> Option<Lease> {
        let permit = self.free.clone().try_acquire_many_owned(bytes.try_into().ok()?).ok()?;
        Some(Lease(Some(permit)))
    }

    /// For memory that can be done without: it leaves half of the budget to what cannot.
    pub fn try_take_spare(&self, bytes: usize) -> Option<Lease> {
        (self.used() < self.total / 2).then(|| self.try_take(bytes)).flatten()
    }

    /// Waits its turn. A request for more than the whole budget takes all of it.
    pub fn take(&self, bytes: usize) -> impl Future<Output = Lease> + use<> {
        let bytes = u32::try_from(bytes.min(self.total)).unwrap_or(u32::MAX);
        let free = self.free.clone();
        async move { Lease(free.acquire_many_owned(bytes).await.ok()) }
    }
}

impl Lease {
    pub fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }
}
