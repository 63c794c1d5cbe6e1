//! Regular expressions whose cost to one message is bounded.

use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};
use jsonschema_regex::Sequence;

/// Only look-around and back-references need backtracking. The engine does not tell how many steps a
/// match took, so it is tried under each of these limits in turn, and the message pays for all but the first.
const STEP_LIMITS: [usize; 7] = [1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20];

/// Reading this much takes about as long as a step.
const BYTES_PER_STEP: usize = 64;

#[derive(Debug)]
pub struct Pattern {
    translated: String,
    /// Decides simple patterns for ASCII text without an engine.
    sequence: Option<Sequence>,
    /// Each step of backtracking may read on to the end of the text.
    reads_far: bool,
    engines: [OnceLock<Option<Box<Regex>>>; STEP_LIMITS.len()],
}

/// A match needed more backtracking than the message had left.
#[derive(Debug)]
pub struct OverBudget;

impl Pattern {
    /// The backtracking steps that a message of this length may take in all.
    pub fn budget(length: usize) -> usize {
        (2 << 20) + 32 * length
    }

    /// From ECMA 262 syntax.
    pub fn new(source: &str) -> Option<Self> {
        let translated = jsonschema_regex::to_rust_regex(source).ok()?.into_owned();
        Some(Self {
            sequence: Sequence::compile(&translated),
            reads_far: reads_far(source),
            translated,
            engines: Default::default(),
        })
    }

    #[inline]
    pub fn is_match(&self, text: &str, budget: &mut usize) -> Result<bool, OverBudget> {
        match self.sequence.as_ref().and_then(|sequence| sequence.is_match(text.as_bytes())) {
            Some(matched) => Ok(matched),
            None => self.search(text, budget),
        }
    }

    fn search(&self, text: &str, budget: &mut usize) -> Result<bool, OverBudget> {
        let weight = 1 + if self.reads_far { text.len() / BYTES_PER_STEP } else { 0 };
        for (engine, limit) in self.engines.iter().zip(STEP_LIMITS) {
            if limit > STEP_LIMITS[0] {
                *budget = budget.checked_sub(limit.saturating_mul(weight)).ok_or(OverBudget)?;
            }
            let build =
                || RegexBuilder::new(&self.translated).backtrack_limit(limit).build().ok().map(Box::new);
            if let Ok(matched) = engine.get_or_init(build).as_ref().ok_or(OverBudget)?.is_match(text) {
                return Ok(matched);
            }
        }
        Err(OverBudget)
    }
}

/// Whether a repetition can be tried from every position: the pattern has no anchor, or looks ahead with one.
fn reads_far(source: &str) -> bool {
    let repeats = |part: &str| part.contains(['*', '+', '{']);
    let mut groups = source.split("(?").skip(1).filter(|group| !group.starts_with(':'));
    !source.starts_with('^') && repeats(source)
        || groups.any(|group| group.split(')').next().is_some_and(repeats))
}
