//! One subschema, read as its draft means it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use jsonschema::{Draft, Validator};
use serde_json::{Value, json};

use crate::schema::json_schema::{Graph, Subschema};

/// References whose target is known only when there is a value.
pub const DYNAMIC: [&str; 2] = ["$dynamicRef", "$recursiveRef"];
/// Keywords whose subschemas evaluate properties and items only in some cases.
pub const CONDITIONAL: [&str; 7] =
    ["anyOf", "oneOf", "if", "dependencies", "dependentSchemas", DYNAMIC[0], DYNAMIC[1]];

/// How often a proof may look at one schema's keywords and values: a few seconds' work.
const MAX_LOOKS: usize = 20_000_000;

/// A schema's subschemas, and those of its patterns that have been compiled.
pub struct Documents<'a> {
    graph: Graph<'a>,
    patterns: RefCell<HashMap<String, Option<Validator>>>,
    looks: Cell<usize>,
}

impl<'a> Documents<'a> {
    pub fn new(graph: Graph<'a>) -> Self {
        Self { graph, patterns: RefCell::default(), looks: Cell::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.looks.get() > MAX_LOOKS
    }

    /// The root's id is 0.
    pub fn node(&'a self, id: usize) -> Node<'a> {
        let subschema = &self.graph.subschemas[id];
        Node { value: subschema.value, draft: subschema.draft, subschema: Some(subschema), documents: self }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub value: &'a Value,
    pub draft: Draft,
    /// None for the list of names that `dependencies` may have in a subschema's place.
    subschema: Option<&'a Subschema<'a>>,
    documents: &'a Documents<'a>,
}

impl<'a> Node<'a> {
    /// A keyword's value, unless this draft ignores it.
    pub fn get(self, keyword: &str) -> Option<&'a Value> {
        self.look(1);
        self.subschema?.get(keyword)
    }

    pub fn look(self, times: usize) {
        self.documents.looks.update(|looks| looks + times);
    }

    pub fn at(self, value: &'a Value) -> Self {
        self.look(1);
        let other = Self { value, subschema: None, ..self };
        self.documents.graph.id(value).map_or(other, |id| self.documents.node(id))
    }

    /// The subschema under a keyword such as `not`.
    pub fn child(self, keyword: &str) -> Option<Self> {
        self.get(keyword).filter(|value| !value.is_array()).map(|value| self.at(value))
    }

    /// The subschemas under a keyword such as `allOf`.
    pub fn list(self, keyword: &str) -> Vec<Self> {
        self.get(keyword).and_then(Value::as_array).into_iter().flatten().map(|it| self.at(it)).collect()
    }

    /// The subschemas under a keyword such as `properties`.
    pub fn named(self, keyword: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let members = self.get(keyword).and_then(Value::as_object).into_iter().flatten();
        members.map(move |(name, value)| (name.as_str(), self.at(value)))
    }

    pub fn is_subschema(self) -> bool {
        self.subschema.is_some()
    }

    pub fn target(self) -> Option<Self> {
        self.subschema?.reference.map(|id| self.documents.node(id))
    }

    /// Adds this subschema to `parts`, with those that always apply along with it.
    pub fn flatten_into(self, parts: &mut Vec<Self>) {
        let mut pending = vec![self];
        while let Some(part) = pending.pop() {
            self.look(parts.len() / 16);
            if !parts.contains(&part) {
                parts.push(part);
                pending.extend(part.target().into_iter().chain(part.list("allOf")));
            }
        }
    }

    /// What `properties` and `patternProperties` ask of one property.
    pub fn declarations(self, name: &str) -> Vec<Self> {
        let by_name =
            self.get("properties").and_then(|properties| properties.get(name)).map(|it| self.at(it));
        let by_pattern = self.named("patternProperties").filter(|(pattern, _)| self.is_match(pattern, name));
        by_name.into_iter().chain(by_pattern.map(|(_, schema)| schema)).collect()
    }

    /// The schema of undeclared properties, and the subschemas whose declarations count.
    pub fn leftovers(self) -> Option<(Self, Vec<Self>)> {
        if let Some(additional) = self.child("additionalProperties") {
            return Some((additional, vec![self]));
        }
        let unevaluated = self.child("unevaluatedProperties")?;
        let mut scope = Vec::new();
        self.flatten_into(&mut scope);
        let takes_all = |part: &Self| part.has_any(&["additionalProperties", "unevaluatedProperties"]);
        (!scope[1..].iter().any(takes_all)).then_some((unevaluated, scope))
    }

    /// The schemas of an array's first items, and that of the rest.
    pub fn items(self) -> (Vec<Self>, Option<Self>) {
        match self.get("items") {
            Some(Value::Array(_)) => (self.list("items"), self.child("additionalItems")),
            _ => (self.list("prefixItems"), self.child("items")),
        }
    }

    pub fn item(self, index: usize) -> Option<Self> {
        let (first, rest) = self.items();
        first.get(index).copied().or(rest)
    }

    pub fn has_any(self, keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.get(keyword).is_some())
    }

    /// By the validator's own dialect of regular expressions.
    pub fn is_match(self, pattern: &str, name: &str) -> bool {
        self.look(1 + name.len());
        let mut patterns = self.documents.patterns.borrow_mut();
        let compile = || jsonschema::validator_for(&json!({ "pattern": pattern })).ok();
        let validator = patterns.entry(pattern.to_owned()).or_insert_with(compile);
        validator.as_ref().is_some_and(|validator| validator.is_valid(&name.into()))
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.value, other.value)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.value, state);
    }
}
