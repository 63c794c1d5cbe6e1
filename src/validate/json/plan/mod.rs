//! What both kinds of definition compile to: for each place in a document, one rule for each kind of value.

mod hints;
mod logic;
mod names;
mod numbers;
mod objects;
mod pattern;
mod strings;
mod tags;

use std::sync::Arc;

pub use hints::key_bit;
pub use logic::{All, Choice, Logic, Opaque};
pub use names::Names;
pub use numbers::{Bound, NumberRule, Whole};
pub use objects::{Field, ObjectRule};
pub use pattern::{OverBudget, Pattern};
pub use strings::{Check, StringRule};
pub use tags::{Cases, Tags};

use super::scanner::Kind;

/// An index into [`Plan::nodes`].
pub type NodeId = usize;
pub const ANYTHING: NodeId = 0;
pub const NOTHING: NodeId = 1;

#[derive(Debug)]
pub struct Plan {
    pub nodes: Vec<Node>,
    pub root: NodeId,
}

#[derive(Debug, Clone)]
pub struct Node {
    /// By [`Kind`].
    pub rules: Rules,
    /// Completes "expected ...".
    pub expected: String,
}

pub type Rules = [Rule; Kind::ALL.len()];

#[derive(Debug, Clone)]
pub enum Rule {
    Never,
    Always,
    Number(Arc<NumberRule>),
    String(Arc<StringRule>),
    Array(Arc<ArrayRule>),
    Object(Arc<ObjectRule>),
    Logic(Arc<Logic>),
}

#[derive(Debug)]
pub struct ArrayRule {
    pub prefix: Vec<NodeId>,
    pub rest: NodeId,
    pub count: Count,
}

/// How many items, members or characters there may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count {
    pub min: usize,
    pub max: usize,
}

impl Node {
    /// The nodes that every plan starts with.
    pub fn constants() -> Vec<Self> {
        let uniform = |rule: Rule, expected: &str| Self {
            rules: Kind::ALL.map(|_| rule.clone()),
            expected: expected.into(),
        };
        vec![uniform(Rule::Always, "any value"), uniform(Rule::Never, "no value")]
    }

    #[inline(always)]
    pub fn allows_booleans(&self) -> bool {
        matches!((self.rule(Kind::True), self.rule(Kind::False)), (Rule::Always, Rule::Always))
    }

    #[inline(always)]
    pub fn rule(&self, kind: Kind) -> &Rule {
        &self.rules[kind as usize]
    }
}

impl Rule {
    pub fn allowed_if(allowed: bool) -> Self {
        if allowed { Self::Always } else { Self::Never }
    }

    pub fn array(prefix: Vec<NodeId>, rest: NodeId, count: Count) -> Self {
        if prefix.is_empty() && rest == ANYTHING && count == Count::ANY {
            return Self::Always;
        }
        Self::Array(Arc::new(ArrayRule { prefix, rest, count }))
    }

    /// Equal for the clones of one rule, and for no others.
    pub fn identity(&self) -> usize {
        match self {
            Self::Never => 0,
            Self::Always => 1,
            Self::Number(rule) => Arc::as_ptr(rule).addr(),
            Self::String(rule) => Arc::as_ptr(rule).addr(),
            Self::Array(rule) => Arc::as_ptr(rule).addr(),
            Self::Object(rule) => Arc::as_ptr(rule).addr(),
            Self::Logic(rule) => Arc::as_ptr(rule).addr(),
        }
    }
}

impl Count {
    pub const ANY: Self = Self { min: 0, max: usize::MAX };

    pub const fn between(min: usize, max: usize) -> Self {
        Self { min, max }
    }

    #[inline(always)]
    pub fn allows(self, count: usize) -> bool {
        self.min <= count && count <= self.max
    }

    pub fn and(self, other: Self) -> Self {
        Self { min: self.min.max(other.min), max: self.max.min(other.max) }
    }
}

/// Joins alternatives as a sentence would, leaving off what would make it long.
pub fn alternatives<T: ToString>(options: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut options = options.into_iter();
    let mut shown: Vec<_> = options.by_ref().take(SHOWN).map(|option| clip(&option.to_string())).collect();
    shown.dedup();
    let last = match options.count() {
        0 => shown.pop().unwrap_or_else(|| "no value".into()),
        more => format!("one of {more} more"),
    };
    if shown.is_empty() { last } else { format!("{} or {last}", shown.join(", ")) }
}

/// Makes text short, and safe for one line of a log.
pub fn clip(text: &str) -> String {
    const SHOWN: usize = 120;
    let mut chars =
        text.chars().map(|next| if next.is_control() { char::REPLACEMENT_CHARACTER } else { next });
    let mut clipped = String::with_capacity(text.len().min(SHOWN));
    clipped.extend(chars.by_ref().take(SHOWN));
    clipped.extend(chars.next().map(|_| '…'));
    clipped
}
