//! Members whose string tells which of many rules can matter, so that the others need not be tried.

use super::{Names, NodeId, Plan, Rule, alternatives};
use crate::validate::json::scanner::Kind;

/// How many fields of a first rule are tried as the tag.
const MAX_CANDIDATES: usize = 8;
/// Fewer conditions are tried faster than their tag is found.
const MIN_CONDITIONS: usize = 3;

/// For a choice: a member whose string rules out all branches but one.
#[derive(Debug)]
pub struct Tags {
    pub key: Box<str>,
    pub values: Names,
    /// For each of `values`.
    pub branches: Vec<usize>,
    pub expected: String,
}

/// For rules that must all hold: a member whose string fails the conditions of most of them.
#[derive(Debug)]
pub struct Cases {
    pub key: Box<str>,
    pub values: Names,
    /// For each of `values`, the rules whose condition it may meet.
    pub guarded: Vec<Vec<usize>>,
    /// The rules that do not hang on the tag.
    pub unguarded: Vec<usize>,
}

impl Tags {
    pub fn find(branches: &[Rule], plan: &Plan) -> Option<Self> {
        candidates(&branches[0], plan).find_map(|key| Self::by(key, branches, plan))
    }

    fn by(key: &str, branches: &[Rule], plan: &Plan) -> Option<Self> {
        let mut tagged = Vec::new();
        for (index, branch) in branches.iter().enumerate() {
            tagged.extend(tags_of(branch, key, plan)?.into_iter().map(|value| (value, index)));
        }
        let values = Names::new(tagged.iter().map(|(value, _)| *value));
        let branches: Vec<_> = tagged.iter().map(|(_, branch)| *branch).collect();
        let distinct = tagged
            .iter()
            .all(|(value, branch)| values.get(value).is_some_and(|first| branches[first] == *branch));
        let expected = alternatives(values.iter().map(|value| format!("{value:?}")));
        distinct.then(|| Self { key: key.into(), values, branches, expected })
    }
}

impl Cases {
    pub fn find(parts: &[Rule], plan: &Plan) -> Option<Self> {
        let first =
            parts.iter().filter_map(Rule::guard).find(|guard| candidates(guard, plan).next().is_some())?;
        candidates(first, plan).find_map(|key| Self::by(key, parts, plan))
    }

    fn by(key: &str, parts: &[Rule], plan: &Plan) -> Option<Self> {
        let (mut tagged, mut unguarded) = (Vec::new(), Vec::new());
        for (index, part) in parts.iter().enumerate() {
            match part.guard().and_then(|guard| tags_of(guard, key, plan)) {
                Some(values) => tagged.extend(values.into_iter().map(|value| (value, index))),
                None => unguarded.push(index),
            }
        }
        let values = Names::new(tagged.iter().map(|(value, _)| *value));
        let mut guarded = vec![Vec::new(); tagged.len()];
        for (value, part) in tagged {
            guarded[values.get(value)?].push(part);
        }
        (parts.len() - unguarded.len() >= MIN_CONDITIONS).then(|| Self {
            key: key.into(),
            values,
            guarded,
            unguarded,
        })
    }
}

fn candidates<'p>(rule: &'p Rule, plan: &'p Plan) -> impl Iterator<Item = &'p str> {
    let fields = rule.objects().flat_map(|object| &object.fields);
    fields
        .filter(|field| listed_strings(plan, field.node).is_some())
        .take(MAX_CANDIDATES)
        .map(|field| &*field.name)
}

/// The strings outside which the rule allows nothing under this key.
fn tags_of<'p>(rule: &Rule, key: &str, plan: &'p Plan) -> Option<Vec<&'p str>> {
    rule.objects().find_map(|object| listed_strings(plan, object.field(key)?.node))
}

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
