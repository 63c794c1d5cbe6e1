//! Counts by topic, for a bounded number of topics.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dashmap::DashMap;
use serde::Serialize;

use super::series::Registrar;
use crate::policy::{Mode, Topic};
use crate::validate::Reason;

/// The label shared by the topics past the limit. No broker allows it as a full name.
const OVERFLOW_LABEL: &str = "(other)";
/// Long enough for a slow scraper to see a topic's last counts.
const FORGET_AFTER: Duration = Duration::from_secs(3600);
/// Also the longest name that a label holds.
const MAX_NAME_BYTES: usize = 1024;

/// Numbers of messages by result, and of their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub valid: u64,
    pub invalid: u64,
    /// Refused along with an invalid one.
    pub collateral: u64,
    pub unchecked: u64,
    pub bytes: u64,
}

/// What a topic's messages were last checked against.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Setup {
    pub mode: Mode,
    /// Such as `AVRO version 3`.
    pub schema: Option<String>,
    pub contract: Option<String>,
}

#[derive(Debug)]
pub struct TopicStats {
    name: String,
    counts: [AtomicU64; 5],
    violations: Mutex<HashMap<Reason, u64>>,
    setup: Mutex<Setup>,
    last_held: Mutex<Instant>,
}

impl TopicStats {
    fn new(name: &str) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            counts: Default::default(),
            violations: Mutex::default(),
            setup: Mutex::default(),
            last_held: Mutex::new(Instant::now()),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it stands for all the topics past the limit.
    pub fn is_overflow(&self) -> bool {
        self.name == OVERFLOW_LABEL
    }

    #[inline]
    pub fn add(&self, Counts { valid, invalid, collateral, unchecked, bytes }: Counts) {
        for (total, count) in self.counts.iter().zip([valid, invalid, collateral, unchecked, bytes]) {
            if count != 0 {
                total.fetch_add(count, Relaxed);
            }
        }
    }

    pub fn counts(&self) -> Counts {
        let [valid, invalid, collateral, unchecked, bytes] = self.counts.each_ref().map(|n| n.load(Relaxed));
        Counts { valid, invalid, collateral, unchecked, bytes }
    }

    pub fn setup(&self) -> Setup {
        self.setup.lock().unwrap().clone()
    }

    pub fn set_setup(&self, setup: Setup) {
        *self.setup.lock().unwrap() = setup;
    }

    pub(super) fn count_violation(&self, reason: Reason) {
        *self.violations.lock().unwrap().entry(reason).or_default() += 1;
    }

    fn register(&self, registrar: &Registrar) {
        let topic = ("topic", self.name());
        let Counts { valid, invalid, collateral, unchecked, bytes } = self.counts();
        for (result, count) in
            [("valid", valid), ("invalid", invalid), ("collateral", collateral), ("unchecked", unchecked)]
        {
            registrar
                .counter("messages_total", "Messages sent, by result.", &[topic, ("result", result)])
                .absolute(count);
        }
        registrar
            .counter("message_bytes_total", "Bytes of the messages sent, as they arrived.", &[topic])
            .absolute(bytes);
        for (reason, &count) in self.violations.lock().unwrap().iter() {
            let labels = [topic, ("reason", reason.label())];
            registrar.counter("violations_total", "Invalid messages, by reason.", &labels).absolute(count);
        }
    }
}

pub(super) struct Topics {
    named: DashMap<Topic, Arc<TopicStats>>,
    overflow: Arc<TopicStats>,
    limit: usize,
}

impl Topics {
    pub fn new(limit: usize) -> Self {
        Self { named: DashMap::new(), overflow: TopicStats::new(OVERFLOW_LABEL), limit }
    }

    pub fn get(&self, topic: &Topic) -> Arc<TopicStats> {
        if let Some(stats) = self.named.get(topic) {
            *stats.last_held.lock().unwrap() = Instant::now();
            return stats.clone();
        }
        if self.named.len() >= self.limit || topic.as_str().len() > MAX_NAME_BYTES {
            return self.overflow.clone();
        }
        self.named.entry(topic.clone()).or_insert_with(|| TopicStats::new(topic.as_str())).clone()
    }

    pub fn all(&self) -> Vec<Arc<TopicStats>> {
        let overflow = (self.overflow.counts() != Counts::default()).then(|| self.overflow.clone());
        self.named.iter().map(|stats| stats.clone()).chain(overflow).collect()
    }

    /// The series are made anew for each scrape, so those of a forgotten topic end.
    pub fn render(&self) -> String {
        let registrar = Registrar::new();
        self.all().iter().for_each(|stats| stats.register(&registrar));
        registrar.render()
    }

    pub fn forget_idle(&self) {
        let now = Instant::now();
        self.named.retain(|_, stats| {
            let mut last_held = stats.last_held.lock().unwrap();
            if Arc::strong_count(stats) > 1 {
                *last_held = now;
            }
            now - *last_held < FORGET_AFTER
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_past_the_limit_share_a_label() {
        let topics = Topics::new(1);
        for name in ["a\"b", "c", "d"] {
            topics.get(&Topic::kafka(name)).add(Counts { valid: 1, ..Counts::default() });
        }
        let text = topics.render();
        assert!(text.contains(r#"schemagate_messages_total{topic="a\"b",result="valid"} 1"#), "{text}");
        assert!(text.contains(r#"schemagate_messages_total{topic="(other)",result="valid"} 2"#), "{text}");
    }
}
