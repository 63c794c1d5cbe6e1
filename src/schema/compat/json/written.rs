//! What is known of the values that a writer may produce. A keyword that is left out of account only
//! widens that set, so whatever is proved of it is true of the writer.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::node::{CONDITIONAL, Node};

/// A set of JSON's types, with whole numbers apart from the others.
pub type Types = u8;

pub const INTEGER: Types = 1;
pub const NUMBER: Types = INTEGER | 2;
pub const STRING: Types = 4;
pub const ARRAY: Types = 8;
pub const OBJECT: Types = 16;
const BOOLEAN: Types = 32;
const NULL: Types = 64;
const ANY: Types = 127;

pub const TYPE_NAMES: [(&str, Types); 7] = [
    ("integer", INTEGER),
    ("number", NUMBER),
    ("string", STRING),
    ("array", ARRAY),
    ("object", OBJECT),
    ("boolean", BOOLEAN),
    ("null", NULL),
];

/// The values that satisfy all of several subschemas.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Written<'a> {
    pub parts: Vec<Node<'a>>,
    pub types: Types,
    /// All that it may be, where an `enum` or a `const` lists that.
    pub values: Option<Vec<&'a Value>>,
}

impl<'a> Written<'a> {
    pub fn all_of(schemas: impl IntoIterator<Item = Node<'a>>) -> Self {
        Self { parts: Vec::new(), types: ANY, values: None }.and(schemas)
    }

    pub fn and(&self, schemas: impl IntoIterator<Item = Node<'a>>) -> Self {
        let mut both = self.clone();
        schemas.into_iter().for_each(|schema| schema.flatten_into(&mut both.parts));
        for &part in &both.parts[self.parts.len()..] {
            both.types &= types_of(part);
            let listed = part.get("enum").and_then(Value::as_array).map(|values| values.iter().collect());
            for listed in listed.into_iter().chain(part.get("const").map(|value| vec![value])) {
                part.look(listed.len());
                match &mut both.values {
                    Some(values) => {
                        part.look(values.len());
                        let listed: HashSet<_> = listed.into_iter().map(outline).collect();
                        values.retain(|value| listed.contains(&outline(value)));
                    }
                    None => both.values = Some(listed),
                }
            }
        }
        both.only(ANY)
    }

    pub fn only(mut self, types: Types) -> Self {
        self.types &= types;
        if let Some(values) = &mut self.values {
            values.retain(|value| type_of(value) & self.types != 0);
            self.types = values.iter().fold(0, |types, value| types | type_of(value));
        }
        self
    }

    /// Whether there is plainly no such value. The look goes far enough to tell tagged variants apart.
    pub fn is_void(&self) -> bool {
        self.is_void_within(2)
    }

    fn is_void_within(&self, depth: u8) -> bool {
        let lacks = |name| self.property(name).is_void_within(depth - 1);
        self.types == 0 || depth > 0 && self.types == OBJECT && self.required().into_iter().any(lacks)
    }

    /// One case for each branch of an `anyOf` or a `oneOf` that is not yet decided.
    pub fn branches(&self) -> Option<Vec<Self>> {
        let choices = self.parts.iter().flat_map(|part| [part.list("anyOf"), part.list("oneOf")]);
        let is_open = |choice: &Vec<_>| !choice.iter().any(|branch| self.parts.contains(branch));
        let choice = choices.filter(|choice| !choice.is_empty()).find(is_open)?;
        Some(choice.into_iter().map(|branch| self.and([branch])).collect())
    }

    /// One case for each listed value, or else for each type, if there are several.
    pub fn kinds(&self) -> Option<Vec<Self>> {
        let cases: Vec<_> = match &self.values {
            Some(values) => (values.iter())
                .map(|&value| Self {
                    parts: self.parts.clone(),
                    types: type_of(value),
                    values: Some(vec![value]),
                })
                .collect(),
            None => (TYPE_NAMES[1..].iter())
                .filter(|(_, types)| self.types & types != 0)
                .map(|&(_, types)| self.clone().only(types))
                .collect(),
        };
        (cases.len() > 1).then_some(cases)
    }

    pub fn keyword(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    pub fn children(&self, keyword: &'static str) -> impl Iterator<Item = Node<'a>> {
        self.parts.iter().filter_map(move |part| part.child(keyword))
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.keyword("required").flat_map(strings).collect()
    }

    pub fn declared(&self) -> BTreeSet<&'a str> {
        self.parts.iter().flat_map(|part| part.named("properties")).map(|(name, _)| name).collect()
    }

    pub fn property(&self, name: &str) -> Self {
        let declared = self.parts.iter().flat_map(|part| part.declarations(name));
        let is_left = |scope: &[Node]| scope.iter().all(|part| part.declarations(name).is_empty());
        let left = self.leftovers().filter(|(_, scope)| is_left(scope)).map(|(schema, _)| schema);
        Self::all_of(declared.chain(left))
    }

    /// Each property that is not [`Written::declared`] falls under one of these, with its pattern if any.
    pub fn undeclared(&self) -> Vec<(Option<&'a str>, Self)> {
        let Some((rest, scope)) = self.leftovers().next() else { return vec![(None, Self::all_of([]))] };
        let patterns = scope.into_iter().flat_map(|part| part.named("patternProperties"));
        let patterns = patterns.map(|(pattern, schema)| (Some(pattern), Self::all_of([schema])));
        patterns.chain([(None, Self::all_of([rest]))]).collect()
    }

    fn leftovers(&self) -> impl Iterator<Item = (Node<'a>, Vec<Node<'a>>)> {
        self.parts.iter().filter_map(|part| {
            let (schema, scope) = part.leftovers()?;
            let is_certain = part.has_any(&["additionalProperties"])
                || !scope.iter().any(|part| part.has_any(&CONDITIONAL));
            is_certain.then_some((schema, scope))
        })
    }

    pub fn item(&self, index: usize) -> Self {
        let is_past_end = self.keyword("maxItems").any(|most| most.as_f64() <= Some(index as f64));
        let item = Self::all_of(self.parts.iter().filter_map(|part| part.item(index)));
        item.only(if is_past_end { 0 } else { ANY })
    }
}

/// The strings of an array, or the one that a value is.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

pub fn types_of(schema: Node) -> Types {
    let Some(names) = schema.get("type") else { return if schema.value == false { 0 } else { ANY } };
    let is_named = |name| strings(names).any(|named| named == name);
    TYPE_NAMES.iter().filter(|(name, _)| is_named(*name)).fold(0, |all, (_, types)| all | types)
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => INTEGER,
        Value::Number(_) => NUMBER & !INTEGER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// The same for equal values, though `1` and `1.0` are written differently, also inside arrays and objects.
fn outline(value: &Value) -> (Types, Option<&str>, Option<u64>, Option<bool>) {
    // Adding zero turns -0 into 0.
    (type_of(value), value.as_str(), value.as_f64().map(|number| (number + 0.0).to_bits()), value.as_bool())
}
