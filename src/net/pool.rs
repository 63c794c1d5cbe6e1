//! A bounded pool for checks that would hold up a thread's other connections.

use tokio::sync::Semaphore;

pub struct Pool(Semaphore);

impl Pool {
    /// Work on more bytes than this, counted after decompression, belongs on the pool.
    pub const THRESHOLD: usize = 1 << 20;

    pub fn new(threads: usize) -> Self {
        Self(Semaphore::new(threads))
    }

    /// Runs `work` in its turn, while another thread takes over this one's other tasks.
    pub async fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.0.acquire().await;
        tokio::task::block_in_place(work)
    }
}
