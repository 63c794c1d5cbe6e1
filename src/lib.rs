//! schemagate checks every message against its schema before a broker stores it.

pub mod cli;
pub mod config;
pub mod policy;
pub mod schema;
pub mod validate;
pub mod wire;
