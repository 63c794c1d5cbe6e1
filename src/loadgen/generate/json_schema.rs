//! Documents that are likely to meet a JSON Schema. The caller checks each, and tries again.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Dice, pattern};
use crate::schema::json_schema::{Graph, JsonSchema};

const MAX_STRING: usize = 1 << 20;

/// Resolves the schema's references once, and lends `user` a function that makes documents.
pub fn with_maker<T>(
    schema: &JsonSchema,
    user: impl FnOnce(&dyn Fn(&mut Dice) -> Option<Vec<u8>>) -> T,
) -> anyhow::Result<T> {
    let registry = schema.registry()?;
    let graph = Graph::new(&registry, &schema.base_uri()).map_err(|broken| anyhow::anyhow!(broken.cause))?;
    Ok(user(&|dice| Some(value(&graph, [graph.subschemas.first()?.value], dice)?.to_string().into())))
}

fn value<'a>(graph: &Graph<'a>, of: impl IntoIterator<Item = &'a Value>, dice: &mut Dice) -> Option<Value> {
    dice.nested(|dice| {
        let all = Demands::gather(graph, of.into_iter().collect(), dice)?;
        if let Some(constant) = all.first("const") {
            return Some(constant.clone());
        }
        if let Some(Value::Array(choices)) = all.first("enum") {
            return dice.rng.choice(choices).cloned();
        }
        match all.kind(dice) {
            "object" => all.object(graph, dice),
            "array" => all.array(graph, dice),
            "integer" => Some((all.number(1.0, dice) as i64).into()),
            "number" => Some(all.number(0.25, dice).into()),
            "boolean" => Some(dice.rng.bool().into()),
            "null" => Some(Value::Null),
            _ => all.string(dice).map(Value::from),
        }
    })
}

/// The subschemas that one value must meet, with one branch picked of each choice.
struct Demands<'a>(Vec<&'a Value>);

