//! A producer's gates: one for each schema version that its messages name.

use crate::policy::{Gate, Topic, TopicPolicy, TopicSchema};
use crate::pulsar::Registered;
use crate::pulsar::codec::Version;
use crate::registry::{Held, Rulebook};
use crate::schema::SchemaError;
use crate::telemetry::Setup;

/// A producer that names more versions than this fetches the oldest again.
const MAX_SLOTS: usize = 64;

pub struct Gates {
    /// The version that the broker gave the producer, if it brought a schema.
    pub declared: Option<i64>,
    policy: TopicPolicy,
    slots: Vec<Slot>,
    /// The rulebook's epoch that all this was last brought up to.
    epoch: u64,
}

pub struct Slot {
    /// `None` follows the topic's latest.
    version: Option<i64>,
    pub schema: Held<Registered>,
    pub gate: Gate,
}

impl Gates {
    pub fn new(topic: &Topic, rulebook: &Rulebook) -> Self {
        let epoch = rulebook.epoch().current();
        Self { declared: None, policy: rulebook.for_topic(topic), slots: Vec::new(), epoch }
    }

    pub fn policy(&self) -> &TopicPolicy {
        &self.policy
    }

    /// The version that a message is checked against.
    #[inline]
    pub fn version_for(&self, named: Version) -> Option<i64> {
        named.number().or(self.declared)
    }

    #[inline]
    pub fn get(&self, version: Option<i64>) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.version == version)
    }

    pub fn insert(&mut self, version: Option<i64>, mut schema: Held<Registered>) {
        // It may have changed on its way here, in an epoch that is already taken in.
        schema.update();
        self.slots.retain(|slot| slot.version != version);
        if self.slots.len() == MAX_SLOTS {
            self.slots.remove(0);
        }
        self.slots.reserve_exact(1);
        self.slots.push(Slot { version, gate: Gate::new(&self.policy, &schema.value().schema), schema });
    }

    #[inline]
    pub fn are_stale(&self, rulebook: &Rulebook) -> bool {
        self.epoch != rulebook.epoch().current()
    }

    /// Builds every gate again. True if a version in use has been deleted or replaced.
    pub fn refresh(&mut self, topic: &Topic, rulebook: &Rulebook) -> bool {
        self.epoch = rulebook.epoch().current();
        self.policy = rulebook.for_topic(topic);
        let mut replaced = false;
        for slot in &mut self.slots {
            let existed = slot.schema.value().found.is_some();
            replaced |= slot.schema.update() && existed && slot.version.is_some();
            slot.gate = Gate::new(&self.policy, &slot.schema.value().schema);
        }
        replaced
    }

    /// Why the producer's own schema cannot be compiled.
    pub fn why_unusable(&self) -> Option<&SchemaError> {
        match &self.get(self.declared)?.schema.value().schema {
            TopicSchema::Unusable(error) => Some(error),
            _ => None,
        }
    }

    pub fn setup(&self) -> Setup {
        Setup {
            mode: self.policy.mode,
            schema: self.slots.iter().rev().find_map(|slot| slot.schema.value().label()),
            contract: self.policy.contract.as_ref().map(|contract| contract.name.clone()),
        }
    }
}
