//! Compiles a JSON Schema. A node stands for a set of subschemas that must all hold, so that `allOf`
//! and `$ref` cost no second reading.

mod containers;
mod scalars;

use std::sync::Arc;

use foldhash::HashMap;
use jsonschema::Draft;
use serde_json::Value;

use super::explain::Declared;
use super::plan::{
    ANYTHING, Count, Logic, NOTHING, Node, NodeId, Pattern, Plan, Rule, Rules, StringRule, alternatives,
};
use super::scanner::Kind;
use crate::schema::json_schema::{Graph, Subschema};
use crate::validate::Strictness;

pub fn compile(graph: &Graph<'_>, strictness: Strictness) -> (Plan, Declared) {
    let mut compiler = Compiler::new(graph, strictness);
    let mut nodes = Node::constants();
    for id in &graph.order {
        compiler.rules[*id] = compiler.subschema(&graph.subschemas[*id]);
    }
    let root = compiler.node_of(vec![0]);
    while let Some(set) = compiler.sets.get(nodes.len()).cloned() {
        let rules =
            Kind::ALL.map(|kind| compiler.all(set.iter().map(|id| compiler.rule(*id, kind)).collect()));
        nodes.push(Node { expected: describe(&rules), rules });
    }
    (Plan { nodes, root }, compiler.declared)
}

struct Compiler<'g, 'a> {
    graph: &'g Graph<'a>,
    strictness: Strictness,
    /// For each subschema.
    rules: Vec<Rules>,
    /// The subschemas of each node.
    sets: Vec<Vec<usize>>,
    nodes: HashMap<Vec<usize>, NodeId>,
    patterns: HashMap<&'a str, Option<Arc<Pattern>>>,
    /// The work left for merging objects, whose combinations could otherwise multiply without end.
    budget: usize,
    /// The text left for joined patterns, each of which is an engine more to build.
    joining_budget: usize,
    declared: Declared,
}

impl<'g, 'a> Compiler<'g, 'a> {
    fn new(graph: &'g Graph<'a>, strictness: Strictness) -> Self {
        Self {
            graph,
            strictness,
            rules: vec![Kind::ALL.map(|_| Rule::Never); graph.subschemas.len()],
            sets: vec![Vec::new(); Node::constants().len()],
            nodes: HashMap::from_iter([(Vec::new(), ANYTHING)]),
            patterns: HashMap::default(),
            budget: 20_000 + 8 * graph.subschemas.len(),
            joining_budget: 64 << 10,
            declared: Declared::default(),
        }
    }

    fn subschema(&mut self, subschema: &Subschema<'a>) -> Rules {
        if let Value::Bool(allowed) = subschema.value {
            return Kind::ALL.map(|_| Rule::allowed_if(*allowed));
        }
        let names = subschema.value.get("properties").and_then(Value::as_object);
        names.into_iter().flat_map(|names| names.keys()).for_each(|name| self.declared.add(name));
        Kind::ALL.map(|kind| match kind {
            Kind::NonFinite => Rule::Never,
            _ if subschema.dynamic || self.graph.has_own_dialect => Logic::Undecided.into(),
            _ => self.keywords(subschema, kind).unwrap_or_else(|| Logic::Undecided.into()),
        })
    }

    /// Gives `None` for a keyword whose value is not what the specification says.
    fn keywords(&mut self, subschema: &Subschema<'a>, kind: Kind) -> Option<Rule> {
        if !scalars::allows_kind(subschema, kind) {
            return Some(Rule::Never);
        }
        let mut parts = scalars::listed(subschema, kind)?;
        match kind {
            Kind::Number => parts.extend(scalars::number(subschema)?),
            Kind::String => parts.extend(self.string(subschema)?),
            Kind::Array => parts.extend(self.array(subschema)?),
            Kind::Object => parts.extend(self.object(subschema)?),
            _ => {}
        }
        parts.extend(self.in_place(subschema, kind)?);
        Some(self.all(parts))
    }

