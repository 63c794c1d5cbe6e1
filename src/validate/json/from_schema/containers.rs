//! The keywords for arrays and objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::Value;

use super::{Compiler, count};
use crate::schema::json_schema::Subschema;
use crate::validate::json::plan::{ANYTHING, Logic, NodeId, ObjectRule, Pattern, Rule};
use crate::validate::json::scanner::Kind;

/// By name: the node, and whether the field is required.
type Fields<'n> = BTreeMap<&'n str, (NodeId, bool)>;
type Patterns = Vec<(Arc<Pattern>, NodeId)>;

impl<'a> Compiler<'_, 'a> {
    pub(super) fn array(&mut self, subschema: &Subschema<'a>) -> Option<Vec<Rule>> {
        let (prefix, rest) = match (subschema.get("prefixItems"), subschema.get("items")) {
            (None, Some(Value::Array(prefix))) => (prefix.as_slice(), subschema.get("additionalItems")),
            (None, items) => (&[][..], items),
            (Some(prefix), items) => (prefix.as_array()?.as_slice(), items),
        };
        let prefix = prefix.iter().map(|item| self.child(Some(item))).collect::<Option<_>>()?;
        let mut parts =
            vec![Rule::array(prefix, self.child(rest)?, count(subschema, ["minItems", "maxItems"], 0)?)];
        if let contains @ Some(_) = subschema.get("contains") {
            let allowed = count(subschema, ["minContains", "maxContains"], 1)?;
            parts.push(Logic::Contains(self.child(contains)?, allowed).into());
        }
        if subschema.get("uniqueItems") == Some(&Value::Bool(true)) {
            parts.push(Logic::Unique.into());
        }
        if rest.is_none() && self.child(subschema.get("unevaluatedItems"))? != ANYTHING {
            parts.push(Logic::Undecided.into());
        }
        Some(parts)
    }

    pub(super) fn object(&mut self, subschema: &Subschema<'a>) -> Option<Vec<Rule>> {
        let mut patterns = Vec::new();
        for (source, value) in entries(subschema, "patternProperties") {
            patterns.push((self.pattern(source)?, self.child(Some(value))?));
        }
        let others = self.child(subschema.get("additionalProperties"))?;
        let mut fields = Fields::new();
        for (name, value) in entries(subschema, "properties") {
            let (own, matched) = (self.child(Some(value))?, self.undeclared(&patterns, ANYTHING, name)?);
            fields.insert(name, (self.both(own, matched), false));
        }
        for name in subschema.get("required").map_or(Some(Vec::new()), strings)? {
            let node = fields
                .get(name)
                .map(|(node, _)| *node)
                .or_else(|| self.undeclared(&patterns, others, name))?;
            fields.insert(name, (node, true));
        }
        let count = count(subschema, ["minProperties", "maxProperties"], 0)?;
        let keys = self.child(subschema.get("propertyNames"))?;
        let members = ObjectRule { patterns, count, ..with_fields(&fields, others) };
        let mut parts =
            vec![members.into_rule(), ObjectRule { keys, ..ObjectRule::new([], ANYTHING) }.into_rule()];
        parts.extend(self.dependencies(subschema)?);
        parts.push(self.unevaluated(subschema)?);
        Some(parts)
    }

    /// The node for a member that `properties` does not name.
    fn undeclared(&mut self, patterns: &Patterns, others: NodeId, name: &str) -> Option<NodeId> {
        let (mut matched, mut budget) = (None, 1 << 12);
        for (pattern, node) in patterns {
            if pattern.is_match(name, &mut budget).ok()? {
                matched = Some(self.both(matched.unwrap_or(ANYTHING), *node));
            }
        }
        Some(matched.unwrap_or(others))
    }

    fn dependencies(&self, subschema: &Subschema<'a>) -> Option<Vec<Rule>> {
        let having = |names: Vec<&str>| {
            with_fields(&names.into_iter().map(|name| (name, (ANYTHING, true))).collect(), ANYTHING)
                .into_rule()
        };
        let keywords = ["dependencies", "dependentRequired", "dependentSchemas"];
        let dependencies = keywords.into_iter().flat_map(|keyword| entries(subschema, keyword));
        let rules = dependencies.map(|(name, needs)| {
            let then = strings(needs).map(having).or_else(|| self.rule_of(needs, Kind::Object))?;
            Some(Rule::conditional(having(vec![name]), then, Rule::Always))
        });
        rules.collect()
    }

    /// `unevaluatedProperties`, as far as it can be told from the subschemas that always apply.
    fn unevaluated(&mut self, subschema: &Subschema<'a>) -> Option<Rule> {
        let others = self.child(subschema.get("unevaluatedProperties"))?;
        if others == ANYTHING {
            return Some(Rule::Always);
        }
        let (mut fields, mut patterns, mut certain) = (Fields::new(), Patterns::new(), true);
        let (mut pending, mut visited) = (vec![subschema], HashSet::default());
        while let Some(next) = pending.pop() {
            let nested = !visited.is_empty() && next.get("unevaluatedProperties").is_some();
            if nested || next.get("additionalProperties").is_some() {
                return Some(Rule::Always);
            }
            fields.extend(entries(next, "properties").map(|(name, _)| (name, (ANYTHING, false))));
            for (source, _) in entries(next, "patternProperties") {
                patterns.push((self.pattern(source)?, ANYTHING));
            }
            let all_of = next.get("allOf").and_then(Value::as_array).into_iter().flatten();
            let always: Vec<_> =
                all_of.filter_map(|value| self.graph.id(value)).chain(next.reference).collect();
            certain &= !next.dynamic && always.len() == next.in_place.len();
            pending.extend(
                always.into_iter().filter(|id| visited.insert(*id)).map(|id| &self.graph.subschemas[id]),
            );
            self.budget = self.budget.checked_sub(1)?;
        }
        self.budget = self.budget.checked_sub(fields.len())?;
        let rule = ObjectRule { patterns, ..with_fields(&fields, others) }.into_rule();
        Some(if certain { rule } else { Rule::any([rule, Logic::Undecided.into()]) })
    }

    /// All of the rules, with those for objects merged so that they are read once.
    pub(super) fn all(&mut self, rules: Vec<Rule>) -> Rule {
        let mut parts: Vec<Rule> = Vec::new();
        let mut first_object = None;
        for rule in Rule::conjuncts(rules) {
            if let Rule::Object(other) = &rule {
                let first = *first_object.get_or_insert(parts.len());
                if let Some(Rule::Object(one)) = parts.get(first)
                    && let Some(merged) = self.merge(one, other)
                {
                    parts[first] = Rule::Object(Arc::new(merged));
                    continue;
                }
            }
            parts.push(rule);
        }
        Rule::all(parts)
    }

    fn merge(&mut self, one: &ObjectRule, other: &ObjectRule) -> Option<ObjectRule> {
        let fits = |one: &ObjectRule, other: &ObjectRule| {
            (one.patterns.is_empty() || other.patterns.is_empty() && other.others == ANYTHING)
                && (one.keys == ANYTHING || other.fields.is_empty())
        };
        if !fits(one, other) || !fits(other, one) {
            return None;
        }
        self.budget = self.budget.checked_sub(1 + one.fields.len() + other.fields.len())?;
        let mut fields = Fields::new();
        for name in one.names.iter().chain(other.names.iter()) {
            let [(node, required), (other_node, also)] = [self.member(one, name)?, self.member(other, name)?];
            fields.insert(name, (self.both(node, other_node), required || also));
        }
        Some(ObjectRule {
            patterns: [one.patterns.as_slice(), &other.patterns].concat(),
            keys: self.both(one.keys, other.keys),
            count: one.count.and(other.count),
            ..with_fields(&fields, self.both(one.others, other.others))
        })
    }

    fn member(&mut self, rule: &ObjectRule, name: &str) -> Option<(NodeId, bool)> {
        match rule.field(name) {
            Some(field) => Some((field.node, rule.requires(field))),
            None => Some((self.undeclared(&rule.patterns, rule.others, name)?, false)),
        }
    }
}

fn with_fields(fields: &Fields<'_>, others: NodeId) -> ObjectRule {
    ObjectRule::new(fields.iter().map(|(name, (node, required))| (*name, *node, *required)), others)
}

fn entries<'a>(
    subschema: &Subschema<'a>,
    keyword: &str,
) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let entries = subschema.get(keyword).and_then(Value::as_object).into_iter().flatten();
    entries.map(|(name, value)| (name.as_str(), value))
}

fn strings(list: &Value) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Value::as_str).collect()
}
