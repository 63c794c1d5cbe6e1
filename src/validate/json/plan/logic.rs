//! Rules that read a value again, and the algebra that avoids them where it can.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Count, Names, NodeId, ObjectRule, Plan, Rule, alternatives};
use crate::validate::json::scanner::Kind;

/// Nested lists are joined only up to this length: references can double a list at each step.
const MAX_JOINED: usize = 256;
/// How many fields of a first branch are tried as the tag of a choice.
const MAX_TAG_CANDIDATES: usize = 8;

#[derive(Debug)]
pub enum Logic {
    All(Vec<Rule>),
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

/// A member whose string rules out all branches but one.
#[derive(Debug)]
pub struct Tags {
    pub key: Box<str>,
    pub values: Names,
    /// For each of `values`.
    pub branches: Vec<usize>,
    pub expected: String,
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
        if parts.len() > 1 { Logic::All(parts).into() } else { parts.pop().unwrap_or(Self::Always) }
    }

    /// The rules that must all hold, less those that always do.
    pub fn conjuncts(rules: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
        let mut parts = Vec::new();
        for rule in rules {
            match rule.logic() {
                Some(Logic::All(inner)) if parts.len() + inner.len() <= MAX_JOINED => {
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
    fn parts(&self) -> &[Rule] {
        if let Some(Logic::All(parts)) = self.logic() { parts } else { std::slice::from_ref(self) }
    }

    fn objects(&self) -> impl Iterator<Item = &ObjectRule> {
        self.parts()
            .iter()
            .filter_map(|part| if let Self::Object(object) = part { Some(&**object) } else { None })
    }
}

impl Choice {
    /// Found on first use, since the nodes of a branch's fields are compiled after the branch.
    #[inline]
    pub fn tags(&self, plan: &Plan) -> Option<&Tags> {
        let find = || {
            let fields = self.branches[0].objects().flat_map(|object| &object.fields);
            let listed = fields.filter(|field| listed_strings(plan, field.node).is_some());
            listed.take(MAX_TAG_CANDIDATES).find_map(|field| self.tagged_by(plan, &field.name))
        };
        self.tags.get_or_init(find).as_ref()
    }

    fn tagged_by(&self, plan: &Plan, key: &str) -> Option<Tags> {
        let mut tagged = Vec::new();
        for (index, branch) in self.branches.iter().enumerate() {
            let strings =
                branch.objects().find_map(|object| listed_strings(plan, object.field(key)?.node))?;
            tagged.extend(strings.into_iter().map(|value| (value, index)));
        }
        let values = Names::new(tagged.iter().map(|(value, _)| *value));
        let branches: Vec<_> = tagged.iter().map(|(_, branch)| *branch).collect();
        let distinct = tagged
            .iter()
            .all(|(value, branch)| values.get(value).is_some_and(|first| branches[first] == *branch));
        let expected = alternatives(values.iter().map(|value| format!("{value:?}")));
        distinct.then(|| Tags { key: key.into(), values, branches, expected })
    }
}

/// The strings outside which the node allows nothing.
fn listed_strings(plan: &Plan, node: NodeId) -> Option<Vec<&str>> {
    let node = &plan.nodes[node];
    let only_strings =
        Kind::ALL.iter().all(|kind| *kind == Kind::String || matches!(node.rule(*kind), Rule::Never));
    let mut lists = node.rule(Kind::String).parts().iter().filter_map(|part| match part {
        Rule::String(rule) if only_strings => Some(rule.options()?.0),
        _ => None,
    });
    let first = lists.next()?.iter().collect();
    Some(
        lists.fold(first, |kept: Vec<_>, list| {
            kept.into_iter().filter(|name| list.get(name).is_some()).collect()
        }),
    )
}
