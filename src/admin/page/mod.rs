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
use crate::kafka;
use crate::net::Services;
use crate::policy::Topic;
use crate::pulsar::Cluster;

/// What the page reads, under `/api`. The port's token guards it.
pub fn api(
    services: Arc<Services>,
    pulsar: Option<Arc<Cluster>>,
    kafka: Option<Arc<kafka::Schemas>>,
) -> Router {
    let history = History::start(&services);
    let page = Page { services, pulsar, kafka, history };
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
    pulsar: Option<Arc<Cluster>>,
    kafka: Option<Arc<kafka::Schemas>>,
    history: Arc<History>,
}

/// Where a topic's schemas are.
enum Home<'a> {
    Pulsar(&'a Cluster),
    Kafka(&'a Arc<kafka::Schemas>),
}

impl Page {
    /// The topic that a person means. A name with no slash is Kafka's, if the proxy serves Kafka.
    fn find(&self, name: &str) -> Result<(Topic, Home<'_>), Failure> {
        let is_listed = || self.services.telemetry.topics().iter().any(|stats| stats.name() == name);
        match (&self.pulsar, &self.kafka) {
            _ if name.is_empty() => Err(Failure::invalid("name a topic")),
            (_, Some(schemas)) if !name.contains('/') => Ok((Topic::kafka(name), Home::Kafka(schemas))),
            (Some(cluster), _) if is_listed() => Ok((as_it_stands(name), Home::Pulsar(cluster))),
            (Some(cluster), _) => Ok((Topic::pulsar(name), Home::Pulsar(cluster))),
            (None, _) => Err(Failure::invalid("a Kafka topic's name has no slash")),
        }
    }
}

/// A name that is in its one spelling already, of either protocol.
fn as_it_stands(name: &str) -> Topic {
    Topic::kafka(name)
}