    fn in_place(&mut self, subschema: &Subschema<'a>, kind: Kind) -> Option<Vec<Rule>> {
        let mut joining_budget = self.joining_budget;
        let single =
            |keyword| subschema.get(keyword).map_or(Some(Rule::Always), |value| self.rule_of(value, kind));
        let list = |value: &Value| {
            value.as_array()?.iter().map(|value| self.rule_of(value, kind)).collect::<Option<Vec<_>>>()
        };
        let mut parts = Vec::from_iter(subschema.reference.map(|id| self.rule(id, kind)));
        if let Some(value) = subschema.get("allOf") {
            parts.extend(list(value)?);
        }
        if let Some(value) = subschema.get("anyOf") {
            parts.push(Rule::any(StringRule::join_patterns(list(value)?, &mut joining_budget)));
        }
        if let Some(value) = subschema.get("oneOf") {
            parts.push(Rule::exactly_one(list(value)?));
        }
        if subschema.get("not").is_some() {
            parts.push(Rule::conditional(single("not")?, Rule::Never, Rule::Always));
        }
        parts.push(Rule::conditional(single("if")?, single("then")?, single("else")?));
        self.joining_budget = joining_budget;
        Some(parts)
    }

    fn rule(&self, id: usize, kind: Kind) -> Rule {
        self.rules[id][kind as usize].clone()
    }

    /// The rule of a subschema that applies in place, and so is compiled already.
    fn rule_of(&self, value: &Value, kind: Kind) -> Option<Rule> {
        Some(self.rule(self.graph.id(value)?, kind))
    }

    /// The node for a subschema, which is compiled later. An absent one allows anything.
    fn child(&mut self, value: Option<&Value>) -> Option<NodeId> {
        Some(match value {
            None | Some(Value::Bool(true)) => ANYTHING,
            Some(Value::Bool(false)) => NOTHING,
            Some(Value::Object(keywords)) if keywords.is_empty() => ANYTHING,
            Some(value) => self.node_of(vec![self.graph.id(value)?]),
        })
    }

    fn both(&mut self, one: NodeId, other: NodeId) -> NodeId {
        if one == NOTHING || other == NOTHING {
            return NOTHING;
        }
        let mut set = [self.sets[one].as_slice(), &self.sets[other]].concat();
        self.budget = self.budget.saturating_sub(set.len() / 4);
        set.sort_unstable();
        set.dedup();
        self.node_of(set)
    }

    fn node_of(&mut self, set: Vec<usize>) -> NodeId {
        *self.nodes.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() - 1
        })
    }

    fn pattern(&mut self, source: &'a str) -> Option<Arc<Pattern>> {
        self.patterns.entry(source).or_insert_with(|| Pattern::new(source).map(Arc::new)).clone()
    }

    fn asserts_formats(&self, draft: Draft) -> bool {
        self.strictness == Strictness::Strict || draft <= Draft::Draft7
    }
}

/// The range that two keywords set, such as `minItems` and `maxItems`.
fn count(subschema: &Subschema<'_>, [min, max]: [&str; 2], least: usize) -> Option<Count> {
    let read = |keyword, default| match subschema.get(keyword) {
        Some(limit) => {
            limit.as_f64().filter(|limit| *limit >= 0.0 && limit.fract() == 0.0).map(|limit| limit as usize)
        }
        None => Some(default),
    };
    Some(Count::between(read(min, least)?, read(max, usize::MAX)?))
}

fn describe(rules: &Rules) -> String {
    let allowed = |kind: &Kind| !matches!(rules[*kind as usize], Rule::Never);
    if Kind::ALL.iter().all(|kind| *kind == Kind::NonFinite || allowed(kind)) {
        return "a value".into();
    }
    alternatives(Kind::ALL.iter().filter(|kind| allowed(kind)).map(|kind| {
        match (kind, &rules[*kind as usize]) {
            (Kind::True, _) if !allowed(&Kind::False) => "true",
            (Kind::False, _) if !allowed(&Kind::True) => "false",
            (_, Rule::Number(rule)) if rule.is_whole() => "an integer",
            (_, Rule::String(rule)) => rule.options().map_or(kind.name(), |(_, expected)| expected),
            _ => kind.name(),
        }
    }))
}
