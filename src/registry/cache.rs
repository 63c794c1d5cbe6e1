//! A cache over a registry that announces no changes.
//!
//! One fetch serves all who wait for it. What a producer holds is never evicted, and is fetched
//! again in the background. While the registry does not answer, what is cached keeps serving.

use std::fmt::Display;
use std::hash::Hash;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use dashmap::DashMap;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Epoch;
use crate::telemetry::Telemetry;
use crate::telemetry::log::{clip, may_log};

/// The most that answers which nobody holds may weigh together.
const UNHELD_BYTES: u64 = 32 << 20;
const ENTRY_BYTES: usize = 2048;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a caller waits for a newer answer when there is an older one.
const RECHECK_PATIENCE: Duration = Duration::from_secs(1);
/// Caps background requests at 1,000 a second.
const REFRESH_SPACING: Duration = Duration::from_millis(1);
const CONCURRENT_REFRESHES: usize = 16;

/// The registry gave no answer, which is never a verdict on a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

pub trait Source: Send + Sync + 'static {
    type Key: Clone + Eq + Hash + Display + Send + Sync + 'static;
    /// "There is no such schema" is a value too.
    type Value: Send + Sync + 'static;

    /// Returns `known` itself if nothing has changed, which saves compiling it again.
    fn fetch(
        &self,
        key: &Self::Key,
        known: Option<Arc<Self::Value>>,
    ) -> impl Future<Output = Result<Arc<Self::Value>, Unavailable>> + Send;

    /// False for a value that would condemn messages, such as "no such version", if it were out of date.
    fn serves_through_an_outage(_value: &Self::Value) -> bool {
        true
    }

    /// Roughly how much memory a value takes.
    fn bytes(value: &Self::Value) -> usize;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// No older than the refresh interval.
    Recent,
    /// Asked for after this call began.
    Now,
}

/// A cached value, which is kept up to date for as long as this is held.
#[derive(Debug)]
pub struct Held<V>(Arc<Entry<V>>, Arc<V>);

impl<V> Held<V> {
    /// A value that no cache stands behind, and so never changes.
    pub fn fixed(value: V) -> Self {
        Self(Arc::default(), Arc::new(value))
    }

    /// The value as it was when it was got or last updated.
    pub fn value(&self) -> &Arc<V> {
        &self.1
    }

    /// Moves on to the cache's value, and tells whether that is another one.
    pub fn update(&mut self) -> bool {
        let newer = self.0.answer().map(|(value, _)| value).filter(|value| !Arc::ptr_eq(value, &self.1));
        newer.map(|value| self.1 = value).is_some()
    }
}

impl<V> Clone for Held<V> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

#[derive(Debug)]
struct Entry<V> {
    /// The value, and when it was asked for.
    answer: Mutex<Option<(Arc<V>, Instant)>>,
    /// Locked while fetching. Holds the last failure, and when it came.
    failure: tokio::sync::Mutex<Option<(Unavailable, Instant)>>,
}

impl<V> Default for Entry<V> {
    fn default() -> Self {
        Self { answer: Mutex::default(), failure: tokio::sync::Mutex::default() }
    }
}

impl<V> Entry<V> {
    fn answer(&self) -> Option<(Arc<V>, Instant)> {
        self.answer.lock().unwrap().clone()
    }
}

pub struct Cache<S: Source> {
    source: S,
    /// The entries that somebody holds or waits for.
    live: DashMap<S::Key, Weak<Entry<S::Value>>>,
    /// Recent answers, from which a new entry starts.
    recent: moka::sync::Cache<S::Key, (Arc<S::Value>, Instant)>,
    refresh: Duration,
    epoch: Epoch,
    telemetry: Arc<Telemetry>,
}

