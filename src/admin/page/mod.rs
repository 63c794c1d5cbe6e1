//! The web page that shows what is being refused, from whom, and why.

use std::sync::Arc;

use axum::Router;

use crate::net::Services;
use crate::pulsar::Cluster;

/// The page's own files, which hold no data and so need no token.
pub fn assets() -> Router {
    Router::new()
}

/// What the page reads, under `/api`. The port's token guards it.
pub fn api(_services: Arc<Services>, _cluster: Option<Arc<Cluster>>) -> Router {
    Router::new()
}
