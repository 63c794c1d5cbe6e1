//! Verdicts on records. What only the registry can tell comes out as a [`Question`].

mod batch;
mod framing;
mod side;

use serde::Deserialize;

pub use batch::{Allowance, Finding, Halt, Judgement, REOPENED};
pub use framing::{IdWidth, Part};

use self::side::Side;
use crate::policy::{Mode, Pattern, Topic, TopicPolicy, Verdict};
use crate::registry::Held;
use crate::registry::confluent::{Answer, Key, SchemaId};
use crate::telemetry::Setup;

/// How a serializer names the subject of a schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// `TOPIC-key` or `TOPIC-value`.
    #[default]
    Topic,
    /// The record's full name.
    Record,
    /// `TOPIC-` and the record's full name.
    TopicRecord,
}

/// How producers name their schemas.
#[derive(Debug, Clone, Default)]
pub struct Naming {
    pub id_width: IdWidth,
    /// The strategies for keys and for values. The first match wins.
    pub strategies: Vec<(Pattern, [Strategy; 2])>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Question {
    pub topic: Topic,
    pub part: Part,
    pub key: Key,
    /// A record is about to be refused, and its schema may be newer than the cache.
    pub needs_fresh: bool,
}

pub struct Lesson {
    pub question: Question,
    pub answer: Held<Answer>,
    /// The registry gave it after the question arose.
    pub fresh: bool,
}

/// A record's key or value, and its header that names a schema.
#[derive(Debug, Clone, Copy, Default)]
pub struct Datum<'a> {
    pub bytes: Option<&'a [u8]>,
    pub header: Option<&'a [u8]>,
}

/// A schema's type and id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Named(pub &'static str, pub SchemaId);

impl std::fmt::Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

/// One topic's gates, which are built as records first name their schemas.
pub struct Checker {
    pub topic: Topic,
    key: Side,
    value: Side,
    /// The schema that the last record was held to.
    pub named: Option<Named>,
}

impl Checker {
    pub fn new(topic: Topic, policy: TopicPolicy, naming: &Naming) -> Self {
        let strategies = naming.strategies.iter().find(|(pattern, _)| pattern.matches(&topic));
        let [for_keys, for_values] = strategies.map(|(_, strategies)| *strategies).unwrap_or_default();
        Self {
            key: Side::new(topic.clone(), Part::Key, for_keys, naming.id_width, for_keys_of(&policy)),
            value: Side::new(topic.clone(), Part::Value, for_values, naming.id_width, policy),
            topic,
            named: None,
        }
    }

    pub fn policy(&self) -> &TopicPolicy {
        &self.value.policy
    }

    pub fn mode(&self) -> Mode {
        self.policy().mode
    }

    /// Takes in a change of the rules or of the cache.
    pub fn refresh(&mut self, policy: TopicPolicy) {
        self.key.refresh(for_keys_of(&policy));
        self.value.refresh(policy);
    }

    pub fn learn(&mut self, lesson: Lesson) {
        match lesson.question.part {
            Part::Key => self.key.learn(lesson),
            Part::Value => self.value.learn(lesson),
        }
    }

    /// To be called before records that may have been sent since the last lesson.
    pub fn expire(&mut self) {
        self.key.expire();
        self.value.expire();
    }

    /// Whether so many wrong ids have come since [`Self::expire`] that no new one is asked about.
    pub fn is_swamped(&self) -> bool {
        self.key.is_swamped() || self.value.is_swamped()
    }

    /// What must be known before any record can be judged.
    pub fn first_questions(&self) -> impl Iterator<Item = Question> {
        self.key.first_question().into_iter().chain(self.value.first_question())
    }

    /// Whether there is nothing to check any record against.
    pub fn passes_all(&self) -> bool {
        self.key.passes_all() && self.value.passes_all()
    }

    #[inline]
    pub fn judge(&mut self, key: Datum<'_>, value: Datum<'_>) -> Result<Verdict, Box<Question>> {
        let of_key = match key.bytes {
            Some(_) => self.key.judge(key, &mut self.named)?,
            None => Verdict::Unchecked,
        };
        if let Verdict::Invalid(violation) = of_key {
            return Ok(Verdict::Invalid(violation.in_field("key")));
        }
        let of_value = self.value.judge(value, &mut self.named)?;
        Ok(if matches!(of_value, Verdict::Unchecked) { of_key } else { of_value })
    }

    /// What values are now checked against, if that has changed since the last call.
    #[inline]
    pub fn new_setup(&mut self) -> Option<Setup> {
        std::mem::take(&mut self.value.changed).then(|| Setup {
            mode: self.mode(),
            schema: self.value.describe(),
            contract: self.policy().contract.as_ref().map(|contract| contract.name.clone()),
        })
    }
}

/// Contracts and rules are about values.
fn for_keys_of(policy: &TopicPolicy) -> TopicPolicy {
    TopicPolicy { contract: None, rules: Default::default(), allow_null: true, ..policy.clone() }
}