impl<S: Source> Cache<S> {
    /// Starts the background refresh, which ends when the cache is dropped.
    pub fn start(source: S, refresh: Duration, epoch: Epoch, telemetry: Arc<Telemetry>) -> Arc<Self> {
        let recent = moka::sync::Cache::builder()
            .max_capacity(UNHELD_BYTES)
            .weigher(|_, (value, _): &(Arc<S::Value>, Instant)| {
                u32::try_from(ENTRY_BYTES + S::bytes(value)).unwrap_or(u32::MAX)
            })
            .build();
        let cache = Arc::new(Self { source, live: DashMap::new(), recent, refresh, epoch, telemetry });
        let weak = Arc::downgrade(&cache);
        tokio::spawn(async move {
            let mut next = Instant::now();
            loop {
                // Replicas that started together drift apart.
                next = (next + refresh.mul_f64(0.7 + 0.2 * fastrand::f64())).max(Instant::now());
                sleep_until(next).await;
                let Some(cache) = weak.upgrade() else { return };
                cache.refresh_live(|_| true).await;
            }
        });
        cache
    }

    pub fn source(&self) -> &S {
        &self.source
    }

    /// The cached value, however old, without asking the registry.
    pub fn peek(&self, key: &S::Key) -> Option<Held<S::Value>> {
        let entry = self.entry(key);
        entry.answer().map(|(value, _)| Held(entry, value))
    }

    pub async fn get(&self, key: &S::Key, freshness: Freshness) -> Result<Held<S::Value>, Unavailable> {
        let entry = self.entry(key);
        let Some((known, asked)) = entry.answer() else {
            self.telemetry.series.cache_misses.increment(1);
            return self.fetch(key, &entry).await.map(|value| Held(entry, value));
        };
        self.telemetry.series.cache_hits.increment(1);
        if freshness == Freshness::Recent && asked.elapsed() < self.refresh {
            return Ok(Held(entry, known));
        }
        if !S::serves_through_an_outage(&known) {
            return self.fetch(key, &entry).await.map(|value| Held(entry, value));
        }
        let newer = timeout(RECHECK_PATIENCE, self.fetch(key, &entry)).await.ok().and_then(Result::ok);
        Ok(Held(entry, newer.unwrap_or(known)))
    }

    /// Like [`Self::get`], but tries again until `patience` is spent.
    pub async fn get_patiently(
        &self,
        key: &S::Key,
        freshness: Freshness,
        patience: Duration,
    ) -> Result<Held<S::Value>, Unavailable> {
        let mut last_failure = Unavailable("the registry does not answer".into());
        let attempts = async {
            loop {
                match self.get(key, freshness).await {
                    Ok(held) => return held,
                    Err(failure) => last_failure = failure,
                }
                sleep(Duration::from_millis(fastrand::u64(200..400))).await;
            }
        };
        timeout(patience, attempts).await.map_err(|_| last_failure)
    }

    /// Takes in a change that is known to have happened to the keys that `changed` picks.
    pub async fn invalidate(&self, changed: impl Fn(&S::Key) -> bool) {
        for (key, _) in self.recent.iter().filter(|(key, _)| changed(key)) {
            self.recent.invalidate(&*key);
        }
        self.refresh_live(changed).await;
    }

