//! Seeded schemas and documents, drawn from so few names and values that they often meet.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::shapes::Shape;

const KEYS: &[&str] = &["a", "b", "ab", "é", "a_name_longer_than_the_window_of_the_scanner"];
const SPELLINGS: &[&str] = &[r#""\u0061""#, r#""\u00e9""#];
const TYPES: &[&str] = &["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: &[&str] = &[
    "^a",
    "b$",
    "^[a-z]{2}$",
    "^(?!a)",
    "\\d",
    "^.$",
    "é",
    "^ab$",
    "^(a|abc)$",
    "^[^b]{1,2}$",
    "[a-c]{2,3}",
    "\\bb",
];
const FORMATS: &[&str] =
    &["date", "email", "uuid", "hostname", "ipv4", "uri", "duration", "regex", "json-pointer", "own"];
const NUMBERS: &[&str] = &[
    "0",
    "1",
    "2",
    "-1",
    "3",
    "9",
    "10",
    "100",
    "-10",
    "0.5",
    "1.0",
    "1.5",
    "-0.5",
    "-1.0",
    "2.5",
    "9.75",
    "1e1",
    "25e-1",
    "0.0",
    "-0.0",
    "9.99999999999999999999",
    "2147483648",
    "9007199254740993",
    "9007199254740992.0",
    "-9223372036854775808",
    "18446744073709551615",
];
const STRINGS: &[&str] = &[
    r#""""#,
    r#""a""#,
    r#""\u0061""#,
    r#""b""#,
    r#""ab""#,
    r#""abc""#,
    r#""é""#,
    r#""🚚""#,
    r#""\ud83d\ude9a""#,
    r#""(""#,
    r#""2024-02-29""#,
    r#""a@b.c""#,
    r#""P1D""#,
    r#""1.2.3.4""#,
    r#""\n""#,
];

fn pick<'a>(rng: &mut Rng, options: &[&'a str]) -> &'a str {
    options[rng.usize(..options.len())]
}

fn some<'a>(rng: &mut Rng, options: &[&'a str]) -> Vec<&'a str> {
    let count = rng.usize(1..=3);
    rng.choose_multiple(options.iter().copied(), count)
}

