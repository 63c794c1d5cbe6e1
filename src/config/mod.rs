//! The configuration file.

pub mod schema_file;
