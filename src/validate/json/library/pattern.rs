//! `pattern` for the jsonschema crate, whose own limit on backtracking is for each string and not for the message.

use std::cell::Cell;

use jsonschema::json::{Json, Node};
use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use crate::validate::json::plan::{OverBudget, Pattern};

thread_local! {
    /// What the message under way has left, or `None` once it has overrun.
    static BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs a check of a message of this length.
pub fn budgeted<T>(length: usize, check: impl FnOnce() -> T) -> Result<T, OverBudget> {
    BUDGET.set(Some(Pattern::budget(length)));
    let result = check();
    BUDGET.get().map(|_| result).ok_or(OverBudget)
}

pub fn keyword<F: Json>(source: &Value) -> Result<Box<dyn for<'i> Keyword<'i, F>>, ValidationError<'static>> {
    match source.as_str().and_then(Pattern::new) {
        Some(pattern) => Ok(Box::new(Budgeted(pattern))),
        None => Err(ValidationError::schema("`pattern` is not a regular expression")),
    }
}

struct Budgeted(Pattern);

impl<'i, F: Json> Keyword<'i, F> for Budgeted {
    fn validate(&self, instance: F::Node<'i>) -> Result<(), ValidationError<'i>> {
        if Keyword::<F>::is_valid(self, instance) { Ok(()) } else { Err(ValidationError::custom("no match")) }
    }

    fn is_valid(&self, instance: F::Node<'i>) -> bool {
        let (Some(text), Some(mut budget)) = (instance.as_string(), BUDGET.get()) else { return true };
        let matched = self.0.is_match(&text, &mut budget);
        BUDGET.set(matched.is_ok().then_some(budget));
        matched.unwrap_or(true)
    }
}