    fn entry(&self, key: &S::Key) -> Arc<Entry<S::Value>> {
        let mut slot = self.live.entry(key.clone()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let entry = Arc::new(Entry { answer: Mutex::new(self.recent.get(key)), ..Entry::default() });
            *slot = Arc::downgrade(&entry);
            entry
        })
    }

    /// An answer asked for after this call began: its own, or that of a fetch it waited behind.
    async fn fetch(&self, key: &S::Key, entry: &Entry<S::Value>) -> Result<Arc<S::Value>, Unavailable> {
        let (began, cold) = (Instant::now(), entry.answer().is_none());
        let mut failure = entry.failure.lock().await;
        let known = match (entry.answer(), &*failure) {
            (Some((value, asked)), _) if cold || asked > began => return Ok(value),
            (_, Some((cause, when))) if *when > began => return Err(cause.clone()),
            (answer, _) => answer.map(|(value, _)| value),
        };
        let asked = Instant::now();
        let outcome = timeout(FETCH_TIMEOUT, self.source.fetch(key, known.clone())).await;
        let value = outcome
            .unwrap_or_else(|_| Err(Unavailable("the request timed out".into())))
            .inspect_err(|cause| {
                self.telemetry.series.registry_errors.increment(1);
                let before = failure.replace((cause.clone(), Instant::now()));
                if before.is_none_or(|(before, _)| before.0 != cause.0) && may_log() {
                    tracing::warn!(
                        schema = clip(&key.to_string()),
                        cause = cause.0,
                        "the registry does not answer"
                    );
                }
            })?;
        *failure = None;
        *entry.answer.lock().unwrap() = Some((value.clone(), asked));
        self.recent.insert(key.clone(), (value.clone(), asked));
        if known.is_some_and(|known| !Arc::ptr_eq(&known, &value)) {
            self.epoch.advance();
        }
        Ok(value)
    }

    async fn refresh_live(&self, picks: impl Fn(&S::Key) -> bool) {
        self.live.retain(|_, entry| entry.strong_count() > 0);
        let picked = self.live.iter().filter(|slot| picks(slot.key()));
        let picked: Vec<_> = picked.map(|slot| (slot.key().clone(), slot.value().clone())).collect();
        let start = Instant::now();
        let refreshes = stream::iter((0..).zip(picked));
        refreshes
            .for_each_concurrent(CONCURRENT_REFRESHES, |(turn, (key, entry))| async move {
                sleep_until(start + REFRESH_SPACING * turn).await;
                if let Some(entry) = entry.upgrade() {
                    // A failure is counted and logged, and the old value keeps serving.
                    let _ = self.fetch(&key, &entry).await;
                }
            })
            .await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use super::*;

    /// Answers with its number after 10 ms, and not at all while that is 0.
    #[derive(Default)]
    struct Numbers {
        current: AtomicU32,
        fetches: AtomicU32,
    }

    impl Source for Numbers {
        type Key = u8;
        type Value = u32;

        async fn fetch(&self, _: &u8, known: Option<Arc<u32>>) -> Result<Arc<u32>, Unavailable> {
            self.fetches.fetch_add(1, SeqCst);
            sleep(Duration::from_millis(10)).await;
            match self.current.load(SeqCst) {
                0 => std::future::pending().await,
                number => Ok(known.filter(|known| **known == number).unwrap_or(number.into())),
            }
        }

        fn bytes(_: &u32) -> usize {
            4
        }
    }

    const REFRESH: Duration = Duration::from_secs(5);

    fn cache(number: u32) -> Arc<Cache<Numbers>> {
        let source = Numbers { current: number.into(), ..Numbers::default() };
        Cache::start(source, REFRESH, Epoch::default(), Arc::new(Telemetry::new(1)))
    }

    #[tokio::test(start_paused = true)]
    async fn one_fetch_serves_all_who_wait() {
        let cache = cache(7);
        let answers = futures_util::future::join_all((0..50).map(|_| cache.get(&0, Freshness::Now))).await;
        assert!(answers.iter().all(|held| **held.as_ref().unwrap().value() == 7));
        assert_eq!(cache.source.fetches.load(SeqCst), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_held_value_follows_the_registry_within_the_interval() {
        let cache = cache(1);
        let mut held = cache.get(&0, Freshness::Now).await.unwrap();
        sleep(REFRESH * 3).await;
        assert_eq!((held.update(), cache.epoch.current()), (false, 0));
        cache.source.current.store(2, SeqCst);
        sleep(REFRESH).await;
        assert_eq!((held.update(), **held.value(), cache.epoch.current()), (true, 2, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_registry_fails_only_what_is_not_cached() {
        assert!(cache(0).get_patiently(&0, Freshness::Now, REFRESH * 4).await.is_err());
        let cache = cache(1);
        drop(cache.get(&0, Freshness::Now).await);
        cache.source.current.store(0, SeqCst);
        assert_eq!(**cache.get(&0, Freshness::Now).await.unwrap().value(), 1);
    }
}
