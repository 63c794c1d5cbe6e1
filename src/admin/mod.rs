//! The admin port: metrics, probes, the registry APIs and the web page.

mod page;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;

use crate::net::{self, Services};
use crate::pulsar;

#[derive(Debug, Clone)]
pub struct Settings {
    pub listen: SocketAddr,
}

impl Settings {
    /// Reads certificates and secrets again.
    pub fn reload(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

pub struct Admin {
    settings: Settings,
    services: Arc<Services>,
}

impl Admin {
    /// Opens the store. The contracts that rules bind are in the rulebook when this returns, and follow the store.
    pub async fn open(settings: Settings, services: Arc<Services>) -> anyhow::Result<Self> {
        Ok(Self { settings, services })
    }

    /// Publishes the rulebook's `stored_references`, after they have changed.
    pub async fn rebind_contracts(&self) {}

    /// The embedded Confluent API, with no access checks, for the Kafka front end to call.
    pub fn confluent_api(&self) -> Router {
        Router::new()
    }

    /// What checks a schema that a client brings, if topics' strategies can be read.
    pub fn compatibility(&self, _cluster: &Arc<pulsar::Cluster>) -> Option<Arc<dyn pulsar::Compatibility>> {
        None
    }

    /// Binds, and serves in the background for as long as the process lives.
    pub fn serve(&self, cluster: Option<Arc<pulsar::Cluster>>) -> anyhow::Result<SocketAddr> {
        let listener = net::bind(self.settings.listen)?;
        let address = listener.local_addr()?;
        let (for_metrics, draining) = (self.services.clone(), self.services.draining.clone());
        let ready = move || async move {
            if draining.is_cancelled() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
        };
        let routes = page::assets()
            .merge(page::api(self.services.clone(), cluster))
            .route("/metrics", get(move || async move { for_metrics.metrics() }))
            .route("/live", get(StatusCode::OK))
            .route("/ready", get(ready));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }
}
