//! The rules and contracts in force, which change while the proxy runs.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use dashmap::DashMap;

use super::Epoch;
use crate::policy::{Policy, Topic, TopicPolicy};
use crate::validate::Compiled;

#[derive(Default)]
pub struct Rulebook {
    configured: ArcSwap<Configured>,
    stored_contracts: DashMap<String, Arc<Compiled>>,
    stored_references: Mutex<BTreeSet<String>>,
    epoch: Epoch,
}

#[derive(Default)]
struct Configured {
    policy: Policy,
    file_contracts: HashMap<String, Arc<Compiled>>,
}

impl Rulebook {
    pub fn epoch(&self) -> &Epoch {
        &self.epoch
    }

    pub fn for_topic(&self, topic: &Topic) -> TopicPolicy {
        let configured = self.configured.load();
        configured.policy.for_topic(topic, |name| {
            let stored = || self.stored_contracts.get(name).map(|contract| contract.clone());
            configured.file_contracts.get(name).cloned().or_else(stored)
        })
    }

    /// Swaps in what the configuration file says, whole.
    pub fn configure(&self, policy: Policy, file_contracts: HashMap<String, Arc<Compiled>>) {
        *self.stored_references.lock().unwrap() = not_in_files(&policy, &file_contracts);
        self.configured.store(Arc::new(Configured { policy, file_contracts }));
        self.epoch.advance();
    }

    /// Adds the references of a configuration that is about to be swapped in to [`Self::stored_references`].
    pub fn expect(&self, policy: &Policy, file_contracts: &HashMap<String, Arc<Compiled>>) {
        self.stored_references.lock().unwrap().extend(not_in_files(policy, file_contracts));
    }

    /// The `contract` values of the rules that no file answers to, so that the store must.
    pub fn stored_references(&self) -> BTreeSet<String> {
        self.stored_references.lock().unwrap().clone()
    }

    /// Sets what a stored contract's reference now means; `None` if nothing.
    pub fn publish(&self, reference: &str, contract: Option<Arc<Compiled>>) {
        match contract {
            Some(contract) => drop(self.stored_contracts.insert(reference.into(), contract)),
            None => drop(self.stored_contracts.remove(reference)),
        }
        self.epoch.advance();
    }
}

fn not_in_files(policy: &Policy, file_contracts: &HashMap<String, Arc<Compiled>>) -> BTreeSet<String> {
    policy.contracts().filter(|name| !file_contracts.contains_key(*name)).cloned().collect()
}
