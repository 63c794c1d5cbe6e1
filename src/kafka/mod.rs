//! The Kafka front end.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::net::Services;

#[derive(Debug, Clone)]
pub struct Settings {
    pub listen: SocketAddr,
}

impl Settings {
    /// Whether schemas come from the proxy's own registry, at `/confluent`.
    pub fn uses_own_registry(&self) -> bool {
        true
    }

    /// Reads certificates and secrets again.
    pub fn reload(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

/// Binds, and serves in the background until the drain. Gives the bootstrap address.
///
/// `own_registry` is the embedded Confluent API, with no access checks, for calls within the process.
pub async fn start(
    _settings: Settings,
    _services: Arc<Services>,
    _own_registry: Option<axum::Router>,
) -> anyhow::Result<SocketAddr> {
    anyhow::bail!("Kafka is not supported yet")
}
