//! Whether a change of schema is safe.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Definition;

/// Pulsar's compatibility strategies. BACKWARD: the new schema reads old data. FORWARD: the reverse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Strategy {
    AlwaysCompatible,
    AlwaysIncompatible,
    Backward,
    BackwardTransitive,
    Forward,
    ForwardTransitive,
    #[default]
    Full,
    FullTransitive,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Incompatibility {
    /// The field at fault; empty for the schema as a whole.
    pub path: String,
    pub cause: String,
}

impl fmt::Display for Incompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.cause)
    }
}

/// Checks `new` against `history`, which runs from the oldest version to the latest.
pub fn check(strategy: Strategy, history: &[&Definition], _new: &Definition) -> Result<(), Incompatibility> {
    if history.is_empty() || strategy == Strategy::AlwaysCompatible {
        return Ok(());
    }
    Err(Incompatibility { path: String::new(), cause: "compatibility is not checked yet".into() })
}