impl<'a> Demands<'a> {
    fn gather(graph: &Graph<'a>, mut schemas: Vec<&'a Value>, dice: &mut Dice) -> Option<Self> {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            if *schema == false {
                return None;
            }
            let target = graph.id(schema).and_then(|id| graph.subschemas[id].reference);
            let list = |keyword| schema.get(keyword).and_then(Value::as_array);
            let picked = ["anyOf", "oneOf"].map(|keyword| dice.rng.choice(list(keyword)?));
            let applied = list("allOf").into_iter().flatten().chain(picked.into_iter().flatten());
            for more in applied.chain(target.map(|id| graph.subschemas[id].value)) {
                if !schemas.iter().any(|known| std::ptr::eq(*known, more)) {
                    schemas.push(more);
                }
            }
            next += 1;
        }
        Some(Self(schemas))
    }

    fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |schema| schema.get(keyword))
    }

    fn first(&self, keyword: &str) -> Option<&'a Value> {
        self.all(keyword).next()
    }

    /// The bounds that a pair of keywords such as `minItems` and `maxItems` set.
    fn size(&self, least: &str, most: &str) -> (usize, usize) {
        let least = self.all(least).filter_map(Value::as_u64).max().unwrap_or(0);
        let most = self.all(most).filter_map(Value::as_u64).min().unwrap_or(u64::MAX);
        (least as usize, most.max(least) as usize)
    }

    fn kind(&self, dice: &mut Dice) -> &'a str {
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| self.first(keyword).is_some());
        match self.all("type").find(|kind| kind.is_string()).or(self.first("type")) {
            Some(Value::String(kind)) => kind,
            Some(Value::Array(kinds)) => dice.rng.choice(kinds).and_then(Value::as_str).unwrap_or_default(),
            _ if has(&["properties", "required", "additionalProperties"]) => "object",
            _ if has(&["items", "prefixItems", "minItems"]) => "array",
            _ if has(&["minimum", "maximum", "multipleOf"]) => "integer",
            _ => "string",
        }
    }

    fn object(&self, graph: &Graph<'a>, dice: &mut Dice) -> Option<Value> {
        let required: BTreeSet<_> =
            self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        let declared = self.all("properties").filter_map(Value::as_object).flat_map(Map::keys);
        let names: BTreeSet<_> = declared.map(String::as_str).chain(required.iter().copied()).collect();
        let mut object = Map::new();
        for name in names {
            let is_required = required.contains(name);
            if is_required || dice.present() {
                match value(graph, self.all("properties").filter_map(|all| all.get(name)), dice) {
                    Some(member) => drop(object.insert(name.into(), member)),
                    None if is_required => return None,
                    None => {}
                }
            }
        }
        if self.all("additionalProperties").any(Value::is_object) {
            let (least, most) = self.size("minProperties", "maxProperties");
            for _ in object.len()..dice.entries().clamp(least, most) {
                object.insert(dice.word(Dice::WORD), value(graph, self.all("additionalProperties"), dice)?);
            }
        }
        Some(object.into())
    }

    fn array(&self, graph: &Graph<'a>, dice: &mut Dice) -> Option<Value> {
        let tuple = self.all("prefixItems").chain(self.all("items")).find_map(Value::as_array);
        let (least, most) = self.size("minItems", "maxItems");
        let length = tuple.map_or_else(|| dice.array_length(), Vec::len).clamp(least, most);
        let items = dice.array(length, |dice, index| match tuple.and_then(|tuple| tuple.get(index)) {
            Some(schema) => value(graph, [schema], dice),
            None => value(graph, self.all("items").chain(self.all("contains")), dice),
        });
        items.map(Value::from)
    }

    /// A multiple of `step`, unless the schema names its own or leaves no room for one.
    fn number(&self, step: f64, dice: &mut Dice) -> f64 {
        let bound = |keywords: [&str; 2], tighter: fn(f64, f64) -> f64| {
            keywords
                .into_iter()
                .flat_map(|keyword| self.all(keyword))
                .filter_map(Value::as_f64)
                .reduce(tighter)
        };
        let most = bound(["maximum", "exclusiveMaximum"], f64::min);
        let least = bound(["minimum", "exclusiveMinimum"], f64::max);
        let least = least.unwrap_or(most.map_or(0.0, |most| (most - 1000.0).min(0.0)));
        let most = most.unwrap_or(least + dice.number(24) as f64);
        let step = self.all("multipleOf").find_map(Value::as_f64).unwrap_or(step);
        let (mut first, mut last) = ((least / step).ceil() as i64, (most / step).floor() as i64);
        // Whether or not the bounds are exclusive, what lies between them will do.
        if last.saturating_sub(first) >= 2 {
            (first, last) = (first + 1, last - 1);
        }
        if first <= last { dice.rng.i64(first..=last) as f64 * step } else { least.midpoint(most) }
    }

    fn string(&self, dice: &mut Dice) -> Option<String> {
        if let Some(pattern) = self.all("pattern").find_map(Value::as_str) {
            let example = self.all("examples").filter_map(|examples| examples[0].as_str()).next();
            return pattern::matching(pattern, &mut dice.rng).or(example.map(str::to_owned));
        }
        let time = chrono::DateTime::from_timestamp(dice.epoch_millis() / 1000, 0)?;
        let (least, most) = self.size("minLength", "maxLength");
        let length = dice.rng.usize(Dice::WORD).clamp(least, most).min(MAX_STRING);
        let word = dice.word(length..=length);
        Some(match self.all("format").find_map(Value::as_str).unwrap_or_default() {
            "date-time" => time.to_rfc3339(),
            "date" => time.date_naive().to_string(),
            "time" => format!("{}Z", time.time()),
            "duration" => format!("PT{}S", dice.number(10)),
            "email" | "idn-email" => format!("{word}@example.com"),
            "uri" | "iri" => format!("https://example.com/{word}"),
            "json-pointer" => format!("/{word}"),
            "uuid" => dice.uuid(),
            "ipv4" => format!("192.0.2.{}", dice.rng.u8(..)),
            "ipv6" => format!("2001:db8::{:x}", dice.rng.u16(..)),
            _ => word,
        })
    }
}
