//! The subschemas that a payload can meet, with every reference resolved.

use std::sync::Arc;

use foldhash::HashMap;
use jsonschema::{Draft, ReferencingError, Registry, Uri, uri};
use serde_json::Value;

/// How many subschemas may apply to one value, each through the one before. It bounds a check's stack.
const MAX_CHAIN: usize = 128;

const IN_PLACE: &[&str] =
    &["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"];
const TO_CHILDREN: &[&str] = &[
    "properties",
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
];
/// Keywords whose value is an object of subschemas.
const KEYED: &[&str] =
    &["properties", "patternProperties", "dependencies", "dependentSchemas", "$defs", "definitions"];

#[derive(Debug)]
pub struct Graph<'a> {
    /// The root is first.
    pub subschemas: Vec<Subschema<'a>>,
    /// Each subschema comes after those that it applies in place.
    pub order: Vec<usize>,
    /// The longest chain of subschemas that apply to one value.
    pub chain: usize,
    /// A document has a meta-schema of its own, which may switch keywords off.
    pub has_own_dialect: bool,
    ids: HashMap<*const Value, usize>,
}

#[derive(Debug)]
pub struct Subschema<'a> {
    pub value: &'a Value,
    pub draft: Draft,
    /// The target of `$ref`.
    pub reference: Option<usize>,
    /// It has a reference whose target depends on the way by which it was reached.
    pub dynamic: bool,
    /// The subschemas that it applies to the same value.
    pub in_place: Vec<usize>,
    /// The subschemas that it applies to members, keys and items.
    pub children: Vec<usize>,
    base: Arc<Uri<String>>,
}

/// Why a schema has no graph.
#[derive(Debug)]
pub struct Broken {
    pub cause: String,
    /// The string in the schema that is at fault.
    pub text: String,
}

impl<'a> Subschema<'a> {
    /// A keyword's value, if it takes effect here.
    pub fn get(&self, keyword: &str) -> Option<&'a Value> {
        let value = self.value.get(keyword)?;
        let since = match keyword {
            "const" | "contains" | "propertyNames" => Draft::Draft6,
            "if" | "then" | "else" => Draft::Draft7,
            "dependentRequired" | "dependentSchemas" | "minContains" | "maxContains" => Draft::Draft201909,
            "unevaluatedItems" | "unevaluatedProperties" | "$recursiveRef" => Draft::Draft201909,
            "prefixItems" | "$dynamicRef" => Draft::Draft202012,
            _ => Draft::Draft4,
        };
        let hidden_by_reference =
            self.draft <= Draft::Draft7 && keyword != "$ref" && self.value.get("$ref").is_some();
        let lacks_condition = matches!(keyword, "then" | "else") && self.value.get("if").is_none();
        (self.draft >= since && !hidden_by_reference && !lacks_condition).then_some(value)
    }

    fn subschemas(&self, keywords: &[&str]) -> Vec<&'a Value> {
        let mut found = Vec::new();
        for keyword in keywords {
            match self.get(keyword) {
                Some(Value::Array(list)) => found.extend(list),
                Some(Value::Object(keyed)) if KEYED.contains(keyword) => found.extend(keyed.values()),
                single => found.extend(single),
            }
        }
        found.retain(|value| value.is_object() || value.is_boolean());
        found
    }
}

impl<'a> Graph<'a> {
    pub fn new(registry: &'a Registry<'a>, base_uri: &str) -> Result<Self, Broken> {
        let mut graph = Self {
            subschemas: Vec::new(),
            order: Vec::new(),
            chain: 0,
            has_own_dialect: false,
            ids: HashMap::default(),
        };
        let base = uri::from_str(base_uri).map_err(|error| unresolved(base_uri, &error))?;
        graph.follow(registry, &base, "")?;
        graph.link_from(registry, 0)?;
        let dynamic = graph.subschemas.iter().filter(|subschema| subschema.dynamic).count();
        if dynamic > 0 {
            graph.add_definitions(registry)?;
        }
        graph.sort()?;
        // Each dynamic reference may lead on to any other chain.
        graph.chain = graph.subschemas.len().min(graph.chain * (1 + dynamic));
        Ok(graph)
    }

    /// The index of a subschema that [`Subschema::get`] led to.
    pub fn id(&self, value: &Value) -> Option<usize> {
        self.ids.get(&std::ptr::from_ref(value)).copied()
    }

    fn add(&mut self, value: &'a Value, draft: Draft, base: Arc<Uri<String>>) -> usize {
        *self.ids.entry(value).or_insert_with(|| {
            let (in_place, children) = (Vec::new(), Vec::new());
            self.subschemas.push(Subschema {
                value,
                draft,
                reference: None,
                dynamic: false,
                in_place,
                children,
                base,
            });
            self.subschemas.len() - 1
        })
    }

