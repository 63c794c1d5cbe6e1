//! Rules in CEL over the decoded message, which they know as `this`.
//!
//! Compiling a rule finds the fields that it reads, its [`Need`]. Only those are decoded, once for all of a
//! topic's rules.

mod compile;
mod decode;
mod evaluate;
mod need;
mod operators;
mod shortcut;
mod value;

use std::sync::Arc;

use crate::schema::Definition;
use crate::validate::Violation;
use compile::Program;
use decode::Decoder;
use need::Need;

/// One compiled expression. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Rule(Arc<Program>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RuleError(String);

impl Rule {
    pub fn compile(expression: &str) -> Result<Self, RuleError> {
        match Program::compile(expression) {
            Ok(program) => Ok(Self(Arc::new(program))),
            Err(cause) => Err(RuleError(format!("the rule `{}` {cause}", compile::excerpt(expression)))),
        }
    }

    /// The text as it was written.
    pub fn expression(&self) -> &str {
        &self.0.text
    }
}

/// Rules with a plan for reading just the fields that they use.
#[derive(Debug)]
pub struct BoundRules {
    rules: Vec<Rule>,
    need: Need,
    decoder: Decoder,
}

impl BoundRules {
    /// With no definition, payloads are read as JSON.
    pub fn new(rules: &[Rule], definition: Option<&Definition>) -> Self {
        let mut need = Need::default();
        rules.iter().for_each(|rule| need.merge(&rule.0.need));
        need.settle();
        Self { rules: rules.to_vec(), need, decoder: Decoder::new(definition) }
    }

    /// Evaluates every rule on a payload that has passed its definition's validator.
    pub fn check(&self, payload: &[u8]) -> Result<(), Violation> {
        let Some(Rule(first)) = self.rules.first() else { return Ok(()) };
        let this = self.decoder.decode(payload, &self.need).map_err(|cause| first.unevaluable(cause))?;
        self.rules.iter().try_for_each(|rule| rule.0.check(this.as_ref()))
    }
}