/// JSON text, with repeated keys and uneven spaces.
pub fn document(rng: &mut Rng, depth: usize) -> String {
    let space = |rng: &mut Rng| pick(rng, &["", "", "", " ", "\r\n\t"]);
    let text = match rng.u8(..if depth == 0 { 5 } else { 11 }) {
        0 => pick(rng, &["null", "true", "false"]).into(),
        1 | 2 => pick(rng, NUMBERS).into(),
        3 | 4 => pick(rng, STRINGS).into(),
        5 | 6 => {
            format!("[{}]", (0..rng.u8(..4)).map(|_| document(rng, depth - 1)).collect::<Vec<_>>().join(","))
        }
        _ => {
            let members = (0..rng.u8(..4)).map(|_| {
                let key = if rng.u8(..10) == 0 {
                    pick(rng, SPELLINGS).into()
                } else {
                    json!(pick(rng, KEYS)).to_string()
                };
                format!("{}{key}{}:{}", space(rng), space(rng), document(rng, depth - 1))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
    };
    format!("{}{text}{}", space(rng), space(rng))
}

/// Changes, adds or drops a byte or two.
pub fn damage(rng: &mut Rng, text: &str) -> Vec<u8> {
    const BYTES: &[u8] = b"\"\\{}[],:.-+eE01 \n\0uNnt\x1f\x7f\xc3\xff";
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.u8(1..=2) {
        let at = rng.usize(..=bytes.len());
        let end = (at + rng.usize(..2)).min(bytes.len());
        bytes.splice(at..end, rng.bool().then(|| BYTES[rng.usize(..BYTES.len())]));
    }
    bytes
}

pub struct Schemas<'r> {
    pub rng: &'r mut Rng,
    pub draft_4: bool,
    pub has_prefix_items: bool,
}

impl Schemas<'_> {
    pub fn root(&mut self, draft: &str) -> Value {
        let mut root = self.keywords(3, false);
        root.insert("definitions".into(), json!({"shared": self.keywords(0, false)}));
        root["definitions"]["shared"].as_object_mut().unwrap().remove("$ref");
        root.insert("$schema".into(), draft.into());
        root.into()
    }

    /// Only `inside` a value may a subschema refer to the root.
    fn subschema(&mut self, depth: usize, inside: bool) -> Value {
        if !self.draft_4 && self.rng.u8(..10) == 0 {
            self.rng.bool().into()
        } else {
            self.keywords(depth, inside).into()
        }
    }

    fn keywords(&mut self, depth: usize, inside: bool) -> Map<String, Value> {
        let mut keywords = Map::new();
        for _ in 0..self.rng.usize(1..=2 + depth / 2) {
            let more = if depth > 0 && self.rng.u8(..3) > 0 {
                self.applicator(depth - 1, inside)
            } else {
                self.assertion(inside)
            };
            keywords.extend(more.as_object().unwrap().clone());
        }
        keywords
    }

    fn assertion(&mut self, inside: bool) -> Value {
        let rng = &mut *self.rng;
        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        let counts = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
        match rng.u8(..14) {
            0 | 1 => json!({"type": some(rng, TYPES)}),
            2 => json!({"enum": [parse(&document(rng, 1)), "ba"]}),
            3 => json!({"const": parse(&document(rng, 0))}),
            4 => json!({pick(rng, &["minimum", "maximum"]): parse(pick(rng, NUMBERS))}),
            5 if self.draft_4 => {
                json!({"maximum": parse(pick(rng, NUMBERS)), "exclusiveMaximum": rng.bool()})
            }
            5 => json!({pick(rng, &["exclusiveMinimum", "exclusiveMaximum"]): parse(pick(rng, NUMBERS))}),
            6 => json!({"multipleOf": parse(pick(rng, &["2", "0.5", "0.1"]))}),
            7 => json!({pick(rng, &counts): rng.u8(..4)}),
            8 => json!({"pattern": pick(rng, PATTERNS)}),
            9 => json!({"format": pick(rng, FORMATS)}),
            10 => json!({"uniqueItems": true}),
            11 => json!({"required": some(rng, KEYS)}),
            12 => {
                json!({pick(rng, &["dependencies", "dependentRequired"]): {pick(rng, KEYS): some(rng, KEYS)}})
            }
            _ => json!({"$ref": if inside && rng.bool() { "#" } else { "#/definitions/shared" }}),
        }
    }

    fn applicator(&mut self, depth: usize, inside: bool) -> Value {
        let of_children =
            ["additionalProperties", "unevaluatedProperties", "propertyNames", "items", "unevaluatedItems"];
        match self.rng.u8(..17) {
            0..=2 => json!({"properties": self.keyed(KEYS, depth, true)}),
            3 => json!({"patternProperties": self.keyed(PATTERNS, depth, true)}),
            4 | 5 => json!({pick(self.rng, &of_children): self.subschema(depth, true)}),
            6 if self.has_prefix_items => json!({"prefixItems": self.list(depth, true)}),
            6 => json!({"items": self.list(depth, true), "additionalItems": self.subschema(depth, true)}),
            7 => {
                json!({"contains": self.subschema(depth, true), pick(self.rng, &["minContains", "maxContains"]): self.rng.u8(..3)})
            }
            8..=10 => json!({pick(self.rng, &["allOf", "anyOf", "oneOf"]): self.list(depth, inside)}),
            11 => ["if", pick(self.rng, &["then", "else", "not"])]
                .into_iter()
                .map(|it| (it, self.subschema(depth, inside)))
                .collect(),
            12 => {
                json!({pick(self.rng, &["dependencies", "dependentSchemas"]): self.keyed(KEYS, depth, inside)})
            }
            13 => json!({"anyOf": ([(); 4].map(|()| json!({"pattern": pick(self.rng, PATTERNS)})))}),
            14 => {
                let cases = ["a", "b", "ab", pick(self.rng, &["a", "é"])].map(|tag| {
                    let required = if self.rng.bool() { "a" } else { "b" };
                    let condition = json!({"properties": {"a": {"enum": [tag]}}, "required": [required]});
                    json!({"if": condition, "then": self.subschema(depth, inside)})
                });
                json!({"allOf": cases})
            }
            15 => {
                let branches = [(); 4].map(|()| json!({"properties": self.keyed(KEYS, depth, true)}));
                json!({pick(self.rng, &["anyOf", "oneOf"]): branches})
            }
            _ => {
                let tagged = ["a", "b", pick(self.rng, &["a", "ab"])].map(
                    |tag| json!({"properties": {"a": {"enum": [tag]}, "b": self.subschema(depth, true)}}),
                );
                json!({pick(self.rng, &["anyOf", "oneOf"]): tagged})
            }
        }
    }

    fn list(&mut self, depth: usize, inside: bool) -> Value {
        (0..self.rng.u8(1..=3)).map(|_| self.subschema(depth, inside)).collect()
    }

    fn keyed(&mut self, keys: &[&str], depth: usize, inside: bool) -> Value {
        some(self.rng, keys).into_iter().map(|key| (key, self.subschema(depth, inside))).collect()
    }
}

pub fn shape(rng: &mut Rng, depth: usize) -> Shape {
    match rng.u8(..if depth == 0 { 7 } else { 16 }) {
        0 => Shape::Boolean,
        1 => Shape::Int,
        2 => Shape::Long,
        3 => Shape::Double,
        4 => Shape::Text(40),
        5 => Shape::Prose(4),
        6 => Shape::Symbol(&["a", "ab", "b"]),
        7 | 8 => match shape(rng, depth - 1) {
            union @ (Shape::Nullable(_) | Shape::Union(_)) => union,
            other => Shape::Nullable(other.into()),
        },
        9 => Shape::Array(shape(rng, depth - 1).into(), 2),
        10 => Shape::Map(shape(rng, depth - 1).into(), 2),
        11 => Shape::Union(vec![record(rng, depth - 1), Shape::Int, record(rng, depth - 1), Shape::Double]),
        _ => record(rng, depth - 1),
    }
}

fn record(rng: &mut Rng, depth: usize) -> Shape {
    let names = some(rng, &["a", "b", "ab", "id", KEYS[4]]);
    Shape::Record(names.into_iter().map(|name| (name.into(), shape(rng, depth))).collect())
}
