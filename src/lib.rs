//! schemagate checks every message against its schema before a broker stores it.
//!
//! The validators also work without the proxy:
//!
//! ```
//! use schemagate::schema::{Definition, Format, Source};
//! use schemagate::validate::{Reason, Strictness, Validator};
//!
//! let schema = r#"{"properties": {"amount": {"type": "number"}}}"#;
//! let definition = Definition::parse(&Source::new(Format::JsonSchema, "order.json", schema))?;
//! let validator = Validator::compile(&definition, Strictness::Lenient)?;
//!
//! assert!(validator.check(br#"{"amount": 12.5}"#).is_ok());
//! let violation = validator.check(br#"{"amount": "12.5"}"#).unwrap_err();
//! assert_eq!((violation.reason, violation.path.as_str()), (Reason::WrongType, "amount"));
//! # Ok::<(), schemagate::schema::SchemaError>(())
//! ```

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
