//! The store as the running proxy uses it: bound contracts follow it, whoever changes it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Imports;
use crate::net::Services;
use crate::registry::store::{Bindings, Bound, Error, Store};

/// How soon another replica's change is seen. Nothing is polled while no rule binds a stored contract.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

pub struct Registry {
    pub store: Store,
    pub imports: Imports,
    pub services: Arc<Services>,
    bindings: Bindings,
    rebound: Notify,
}

impl Registry {
    pub async fn open(store: Store, imports: Imports, services: Arc<Services>) -> anyhow::Result<Arc<Self>> {
        match store.last_change().await {
            Err(error @ Error::Unavailable(_)) if services.rulebook.stored_references().is_empty() => {
                tracing::warn!(%error, "starting without the store");
            }
            outcome => drop(outcome.context("cannot open the store")?),
        }
        let bindings = Bindings::new(store.clone());
        let registry = Arc::new(Self { store, imports, services, bindings, rebound: Notify::new() });
        registry.rebind().await?;
        let follower = registry.clone();
        tokio::spawn(async move { follower.follow().await });
        Ok(registry)
    }

    pub fn bound(&self) -> Bound {
        self.services.rulebook.stored_references()
    }

    pub async fn rebind(&self) -> anyhow::Result<()> {
        let rulebook = &self.services.rulebook;
        self.rebound.notify_one();
        match self.bindings.refresh(rulebook).await {
            Err(error) if !self.bindings.are_complete(rulebook).await => {
                Err(error).context("cannot read the contracts that rules bind")
            }
            _ => Ok(()),
        }
    }

    /// Puts a change that this replica made into force. The change stands even if this fails, and polling catches up.
    pub async fn changed(&self) {
        let _ = self.bindings.refresh(&self.services.rulebook).await;
    }

    async fn follow(&self) {
        let mut is_down = false;
        loop {
            if self.bound().is_empty() {
                self.rebound.notified().await;
            }
            if self.services.draining.is_cancelled() && self.services.tasks.is_empty() {
                return;
            }
            sleep(POLL_INTERVAL).await;
            let outcome = self.bindings.refresh(&self.services.rulebook).await;
            match &outcome {
                Err(error) if !is_down => {
                    tracing::warn!(%error, "validating with the contracts as they last were")
                }
                Ok(()) if is_down => tracing::info!("the store answers again"),
                _ => {}
            }
            is_down = outcome.is_err();
            self.services.telemetry.series.registry_errors.increment(is_down.into());
        }
    }
}
