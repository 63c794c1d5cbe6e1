//! The Kafka front end.
//!
//! `codec`, `check` and `session` have no sockets and no clock. `connection` drives them.

mod brokers;
pub mod check;
pub mod client;
pub mod codec;
mod connection;
mod quarantine;
mod registry_api;
mod schemas;
pub mod session;
mod settings;

use std::net::SocketAddr;
use std::sync::Arc;

pub use codec::batch::{Compression, Message, encode_batch};
pub use schemas::{Inspector, Schemas};
pub use settings::{Credentials, RegistrySettings, Settings};

use self::brokers::Brokers;
use self::client::Client;
use crate::net::Services;

/// The header of a quarantined record that holds the partition it was sent to.
pub const QUARANTINE_PARTITION: &str = "schemagate.partition";

/// What the connections to one cluster share.
struct Cluster {
    settings: Settings,
    services: Arc<Services>,
    schemas: Arc<Schemas>,
    brokers: Brokers,
    /// The proxy's own role.
    client: Client,
}

/// Binds, and serves in the background until the drain. Gives the bootstrap address.
///
/// `own_registry` is the embedded Confluent API, with no access checks, for calls within the process.
pub async fn start(
    settings: Settings,
    services: Arc<Services>,
    own_registry: Option<axum::Router>,
) -> anyhow::Result<SocketAddr> {
    let cluster = Arc::new(Cluster {
        schemas: Schemas::new(settings.registry.clone(), services.clone(), own_registry)?,
        brokers: Brokers::default(),
        client: Client::new(settings.access.clone()).with_patience(services.limits.quarantine_timeout),
        settings,
        services,
    });
    cluster.open_ports().await
}
