//! schemagate checks every message against its schema before a broker stores it.

pub mod admin;
pub mod cli;
pub mod config;
pub mod kafka;
pub mod loadgen;
pub mod net;
pub mod policy;
pub mod pulsar;
pub mod registry;
pub mod schema;
pub mod server;
pub mod telemetry;
pub mod validate;
pub mod wire;
