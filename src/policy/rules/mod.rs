//! Rules in CEL over the decoded message, which they know as `this`.

use crate::schema::Definition;
use crate::validate::{Reason, Violation};

/// One compiled expression. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Rule;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(String);

impl Rule {
    pub fn compile(_expression: &str) -> Result<Self, RuleError> {
        Err(RuleError("rules are not supported yet".into()))
    }
}

/// Rules with a plan for reading just the fields that they use.
#[derive(Debug)]
pub struct BoundRules;

impl BoundRules {
    /// With no definition, payloads are read as JSON.
    pub fn new(_rules: &[Rule], _definition: Option<&Definition>) -> Self {
        Self
    }

    /// Evaluates every rule on a payload that has passed its definition's validator.
    pub fn check(&self, _payload: &[u8]) -> Result<(), Violation> {
        Err(Violation::new(Reason::Rule, "rules are not supported yet"))
    }
}
