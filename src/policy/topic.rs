//! Topic names in one spelling, and the patterns that match them.

use std::fmt;
use std::sync::Arc;

use wildmatch::WildMatch;

const PARTITION_INFIX: &str = "-partition-";

/// A Pulsar topic's full name less any partition suffix, or a Kafka topic's name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Topic(Arc<str>);

impl Topic {
    pub fn pulsar(name: &str) -> Self {
        Self(without_partition(&Self::qualify(name)).into())
    }

    pub fn kafka(name: &str) -> Self {
        Self(name.into())
    }

    /// The full form of a Pulsar name, with its partition suffix if it has one.
    pub fn qualify(name: &str) -> String {
        let Some((domain, path)) = name.split_once("://") else {
            let namespace = if name.contains('/') { "" } else { "public/default/" };
            return format!("persistent://{namespace}{name}");
        };
        // The broker reads the domain in any letter case.
        match domain.to_ascii_lowercase().as_str() {
            "segment" => format!("persistent://{}", path.rsplit_once('/').map_or(path, |(topic, _)| topic)),
            "topic" => format!("persistent://{path}"),
            domain => format!("{domain}://{path}"),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Kafka allows no slash in a name.
    pub fn is_pulsar(&self) -> bool {
        self.0.contains("://")
    }

    /// The name of one partition of this Pulsar topic.
    pub fn partition(&self, index: u32) -> String {
        format!("{self}{PARTITION_INFIX}{index}")
    }

    /// A name that the broker reduces to this one, even if this one looks like a partition's.
    pub fn name_for_broker(&self) -> String {
        if without_partition(&self.0) == self.as_str() { self.to_string() } else { self.partition(0) }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn without_partition(name: &str) -> &str {
    match name.rsplit_once(PARTITION_INFIX) {
        Some((base, index)) if index.parse::<i32>().is_ok_and(|n| n >= 0 && n.to_string() == index) => base,
        _ => name,
    }
}

/// A topic's name in any spelling, in which `*` stands for any text and `?` for one character.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    pulsar: WildMatch,
    kafka: WildMatch,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        let spans_namespaces = text.starts_with('*');
        let pulsar =
            if spans_namespaces { without_partition(text).into() } else { Topic::pulsar(text).to_string() };
        Self { text: text.into(), pulsar: WildMatch::new(&pulsar), kafka: WildMatch::new(text) }
    }

    pub fn matches(&self, topic: &Topic) -> bool {
        if topic.is_pulsar() { &self.pulsar } else { &self.kafka }.matches(topic.as_str())
    }

    /// Whether it surely matches every topic that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let on_kafka = other.text.contains('/') || self.kafka.matches(&other.text);
        // A `?` of ours would take a `*` of theirs for one character.
        !self.text.contains('?') && on_kafka && self.pulsar.matches(&other.pulsar.pattern())
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_one_name() {
        for spelling in [
            "orders",
            "orders-partition-12",
            "public/default/orders",
            "PERSISTENT://public/default/orders-partition-0",
            "segment://public/default/orders/0000-7fff-1",
        ] {
            assert_eq!(Topic::pulsar(spelling).as_str(), "persistent://public/default/orders");
            assert!(Pattern::new(spelling).matches(&Topic::pulsar("orders-partition-3")), "{spelling}");
        }
    }

    #[test]
    fn only_a_plain_number_is_a_partition() {
        for name in
            ["x-partition-01", "x-partition--1", "x-partition-+1", "x-partition-", "x-partition-2147483648"]
        {
            assert!(Topic::pulsar(name).as_str().ends_with(name));
        }
        let nested = Topic::pulsar("x-partition-1-partition-2");
        assert_eq!(Topic::pulsar(&nested.name_for_broker()), nested);
    }

    #[test]
    fn a_pattern_covers_another_only_if_it_matches_all_of_its_topics() {
        let covers = |one, other| Pattern::new(one).covers(&Pattern::new(other));
        assert!(
            covers("orders*", "orders-eu")
                && covers("*", "shop/prod/o*")
                && covers("a/b/*", "persistent://a/b/c?")
        );
        assert!(
            !covers("orders", "orders*")
                && !covers("o?", "o*")
                && !covers("o*", "*o")
                && !covers("public/default/*", "o")
        );
    }

    #[test]
    fn a_short_pattern_stays_in_its_namespace_unless_it_starts_with_a_star() {
        let elsewhere = Topic::pulsar("shop/prod/orders");
        assert!(!Pattern::new("orders*").matches(&elsewhere));
        assert!(Pattern::new("*orders").matches(&elsewhere));
        assert!(Pattern::new("orders*").matches(&Topic::kafka("orders.eu")));
        assert!(!Pattern::new("shop/prod/*").matches(&Topic::kafka("orders")));
    }
}
