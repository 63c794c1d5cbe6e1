//! Whether two subschemas say the same, word for word: a proof that needs no keyword's meaning.

use std::collections::HashSet;

use serde_json::Value;

use super::node::{DYNAMIC, Node};

/// Keywords that bear on no verdict. Definitions count where they are referred to.
const REMARKS: [&str; 9] =
    ["title", "description", "examples", "default", "deprecated", "$comment", "$id", "$defs", "definitions"];

pub fn is_copy<'a>(one: Node<'a>, other: Node<'a>) -> bool {
    let mut seen = HashSet::new();
    let mut pending = vec![(one, other)];
    while let Some((one, other)) = pending.pop() {
        if !seen.insert([one.value, other.value].map(std::ptr::from_ref)) {
            continue;
        }
        let Some(parts) = parts(one, other) else { return false };
        pending.extend(parts.into_iter().map(|(mine, theirs)| (one.at(mine), other.at(theirs))));
        pending.extend(one.target().zip(other.target()));
    }
    true
}

/// The pairs of values that are still to be compared, unless the two already differ.
fn parts<'a>(one: Node<'a>, other: Node<'a>) -> Option<Vec<(&'a Value, &'a Value)>> {
    let is_alike = one.draft == other.draft
        && one.is_subschema() == other.is_subschema()
        && one.target().is_some() == other.target().is_some();
    if !is_alike || one.has_any(&DYNAMIC) {
        return None;
    }
    let counts = |name: &&String| !one.is_subschema() || *name != "$ref" && !REMARKS.contains(&name.as_str());
    match (one.value, other.value) {
        (Value::Object(mine), Value::Object(theirs)) => {
            one.look(mine.len() + theirs.len());
            let names = mine.keys().chain(theirs.keys()).filter(counts);
            names.map(|name| mine.get(name).zip(theirs.get(name))).collect()
        }
        (Value::Array(mine), Value::Array(theirs)) if mine.len() == theirs.len() => {
            Some(mine.iter().zip(theirs).collect())
        }
        (mine, theirs) => (mine == theirs).then(Vec::new),
    }
}
