//! Random JSON Schemas and documents. They draw on the same few names and values, so that they often match.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const NAMES: [&str; 5] = ["f0", "f1", "f2", "f3", "é"];
const PATTERNS: [&str; 6] = ["^f[0-2]+$", "1", "^.$", "^f3", "^(f0|é)$", "^[^0]{2,4}$"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

pub fn document(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 10 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.i8(-3..6).into(),
        3 => (f64::from(rng.i8(-6..12)) / 2.0).into(),
        4 => name(rng).repeat(rng.usize(..3)).into(),
        5 | 6 => (0..rng.u8(..4)).map(|_| document(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..6)).map(|_| (name(rng), document(rng, depth - 1))).collect(),
    }
}

pub fn schema(rng: &mut Rng, depth: u8) -> Value {
    (0..rng.u8(1..4))
        .map(|_| keyword(rng, depth))
        .map(|(key, value)| (key.into(), value))
        .collect::<Map<_, _>>()
        .into()
}

fn keyword(rng: &mut Rng, depth: u8) -> (&'static str, Value) {
    let pick = |rng: &mut Rng, choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let inner = |rng: &mut Rng| if rng.u8(..8) == 0 { rng.bool().into() } else { schema(rng, depth - 1) };
    match rng.u8(..if depth == 0 { 8 } else { 19 }) {
        0 | 1 => ("type", pick(rng, &TYPES).into()),
        2 => (pick(rng, &["minimum", "maximum", "exclusiveMinimum", "multipleOf"]), rng.u8(1..4).into()),
        3 => {
            let counts = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
            (pick(rng, &counts), rng.u8(..4).into())
        }
        4 => ("enum", json!([document(rng, 0), document(rng, 1)])),
        5 => ("required", json!([name(rng)])),
        6 => ("pattern", pick(rng, &PATTERNS).into()),
        7 => ("uniqueItems", true.into()),
        8..11 => ("properties", (0..3).map(|_| (name(rng), inner(rng))).collect()),
        11 => (pick(rng, &["allOf", "anyOf", "oneOf", "prefixItems"]), json!([inner(rng), inner(rng)])),
        12 => (pick(rng, &["not", "if", "then", "else", "contains", "unevaluatedProperties"]), inner(rng)),
        13 => ("items", json!({"$ref": "#"})),
        14 => {
            let case = |tag| json!({"if": {"properties": {"f0": {"const": tag}}}, "then": inner(rng)});
            ("allOf", NAMES.map(case).into())
        }
        15 => ("oneOf", (0..4).map(|_| json!({"properties": {name(rng): inner(rng)}})).collect()),
        16 => ("anyOf", (0..3).map(|_| json!({"pattern": pick(rng, &PATTERNS)})).collect()),
        _ => (pick(rng, &["items", "additionalProperties"]), inner(rng)),
    }
}

fn name(rng: &mut Rng) -> &'static str {
    NAMES[rng.usize(..NAMES.len())]
}
