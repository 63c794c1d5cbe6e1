//! What all the connections to one Pulsar cluster share.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::brokers::Brokers;
use super::client::Client;
use super::quarantine::Quarantine;
use super::{BrokerSchemas, Settings};
use crate::net::Services;
use crate::policy::Topic;
use crate::registry::Cache;
use crate::schema::compat::Incompatibility;
use crate::schema::pulsar::PulsarSchema;

pub struct Cluster {
    pub settings: Settings,
    pub services: Arc<Services>,
    /// With the proxy's own role.
    pub client: Arc<Client>,
    pub schemas: Arc<Cache<BrokerSchemas>>,
    pub(super) brokers: Arc<Brokers>,
    pub(super) quarantine: Quarantine,
}

impl Cluster {
    pub fn new(settings: Settings, services: Arc<Services>) -> Arc<Self> {
        let client = Arc::new(Client::new(settings.access.clone()));
        Arc::new(Self {
            schemas: services.cache(BrokerSchemas::new(client.clone())),
            brokers: Brokers::new(settings.access.url.clone(), settings.allow_brokers.clone()).into(),
            // On connections of its own, since a broker stops reading one whose sends it cannot store.
            quarantine: Quarantine::new(Client::new(settings.access.clone()).into()),
            client,
            settings,
            services,
        })
    }

    /// Returns once the cache has taken in a change to a topic's schemas.
    pub async fn schemas_changed(&self, topic: &Topic) {
        // A persistent and a non-persistent topic of one name share their history.
        let history = |topic: &Topic| topic.as_str().trim_start_matches("non-").to_owned();
        let changed = history(topic);
        self.schemas.invalidate(|key| history(&key.topic) == changed).await;
    }
}

/// Checks a schema that a client brings against its topic's history and strategy.
pub trait Compatibility: Send + Sync {
    /// Passes a schema that the topic has already, and any schema where the strategy cannot be read.
    fn check<'a>(
        &'a self,
        topic: &'a Topic,
        schema: &'a PulsarSchema,
    ) -> BoxFuture<'a, Result<(), Incompatibility>>;
}
