//! Rules that read a value again, and the algebra that avoids them where it can.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Cases, Count, NodeId, ObjectRule, Plan, Rule, Tags};

/// Nested lists are joined only up to this length: references can double a list at each step.
const MAX_JOINED: usize = 256;

#[derive(Debug)]
pub enum Logic {
    All(All),
    Choice(Choice),
    If {
        condition: Rule,
        then: Rule,
        otherwise: Rule,
    },
    Contains(NodeId, Count),
    Unique,
    /// With what it expects.
    Opaque(Opaque, String),
    /// Only the jsonschema crate, given the whole document, can tell.
    Undecided,
}

#[derive(Debug)]
pub struct All {
    pub parts: Vec<Rule>,
    cases: OnceLock<Option<Cases>>,
}

#[derive(Debug)]
pub struct Choice {
    pub branches: Vec<Rule>,
    /// No more than one branch may match.
    pub exclusive: bool,
    tags: OnceLock<Option<Tags>>,
}

/// A test of the decoded value.
#[derive(Debug)]
pub enum Opaque {
    Among(Vec<Value>),
    Keywords(Box<jsonschema::Validator>),
}

impl From<Logic> for Rule {
    fn from(logic: Logic) -> Self {
        Self::Logic(Arc::new(logic))
    }
}

impl Rule {
    pub fn all(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut parts = Self::conjuncts(rules);
        if parts.iter().any(|part| matches!(part, Self::Never)) {
            return Self::Never;
        }
        // What cannot be decided goes last, so that a plain failure is found first.
        parts.sort_by_key(|part| matches!(part.logic(), Some(Logic::Undecided)));
        if parts.len() > 1 {
            Logic::All(All { parts, cases: OnceLock::new() }).into()
        } else {
            parts.pop().unwrap_or(Self::Always)
        }
    }

    /// The rules that must all hold, less those that always do.
    pub fn conjuncts(rules: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
        let mut parts = Vec::new();
        for rule in rules {
            match rule.logic() {
                Some(Logic::All(All { parts: inner, .. })) if parts.len() + inner.len() <= MAX_JOINED => {
                    parts.extend_from_slice(inner)
                }
                _ if matches!(rule, Self::Always) => {}
                _ => parts.push(rule),
            }
        }
        parts
    }

    pub fn any(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut branches = Vec::new();
        for rule in rules {
            match (&rule, rule.logic()) {
                (Self::Always, _) => return Self::Always,
                (Self::Never, _) => {}
                (_, Some(Logic::Choice(inner)))
                    if !inner.exclusive && branches.len() + inner.branches.len() <= MAX_JOINED =>
                {
                    branches.extend_from_slice(&inner.branches);
                }
                _ => branches.push(rule),
            }
        }
        Self::choice(branches, false)
    }

    pub fn exactly_one(rules: impl IntoIterator<Item = Rule>) -> Self {
        let branches: Vec<_> = rules.into_iter().filter(|rule| !matches!(rule, Self::Never)).collect();
        let certain = branches.iter().filter(|rule| matches!(rule, Self::Always)).count();
        if certain > 1 { Self::Never } else { Self::choice(branches, true) }
    }

    pub fn conditional(condition: Rule, then: Rule, otherwise: Rule) -> Self {
        match (condition, then, otherwise) {
            (Self::Always, rule, _) | (Self::Never, _, rule) | (rule, Self::Always, Self::Never) => rule,
            (_, then, otherwise) if then.identity() == otherwise.identity() => then,
            (condition, then, otherwise) => Logic::If { condition, then, otherwise }.into(),
        }
    }

    fn choice(mut branches: Vec<Rule>, exclusive: bool) -> Self {
        if branches.len() < 2 {
            return branches.pop().unwrap_or(Self::Never);
        }
        Logic::Choice(Choice { branches, exclusive, tags: OnceLock::new() }).into()
    }

    fn logic(&self) -> Option<&Logic> {
        if let Self::Logic(logic) = self { Some(logic) } else { None }
    }

    /// This rule, or each of those that it joins.
    pub(super) fn parts(&self) -> &[Rule] {
        if let Some(Logic::All(all)) = self.logic() { &all.parts } else { std::slice::from_ref(self) }
    }

    /// The condition without which this rule always holds.
    pub(super) fn guard(&self) -> Option<&Rule> {
        match self.logic()? {
            Logic::If { condition, otherwise: Self::Always, .. } => Some(condition),
            _ => None,
        }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &ObjectRule> {
        self.parts()
            .iter()
            .filter_map(|part| if let Self::Object(object) = part { Some(&**object) } else { None })
    }
}

// Tags are found on first use, since the nodes of a rule's fields are compiled after the rule.
impl Choice {
    #[inline]
    pub fn tags(&self, plan: &Plan) -> Option<&Tags> {
        self.tags.get_or_init(|| Tags::find(&self.branches, plan)).as_ref()
    }
}

impl All {
    #[inline]
    pub fn cases(&self, plan: &Plan) -> Option<&Cases> {
        self.cases.get_or_init(|| Cases::find(&self.parts, plan)).as_ref()
    }
}
