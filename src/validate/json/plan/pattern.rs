//! Regular expressions whose cost to one message is bounded.

use std::sync::OnceLock;

use fancy_regex::{Regex, RegexBuilder};
use jsonschema_regex::{PatternAnalysis, RepeatedClass, Search, Sequence};

/// Only look-around and back-references need backtracking. The engine does not tell how many steps a
/// match took, so it is tried under each of these limits in turn, and the message pays for all but the first.
const STEP_LIMITS: [usize; 7] = [1 << 8, 1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20];

/// Reading this much takes about as long as a step.
const BYTES_PER_STEP: usize = 64;

#[derive(Debug)]
pub struct Pattern {
    translated: String,
    shortcut: Option<Shortcut>,
    /// It never backtracks, its automaton is no larger than its text, and it is no join itself.
    joinable: bool,
    /// Each step of backtracking may read on to the end of the text.
    reads_far: bool,
    engines: [OnceLock<Option<Box<Regex>>>; STEP_LIMITS.len()],
}

/// Decides a simple pattern without an engine.
#[derive(Debug)]
enum Shortcut {
    Prefix(String),
    Among(Vec<String>),
    /// Only for ASCII text.
    Sequence(Sequence),
    Class(RepeatedClass),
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
        let mut translated = jsonschema_regex::to_rust_regex(source).ok()?.into_owned();
        let mut shortcut = match jsonschema_regex::analyze_pattern(source) {
            Some(PatternAnalysis::Prefix(prefix)) => Some(Shortcut::Prefix(prefix.into())),
            Some(PatternAnalysis::Exact(text)) => Some(Shortcut::Among(vec![text.into()])),
            Some(PatternAnalysis::Alternation(texts)) => Some(Shortcut::Among(texts)),
            _ => Sequence::compile(&translated).map(Shortcut::Sequence),
        };
        match jsonschema_regex::search_form(source, &translated) {
            Some(Search::RepeatedClass(class)) => shortcut = shortcut.or(Some(Shortcut::Class(class))),
            Some(Search::Collapsed(cheaper)) => translated = cheaper,
            None => {}
        }
        let bare = source.replace("(?:", "");
        let joinable = !["(?", r"\b", r"\B", "{"].iter().any(|form| bare.contains(form))
            && jsonschema_regex::is_valid_ecma_regex(source)
            && regex_syntax::parse(&translated).is_ok();
        Some(Self {
            translated,
            shortcut,
            joinable,
            reads_far: reads_far(source),
            engines: Default::default(),
        })
    }

    /// One pattern that matches what any of these does, if they can be joined within the `budget` of text.
    pub fn any(patterns: &[&Self], budget: &mut usize) -> Option<Self> {
        const BYTES_PER_ENGINE: usize = 1024;
        let bytes =
            patterns.iter().map(|one| one.joinable.then_some(one.translated.len())).sum::<Option<usize>>()?;
        *budget = budget.checked_sub(BYTES_PER_ENGINE + bytes)?;
        let translated =
            Vec::from_iter(patterns.iter().map(|one| format!("(?:{})", one.translated))).join("|");
        let joined = Self {
            translated,
            shortcut: None,
            joinable: false,
            reads_far: false,
            engines: Default::default(),
        };
        joined.engine(0).is_some().then_some(joined)
    }

    #[inline]
    pub fn is_match(&self, text: &str, budget: &mut usize) -> Result<bool, OverBudget> {
        let matched = self.shortcut.as_ref().and_then(|shortcut| match shortcut {
            Shortcut::Prefix(prefix) => Some(text.starts_with(prefix)),
            Shortcut::Among(texts) => Some(texts.iter().any(|other| other == text)),
            Shortcut::Sequence(sequence) => sequence.is_match(text.as_bytes()),
            Shortcut::Class(class) => Some(class.is_match(text)),
        });
        matched.map_or_else(|| self.search(text, budget), Ok)
    }

    fn search(&self, text: &str, budget: &mut usize) -> Result<bool, OverBudget> {
        let weight = 1 + if self.reads_far { text.len() / BYTES_PER_STEP } else { 0 };
        for (rank, limit) in STEP_LIMITS.iter().enumerate() {
            if rank > 0 {
                *budget = budget.checked_sub(limit.saturating_mul(weight)).ok_or(OverBudget)?;
            }
            if let Ok(matched) = self.engine(rank).ok_or(OverBudget)?.is_match(text) {
                return Ok(matched);
            }
        }
        Err(OverBudget)
    }

    fn engine(&self, rank: usize) -> Option<&Regex> {
        let build = || RegexBuilder::new(&self.translated).backtrack_limit(STEP_LIMITS[rank]).build().ok();
        self.engines[rank].get_or_init(|| build().map(Box::new)).as_deref()
    }
}

/// Whether a repetition can be tried from every position: the pattern has no anchor, or looks ahead with one.
fn reads_far(source: &str) -> bool {
    let repeats = |part: &str| part.contains(['*', '+', '{']);
    let mut groups = source.split("(?").skip(1).filter(|group| !group.starts_with(':'));
    !source.starts_with('^') && repeats(source)
        || groups.any(|group| group.split(')').next().is_some_and(repeats))
}
