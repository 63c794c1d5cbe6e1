//! The web page that shows what is being refused, from whom, and why.

mod assets;
mod history;
mod outline;
mod overview;
mod topic;
mod trial;

use std::sync::Arc;

use axum::http::header;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};

pub use self::assets::assets;
use self::history::History;
use super::failure::Failure;
use crate::net::Services;
use crate::policy::Topic;
use crate::pulsar::Cluster;

/// What the page reads, under `/api`. The port's token guards it.
pub fn api(services: Arc<Services>, cluster: Option<Arc<Cluster>>) -> Router {
    let history = History::start(&services);
    let page = Page { services, cluster, history };
    Router::new()
        .route("/api/overview", get(overview::get))
        .route("/api/topic", get(topic::get))
        .route("/api/try", post(trial::post))
        .route_layer(middleware::map_response(async |response: Response| {
            ([(header::CACHE_CONTROL, "no-store")], response)
        }))
        .with_state(Arc::new(page))
}

struct Page {
    services: Arc<Services>,
    cluster: Option<Arc<Cluster>>,
    history: Arc<History>,
}

impl Page {
    /// The topic that a person means. A name on the page is taken as it stands, and Pulsar's may be short.
    fn topic(&self, name: &str) -> Result<Topic, Failure> {
        if name.is_empty() {
            return Err(Failure::invalid("name a topic"));
        }
        let listed = || self.services.telemetry.topics().iter().any(|stats| stats.name() == name);
        Ok(if self.cluster.is_some() && !listed() { Topic::pulsar(name) } else { as_it_stands(name) })
    }
}

/// A name that is in its one spelling already, of either protocol.
fn as_it_stands(name: &str) -> Topic {
    Topic::kafka(name)
}
