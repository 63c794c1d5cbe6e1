//! Topic rules, modes and verdicts.

mod gate;
pub mod quarantine;
pub mod rules;
mod topic;
mod topic_rules;

pub use gate::{Gate, TopicSchema, Verdict};
pub use topic::{Pattern, Topic};
pub use topic_rules::{Contract, Mode, Policy, TopicPolicy, TopicRule};

/// How the text of every refusal starts.
pub const ERROR_PREFIX: &str = "SchemaValidationError";
