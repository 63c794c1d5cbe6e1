//! Keeps the stored contracts that rules bind compiled and in the rulebook.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::contracts::{Reference, decode};
use super::versions::Version;
use super::{Error, Store, compute};
use crate::registry::Rulebook;
use crate::validate::Compiled;

pub struct Bindings {
    store: Store,
    published: Mutex<Published>,
}

#[derive(Default)]
struct Published {
    /// The store's last change when all of `digests` were right.
    cursor: Option<i64>,
    /// What each reference means in the rulebook; `None` if nothing.
    digests: HashMap<String, Option<String>>,
}

impl Bindings {
    pub fn new(store: Store) -> Self {
        Self { store, published: Mutex::default() }
    }

    /// Publishes what has changed, in the store or in the rules. An error leaves the rest as it was.
    pub async fn refresh(&self, rulebook: &Rulebook) -> Result<(), Error> {
        let mut published = self.published.lock().await;
        let bound = rulebook.stored_references();
        // What is no longer bound stays in the rulebook, where rules that are being replaced may still look.
        published.digests.retain(|reference, _| bound.contains(reference));
        if bound.is_empty() {
            return Ok(());
        }
        let cursor = Some(self.store.last_change().await?);
        for reference in bound {
            let known = published.digests.get(&reference);
            if known.is_some() && published.cursor == cursor {
                continue;
            }
            let version = self.resolve(&reference).await?;
            let digest = version.as_ref().map(|version| version.head.digest.clone());
            if known != Some(&digest) {
                rulebook.publish(&reference, compile(&reference, version).await);
                published.digests.insert(reference, digest);
            }
        }
        published.cursor = cursor;
        Ok(())
    }

    /// Whether the store has been asked about every contract that a rule binds.
    pub async fn are_complete(&self, rulebook: &Rulebook) -> bool {
        let published = self.published.lock().await;
        rulebook.stored_references().iter().all(|reference| published.digests.contains_key(reference))
    }

    async fn resolve(&self, reference: &str) -> Result<Option<Version>, Error> {
        let Some(reference) = Reference::parse(reference) else { return Ok(None) };
        let mut session = self.store.read().await?;
        if reference.pin.is_none() {
            return session.version(&reference.key, None).await;
        }
        let Some(number) = reference.choose(&session.heads(&reference.key).await?).map(|head| head.number)
        else {
            return Ok(None);
        };
        session.version(&reference.key, Some(number)).await
    }
}

async fn compile(contract: &str, version: Option<Version>) -> Option<Arc<Compiled>> {
    let Some(version) = version else {
        tracing::warn!(
            contract,
            "no file and no stored schema has this contract: its topics let nothing through"
        );
        return None;
    };
    let number = version.head.number;
    match compute(move || Ok(Compiled::from_source(&decode(&version)?)?)).await {
        Ok(compiled) => {
            tracing::info!(contract, version = number, "bound a stored contract");
            Some(Arc::new(compiled))
        }
        Err(error) => {
            tracing::error!(contract, %error, "cannot compile a stored contract: its topics let nothing through");
            None
        }
    }
}
