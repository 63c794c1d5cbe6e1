//! The web page that shows what is being refused, from whom, and why.

mod assets;
mod history;
mod outline;
mod overview;
mod topic;
mod trial;

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::json;
use tokio::sync::Semaphore;

pub use self::assets::assets;
use self::history::History;
use crate::net::Services;
use crate::policy::Topic;
use crate::pulsar::Cluster;
use crate::registry::Unavailable;

/// What the page reads, under `/api`. The port's token guards it.
pub fn api(services: Arc<Services>, cluster: Option<Arc<Cluster>>) -> Router {
    let history = History::start(&services);
    let page = Page { services, cluster, history, trials: Semaphore::new(trial::AT_ONCE) };
    Router::new()
        .route("/api/overview", get(overview::get))
        .route("/api/topic", get(topic::get))
        .route("/api/try", post(trial::post))
        .route_layer(middleware::map_response(async |response: Response| {
            ([(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response)
        }))
        .with_state(Arc::new(page))
}

struct Page {
    services: Arc<Services>,
    cluster: Option<Arc<Cluster>>,
    history: Arc<History>,
    trials: Semaphore,
}

impl Page {
    /// The topic that a person means. A name on the page is taken as it stands, and Pulsar's may be short.
    fn topic(&self, name: &str) -> Result<Topic, Problem> {
        if name.is_empty() {
            return Err(Problem(StatusCode::BAD_REQUEST, "name a topic".into()));
        }
        let listed = || self.services.telemetry.topics().iter().any(|stats| stats.name() == name);
        Ok(if self.cluster.is_some() && !listed() { Topic::pulsar(name) } else { as_it_stands(name) })
    }
}

/// A name that is in its one spelling already, of either protocol.
fn as_it_stands(name: &str) -> Topic {
    Topic::kafka(name)
}

struct Problem(StatusCode, String);

impl From<Unavailable> for Problem {
    fn from(cause: Unavailable) -> Self {
        Self(StatusCode::BAD_GATEWAY, format!("the topic's schema cannot be read: {cause}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "message": self.1 }))).into_response()
    }
}
