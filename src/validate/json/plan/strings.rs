//! What a string must be.

use std::sync::Arc;

use super::{Count, Names, Pattern, Rule, alternatives};
use crate::validate::Reason;
use crate::validate::json::scanner::{Scanner, Text};

/// The most bytes that one character can take: an escaped surrogate pair.
const LONGEST_CHARACTER: usize = 12;

#[derive(Debug)]
pub struct StringRule {
    pub length: Count,
    /// Each with what it expects.
    pub checks: Vec<(Check, String)>,
}

#[derive(Debug)]
pub enum Check {
    /// With the reason to give for any other string.
    Among(Names, Reason),
    Pattern(Arc<Pattern>),
    Format(fn(&str) -> bool),
}

impl StringRule {
    pub fn rule(length: Count, checks: Vec<(Check, String)>) -> Rule {
        if length == Count::ANY && checks.is_empty() {
            return Rule::Always;
        }
        Rule::String(Arc::new(Self { length, checks }))
    }

    pub fn among<'a>(options: impl IntoIterator<Item = &'a str>, reason: Reason) -> Rule {
        let names = Names::new(options);
        let expected = alternatives(names.iter().map(|name| format!("{name:?}")));
        Self::rule(Count::ANY, vec![(Check::Among(names, reason), expected)])
    }

    /// Joins those of the alternatives that only ask for a pattern, so that a string is searched once.
    pub fn join_patterns(branches: Vec<Rule>, budget: &mut usize) -> Vec<Rule> {
        let (patterns, expected): (Vec<_>, Vec<_>) = branches.iter().filter_map(lone_pattern).unzip();
        let Some(joined) = (patterns.len() > 2).then(|| Pattern::any(&patterns, budget)).flatten() else {
            return branches;
        };
        let joined = Self::rule(Count::ANY, vec![(Check::Pattern(joined.into()), alternatives(expected))]);
        branches.into_iter().filter(|branch| lone_pattern(branch).is_none()).chain([joined]).collect()
    }

    #[inline(always)]
    pub fn allows_length(&self, scanner: &Scanner<'_>, text: Text<'_>) -> bool {
        let bytes = text.raw_len();
        if self.length.min > 1 && scanner.is_short_ascii(text) {
            return self.length.allows(bytes);
        }
        let widest = if text.escaped { LONGEST_CHARACTER } else { char::MAX.len_utf8() };
        let plainly =
            bytes <= self.length.max && (bytes + widest - 1) >= self.length.min.saturating_mul(widest);
        plainly || self.length.allows(text.char_count())
    }

    /// The only strings that are allowed, if they are listed, and their description.
    pub fn options(&self) -> Option<(&Names, &str)> {
        self.checks.iter().find_map(|(check, expected)| match check {
            Check::Among(names, _) => Some((names, expected.as_str())),
            _ => None,
        })
    }
}

fn lone_pattern(rule: &Rule) -> Option<(&Pattern, &str)> {
    let Rule::String(rule) = rule else { return None };
    match &rule.checks[..] {
        [(Check::Pattern(pattern), expected)] if rule.length == Count::ANY => Some((pattern, expected)),
        _ => None,
    }
}
