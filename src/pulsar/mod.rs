//! The Pulsar front end: a pure codec and session, and a thin driver around them.

mod brokers;
pub mod client;
mod cluster;
pub mod codec;
mod dialect;
mod driver;
pub mod judge;
mod quarantine;
mod schemas;
pub mod session;
mod settings;

pub use brokers::Brokers;
pub use cluster::{Cluster, Compatibility};
pub use dialect::Dialect;
pub use driver::start;
pub use schemas::{BrokerSchemas, Registered, SchemaKey};
pub use settings::{Access, ServiceUrl, Settings};
