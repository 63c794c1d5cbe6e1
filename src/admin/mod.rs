//! The admin port: metrics, probes, the registry APIs and the web page.

mod access;
mod body;
mod confluent;
mod entries;
mod failure;
mod feed;
mod named;
mod page;
mod pulsar;
mod registry;
mod server;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Router, middleware};

pub use self::access::Tokens;
pub use self::named::Imports;

use self::access::Access;
use self::registry::Registry;
use crate::kafka;
use crate::net::{self, ServerTls, Services};
use crate::pulsar::{Cluster, Compatibility};
use crate::registry::store::Store;

const OPENAPI: &str = include_str!("openapi.json");

#[derive(Debug, Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    pub tls: Option<ServerTls>,
    pub tokens: Tokens,
    /// Names that this port is reached by, beside addresses and `localhost`.
    pub hosts: Vec<String>,
    pub imports: Imports,
    pub store: Store,
    /// The store is the broker's own registry, as in the demo, so Pulsar's schemas API runs on it.
    pub own_topic_schemas: bool,
}

impl Settings {
    /// Reads certificates and secrets again.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.tls.iter().try_for_each(ServerTls::reload)?;
        self.tokens.reload()
    }
}

pub struct Admin {
    settings: Settings,
    registry: Arc<Registry>,
}

impl Admin {
    /// Opens the store. The contracts that rules bind are in the rulebook when this returns, and follow the store.
    pub async fn open(settings: Settings, services: Arc<Services>) -> anyhow::Result<Self> {
        let registry = Registry::open(settings.store.clone(), settings.imports.clone(), services).await?;
        Ok(Self { settings, registry })
    }

    /// Publishes the rulebook's `stored_references`, after they have changed. Fails if a new one cannot be read.
    pub async fn rebind_contracts(&self) -> anyhow::Result<()> {
        self.registry.rebind().await
    }

    /// The embedded Confluent API, with no access checks, for the Kafka front end to call.
    pub fn confluent_api(&self) -> Router {
        confluent::routes(self.registry.store.clone())
    }

    /// What checks a schema that a client brings, if topics' strategies can be read.
    pub fn compatibility(&self, cluster: &Arc<Cluster>) -> Option<Arc<dyn Compatibility>> {
        pulsar::Backend::new(&self.settings, Some(cluster.clone())).compatibility()
    }

    /// Binds, and serves in the background for as long as the process lives.
    pub fn serve(
        &self,
        cluster: Option<Arc<Cluster>>,
        kafka: Option<Arc<kafka::Schemas>>,
    ) -> anyhow::Result<SocketAddr> {
        let listener = net::bind(self.settings.listen)?;
        let address = listener.local_addr()?;
        tokio::spawn(server::serve(listener, self.settings.tls.clone(), self.routes(cluster, kafka)));
        Ok(address)
    }

    fn routes(&self, cluster: Option<Arc<Cluster>>, kafka: Option<Arc<kafka::Schemas>>) -> Router {
        let services = self.registry.services.clone();
        let backend = pulsar::Backend::new(&self.settings, cluster.clone());
        let access = Arc::new(Access::new(&self.settings, backend.broker()));
        let contracts = named::routes().merge(entries::routes()).merge(feed::routes());
        let apis = contracts
            .with_state(self.registry.clone())
            .merge(pulsar::routes(backend))
            .nest("/confluent", self.confluent_api())
            .merge(page::api(services.clone(), cluster, kafka))
            .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI)))
            .fallback((StatusCode::NOT_FOUND, "there is no such call: /openapi.json lists them"))
            .layer(DefaultBodyLimit::max(body::MAX_BYTES))
            .layer(middleware::from_fn_with_state(body::Budget::default(), body::admit))
            .layer(middleware::from_fn_with_state(access.clone(), access::guard_api))
            .layer(middleware::from_fn(failure::shape));

        let draining = services.draining.clone();
        let ready = move || async move {
            if draining.is_cancelled() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
        };
        page::assets()
            .route("/metrics", get(move || async move { services.metrics() }))
            .route_layer(middleware::from_fn_with_state(access, access::guard_public))
            .route("/live", get(StatusCode::OK))
            .route("/ready", get(ready))
            .merge(apis)
    }
}