    fn follow(
        &mut self,
        registry: &'a Registry<'a>,
        base: &Uri<String>,
        reference: &str,
    ) -> Result<usize, Broken> {
        let resolved = registry.resolver(base.clone()).lookup(reference);
        let (value, resolver, draft) = resolved.map_err(|error| unresolved(reference, &error))?.into_inner();
        self.has_own_dialect |=
            has_own_dialect(value) || resolver.lookup("").is_ok_and(|root| has_own_dialect(root.contents()));
        Ok(self.add(value, draft, resolver.base_uri()))
    }

    fn descend(
        &mut self,
        registry: &'a Registry<'a>,
        id: usize,
        keywords: &[&str],
    ) -> Result<Vec<usize>, Broken> {
        let parent = &self.subschemas[id];
        let (values, draft, base) = (parent.subschemas(keywords), parent.draft, parent.base.clone());
        let add = |value| {
            self.has_own_dialect |= has_own_dialect(value);
            let draft = registry.detect_draft(draft, value);
            let base = match draft.create_resource_ref(value).id() {
                Some(id) => registry
                    .resolve_uri(&base.as_ref().borrow(), id)
                    .map_err(|error| unresolved(id, &error))?,
                None => base.clone(),
            };
            Ok(self.add(value, draft, base))
        };
        values.into_iter().map(add).collect()
    }

    /// Links the subschemas from this one on, with those that it finds on the way.
    fn link_from(&mut self, registry: &'a Registry<'a>, mut id: usize) -> Result<(), Broken> {
        while let Some(subschema) = self.subschemas.get(id) {
            check_patterns(subschema)?;
            let base = subschema.base.clone();
            let reference = subschema.get("$ref").and_then(Value::as_str);
            let dynamic =
                subschema.get("$dynamicRef").or(subschema.get("$recursiveRef")).and_then(Value::as_str);
            let reference = reference.map(|reference| self.follow(registry, &base, reference)).transpose()?;
            let mut in_place = self.descend(registry, id, IN_PLACE)?;
            in_place.extend(reference);
            let mut children = self.descend(registry, id, TO_CHILDREN)?;
            children.extend(dynamic.map(|reference| self.follow(registry, &base, reference)).transpose()?);
            let subschema = &mut self.subschemas[id];
            (subschema.in_place, subschema.children) = (in_place, children);
            (subschema.reference, subschema.dynamic) = (reference, dynamic.is_some());
            id += 1;
        }
        Ok(())
    }

    /// A dynamic reference can reach definitions that nothing else names.
    fn add_definitions(&mut self, registry: &'a Registry<'a>) -> Result<(), Broken> {
        let mut id = 0;
        while id < self.subschemas.len() {
            let linked = self.subschemas.len();
            self.descend(registry, id, &["$defs", "definitions"])?;
            self.link_from(registry, linked)?;
            id += 1;
        }
        Ok(())
    }

    fn sort(&mut self) -> Result<(), Broken> {
        let mut heights = vec![0; self.subschemas.len()];
        for id in 0..self.subschemas.len() {
            let height = self.visit(id, &mut heights, &mut Vec::new())?;
            self.chain = self.chain.max(height);
        }
        Ok(())
    }

    fn visit(&mut self, id: usize, heights: &mut [usize], path: &mut Vec<usize>) -> Result<usize, Broken> {
        if path.len() + heights[id].max(1) > MAX_CHAIN {
            return Err(
                self.blame(path, &format!("is in a chain of more than {MAX_CHAIN} subschemas for one value"))
            );
        }
        if heights[id] == 0 {
            if path.contains(&id) {
                return Err(self.blame(path, "leads back to itself without descending into the value"));
            }
            path.push(id);
            let mut highest = 0;
            for index in 0..self.subschemas[id].in_place.len() {
                highest = highest.max(self.visit(self.subschemas[id].in_place[index], heights, path)?);
            }
            path.pop();
            heights[id] = highest + 1;
            self.order.push(id);
        }
        Ok(heights[id])
    }

    fn blame(&self, path: &[usize], fault: &str) -> Broken {
        let reference = path.iter().rev().find_map(|id| self.subschemas[*id].get("$ref")?.as_str());
        let text = reference.unwrap_or("#").to_owned();
        Broken { cause: format!("the reference `{text}` {fault}"), text }
    }
}

fn has_own_dialect(schema: &Value) -> bool {
    Draft::default().detect(schema) == Draft::Unknown
}

fn check_patterns(subschema: &Subschema<'_>) -> Result<(), Broken> {
    let keys =
        subschema.get("patternProperties").and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
    let mut patterns = keys.map(String::as_str).chain(subschema.get("pattern").and_then(Value::as_str));
    match patterns.find(|pattern| jsonschema_regex::to_rust_regex(pattern).is_err()) {
        Some(text) => {
            Err(Broken { cause: format!("`{text}` is not a regular expression"), text: text.to_owned() })
        }
        None => Ok(()),
    }
}

fn unresolved(reference: &str, error: &ReferencingError) -> Broken {
    Broken {
        cause: format!("the reference `{reference}` cannot be resolved: {error}"),
        text: reference.to_owned(),
    }
}
