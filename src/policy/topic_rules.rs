//! The operator's `[[topic]]` rules, and what they come to for one topic.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::rules::Rule;
use super::{Pattern, Topic};
use crate::validate::{Compiled, Strictness};

/// Clients republish bad messages to these on purpose, and a refusal would make them loop.
const SPARED_ON_PULSAR: &[&str] = &["-DLQ", "-RETRY"];
/// The same, as Connect and Spring name them, and the topics where Streams wraps framed bytes in its own.
const SPARED_ON_KAFKA: &[&str] = &[
    "-DLQ",
    "-RETRY",
    "-dlq",
    ".DLT",
    "-dlt",
    "-changelog",
    "-repartition",
    "-subscription-registration-topic",
    "-subscription-response-topic",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Refuse an invalid message, with its batch
    #[default]
    Enforce,
    /// Store it, count it and report it
    Audit,
    /// Store it in the quarantine topic instead
    Divert,
    /// Do not look
    Off,
}

impl Mode {
    /// Whether an invalid message is kept from its topic.
    pub fn blocks(self) -> bool {
        matches!(self, Self::Enforce | Self::Divert)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone)]
pub struct TopicRule {
    pub pattern: Pattern,
    pub mode: Option<Mode>,
    pub contract: Option<String>,
    pub quarantine: Option<String>,
    pub rules: Arc<[Rule]>,
    pub strictness: Strictness,
    pub allow_null: bool,
    pub allow_encrypted: bool,
}

impl TopicRule {
    /// A rule that changes no default.
    pub fn new(pattern: &str) -> Self {
        Self {
            pattern: Pattern::new(pattern),
            mode: None,
            contract: None,
            quarantine: None,
            rules: Arc::default(),
            strictness: Strictness::Lenient,
            allow_null: true,
            allow_encrypted: false,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub default_mode: Mode,
    pub topic_rules: Vec<TopicRule>,
}

/// All that the operator asks of one topic.
#[derive(Debug, Clone)]
pub struct TopicPolicy {
    pub mode: Mode,
    pub contract: Option<Contract>,
    pub quarantine: Option<Topic>,
    pub rules: Arc<[Rule]>,
    pub strictness: Strictness,
    pub allow_null: bool,
    pub allow_encrypted: bool,
}

#[derive(Debug, Clone)]
pub struct Contract {
    pub name: String,
    /// `None` while no such contract exists, and then nothing passes.
    pub schema: Option<Arc<Compiled>>,
}

impl Policy {
    pub fn for_topic(
        &self,
        topic: &Topic,
        find_contract: impl FnOnce(&str) -> Option<Arc<Compiled>>,
    ) -> TopicPolicy {
        let rule = self.topic_rules.iter().find(|rule| rule.pattern.matches(topic));
        let rule = rule.cloned().unwrap_or_else(|| TopicRule::new("*"));
        TopicPolicy {
            mode: self.mode(topic, &rule),
            quarantine: quarantine_beside(topic, &rule),
            contract: rule.contract.map(|name| Contract { schema: find_contract(&name), name }),
            rules: rule.rules,
            strictness: rule.strictness,
            allow_null: rule.allow_null,
            allow_encrypted: rule.allow_encrypted,
        }
    }

    /// The names of the contracts that rules bind.
    pub fn contracts(&self) -> impl Iterator<Item = &String> {
        self.topic_rules.iter().filter_map(|rule| rule.contract.as_ref())
    }

    fn mode(&self, topic: &Topic, rule: &TopicRule) -> Mode {
        if self.topic_rules.iter().any(|rule| quarantine_beside(topic, rule).as_ref() == Some(topic)) {
            return Mode::Off;
        }
        let mode = rule.mode.unwrap_or(self.default_mode);
        let suffixes = if topic.is_pulsar() { SPARED_ON_PULSAR } else { SPARED_ON_KAFKA };
        let spared = |suffix| topic.as_str().ends_with(suffix) && !rule.pattern.as_str().ends_with(suffix);
        if mode.blocks() && suffixes.iter().copied().any(spared) { Mode::Audit } else { mode }
    }
}

/// The rule's quarantine topic, on the same kind of broker as `topic`.
fn quarantine_beside(topic: &Topic, rule: &TopicRule) -> Option<Topic> {
    rule.quarantine.as_deref().map(if topic.is_pulsar() { Topic::pulsar } else { Topic::kafka })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode_of(topic: &str, topic_rules: Vec<TopicRule>) -> Mode {
        Policy { default_mode: Mode::Enforce, topic_rules }.for_topic(&Topic::pulsar(topic), |_| None).mode
    }

    #[test]
    fn the_first_match_wins() {
        let rule = |pattern, mode| TopicRule { mode: Some(mode), ..TopicRule::new(pattern) };
        let rules = vec![rule("orders", Mode::Audit), rule("o*", Mode::Off)];
        assert_eq!(mode_of("orders-partition-1", rules.clone()), Mode::Audit);
        assert_eq!(mode_of("offers", rules.clone()), Mode::Off);
        assert_eq!(mode_of("users", rules), Mode::Enforce);
    }

    #[test]
    fn dead_letter_topics_are_audited_unless_a_pattern_names_them() {
        assert_eq!(mode_of("orders-sub-DLQ", vec![]), Mode::Audit);
        assert_eq!(mode_of("orders-sub-RETRY-partition-0", vec![TopicRule::new("orders*")]), Mode::Audit);
        assert_eq!(mode_of("orders-sub-DLQ", vec![TopicRule::new("*-DLQ")]), Mode::Enforce);
    }

    #[test]
    fn a_quarantine_topic_is_off() {
        let rule = TopicRule { quarantine: Some("rejected".into()), ..TopicRule::new("*") };
        assert_eq!(mode_of("persistent://public/default/rejected", vec![rule]), Mode::Off);
    }
}
