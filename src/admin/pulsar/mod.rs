//! Pulsar's schemas API at `/admin/v2`: a gateway to the broker's, or the store's own in the demo.

mod broker;
mod brought;
mod call;
mod gateway;
mod own;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};

pub use self::broker::Broker;

use self::brought::Brought;
use self::call::{Call, Operation};
use super::Settings;
use super::failure::Failure;
use crate::pulsar::{Cluster, Compatibility};
use crate::registry::store::Store;

#[derive(Clone)]
pub struct Backend {
    store: Store,
    cluster: Option<Arc<Cluster>>,
    /// Where topics' schemas are kept, if that can be reached over HTTP.
    home: Option<Home>,
}

#[derive(Clone)]
enum Home {
    Store,
    Broker(Arc<Broker>),
}

impl Backend {
    pub fn new(settings: &Settings, cluster: Option<Arc<Cluster>>) -> Self {
        let broker = || Some(Home::Broker(Arc::new(Broker::new(&cluster.as_ref()?.settings)?)));
        let home = if settings.own_topic_schemas { Some(Home::Store) } else { broker() };
        Self { store: settings.store.clone(), cluster, home }
    }

    pub fn broker(&self) -> Option<Arc<Broker>> {
        match &self.home {
            Some(Home::Broker(broker)) => Some(broker.clone()),
            _ => None,
        }
    }

    pub fn compatibility(self) -> Option<Arc<dyn Compatibility>> {
        Some(Arc::new(Brought::new(self.store, self.cluster?, self.home?)))
    }

    async fn answer(self, operation: Operation, call: Call) -> Result<Response, Failure> {
        let answer = match &self.home {
            Some(Home::Store) => own::answer(&self.store, operation, &call).await,
            Some(Home::Broker(broker)) => gateway::answer(broker, &self.store, operation, &call).await,
            None => {
                let cause = "topics' schemas are kept by the broker: name its HTTP port with --pulsar-admin";
                return Err(Failure::new(StatusCode::NOT_IMPLEMENTED, cause));
            }
        };
        // Also after a failure, which may have come after the change.
        if let (Operation::Upload | Operation::Delete, Some(cluster)) = (operation, &self.cluster) {
            cluster.schemas_changed(&call.target.topic()).await;
        }
        answer
    }
}

pub fn routes(backend: Backend) -> Router {
    use Operation::*;
    let to = |operation| move |State(backend): State<Backend>, call: Call| backend.answer(operation, call);
    let strategy = || get(to(GetStrategy)).put(to(SetStrategy)).post(to(SetStrategy));
    let topic_strategy = || strategy().delete(to(RemoveStrategy));
    Router::new()
        .route(
            "/admin/v2/schemas/{tenant}/{namespace}/{topic}/schema",
            get(to(Get)).post(to(Upload)).delete(to(Delete)),
        )
        .route("/admin/v2/schemas/{tenant}/{namespace}/{topic}/schema/{version}", get(to(Get)))
        .route("/admin/v2/schemas/{tenant}/{namespace}/{topic}/schemas", get(to(List)))
        .route("/admin/v2/schemas/{tenant}/{namespace}/{topic}/metadata", get(to(Metadata)))
        .route("/admin/v2/schemas/{tenant}/{namespace}/{topic}/compatibility", post(to(Test)))
        .route("/admin/v2/schemas/{tenant}/{namespace}/{topic}/version", post(to(FindVersion)))
        .route("/admin/v2/namespaces/{tenant}/{namespace}/schemaCompatibilityStrategy", strategy())
        .route(
            "/admin/v2/persistent/{tenant}/{namespace}/{topic}/schemaCompatibilityStrategy",
            topic_strategy(),
        )
        .route(
            "/admin/v2/non-persistent/{tenant}/{namespace}/{topic}/schemaCompatibilityStrategy",
            topic_strategy(),
        )
        .with_state(backend)
}
