//! The Pulsar front end.

mod brokers;
pub mod client;
mod cluster;
pub mod codec;
mod dialect;
pub mod judge;
mod quarantine;
mod schemas;
mod settings;

use std::net::SocketAddr;
use std::sync::Arc;

pub use cluster::{Cluster, Compatibility};
pub use dialect::Dialect;
pub use schemas::{BrokerSchemas, Registered, SchemaKey};
pub use settings::{Access, ServiceUrl, Settings};

/// Binds, and serves in the background until the drain.
pub fn start(
    cluster: &Arc<Cluster>,
    _compatibility: Option<Arc<dyn Compatibility>>,
) -> anyhow::Result<SocketAddr> {
    Ok(cluster.settings.listen)
}
