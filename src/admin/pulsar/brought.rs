//! Checks a schema that a client brings, as the gateway checks an upload.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Home;
use super::broker::{Broker, Identity};
use super::call::Target;
use crate::policy::Topic;
use crate::pulsar::{Cluster, Compatibility, SchemaKey};
use crate::registry::Freshness;
use crate::registry::store::{Error, Store, TopicVersion, check_topic_schema};
use crate::schema::compat::{Incompatibility, Strategy};
use crate::schema::pulsar::PulsarSchema;
use crate::telemetry::log::may_log;

/// Well within the half minute that a client gives its producer.
const PATIENCE: Duration = Duration::from_secs(10);
const READS_AT_ONCE: usize = 16;

pub struct Brought {
    store: Store,
    cluster: Arc<Cluster>,
    home: Home,
    reads: Semaphore,
}

/// `None` where there is nothing to compare with.
type Precedent = Option<(Strategy, Vec<TopicVersion>)>;

impl Brought {
    pub fn new(store: Store, cluster: Arc<Cluster>, home: Home) -> Self {
        Self { store, cluster, home, reads: Semaphore::new(READS_AT_ONCE) }
    }

    async fn precedent(&self, topic: &Topic, schema: &PulsarSchema) -> anyhow::Result<Precedent> {
        // Most producers bring the topic's latest schema, which the cache has.
        let key = SchemaKey { topic: topic.clone(), version: None };
        if let Ok(latest) = self.cluster.schemas.get(&key, Freshness::Recent).await
            && latest.value().found.as_ref().is_some_and(|(_, latest)| is_identical(latest, schema))
        {
            return Ok(None);
        }
        let _slot = self.reads.acquire().await?;
        match &self.home {
            Home::Store => {
                Ok(Some((self.store.topic_strategy(topic).await?, self.store.topic_schemas(topic).await?)))
            }
            Home::Broker(broker) => from_broker(broker, topic, schema).await,
        }
    }
}

impl Compatibility for Brought {
    fn check<'a>(
        &'a self,
        topic: &'a Topic,
        schema: &'a PulsarSchema,
    ) -> BoxFuture<'a, Result<(), Incompatibility>> {
        Box::pin(async move {
            let precedent = timeout(PATIENCE, self.precedent(topic, schema)).await;
            match precedent.unwrap_or_else(|_| Err(anyhow!("the broker did not answer in time"))) {
                Ok(Some((strategy, history))) => {
                    // The front end refuses a schema that does not compile, in its own words.
                    if let Err(Error::Incompatible(refusal)) =
                        check_topic_schema(strategy, history, schema.clone()).await
                    {
                        return Err(refusal);
                    }
                }
                Err(cause) if may_log() => {
                    tracing::warn!(topic = topic.as_str(), %cause, "only the broker checks this new schema's compatibility");
                }
                Ok(None) | Err(_) => {}
            }
            Ok(())
        })
    }
}

async fn from_broker(broker: &Broker, topic: &Topic, schema: &PulsarSchema) -> anyhow::Result<Precedent> {
    let target = Target::of(topic).context("the topic's name has no HTTP form")?;
    let listed = broker.get(Identity::Proxy, &target.schemas_path("schemas")).await;
    let listed = listed.map_err(|failure| anyhow!(failure.message))?;
    let history = listed.history().with_context(|| format!("listing its schemas gave {}", listed.status))?;
    let Some(latest) =
        history.last().filter(|_| !history.iter().any(|old| is_identical(&old.schema, schema)))
    else {
        return Ok(None);
    };
    let strategy = broker.strategy(Identity::Proxy, &target, &latest.schema).await;
    let strategy = strategy.map_err(|failure| anyhow!(failure.message))?;
    Ok(Some((strategy.context("the proxy's role may not read its strategy")?, history)))
}

fn is_identical(one: &PulsarSchema, other: &PulsarSchema) -> bool {
    (one.type_number, &one.data) == (other.type_number, &other.data)
}
