//! A type that can be written as an Avro definition and as a JSON Schema, with values to match.
//! The benchmark uses it too.

use fastrand::Rng;
use serde_json::{Map, Value, json};

#[derive(Debug, Clone)]
pub enum Shape {
    Boolean,
    Int,
    Long,
    Double,
    /// ASCII text of up to this length.
    Text(usize),
    /// Text in several scripts, with the odd escape.
    Prose(usize),
    Symbol(&'static [&'static str]),
    Nullable(Box<Shape>),
    /// With about this many items.
    Array(Box<Shape>, usize),
    Map(Box<Shape>, usize),
    Record(Vec<(String, Shape)>),
    Union(Vec<Shape>),
}

/// A value whose members keep their order.
#[derive(Debug, Clone)]
pub enum Document {
    Scalar(Value),
    Array(Vec<Document>),
    Object(Vec<(String, Document)>),
}

impl Shape {
    pub fn avro(&self) -> Value {
        self.avro_numbered(&mut 0)
    }

    fn avro_numbered(&self, names: &mut usize) -> Value {
        *names += 1;
        let name = format!("T{names}");
        match self {
            Self::Boolean => json!("boolean"),
            Self::Int => json!("int"),
            Self::Long => json!("long"),
            Self::Double => json!("double"),
            Self::Text(_) | Self::Prose(_) => json!("string"),
            Self::Symbol(symbols) => json!({"type": "enum", "name": name, "symbols": symbols}),
            Self::Nullable(inner) => json!(["null", inner.avro_numbered(names)]),
            Self::Array(items, _) => json!({"type": "array", "items": items.avro_numbered(names)}),
            Self::Map(values, _) => json!({"type": "map", "values": values.avro_numbered(names)}),
            Self::Record(fields) => {
                let fields = fields
                    .iter()
                    .map(|(name, shape)| json!({"name": name, "type": shape.avro_numbered(names)}));
                json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
            }
            Self::Union(branches) => branches.iter().map(|branch| branch.avro_numbered(names)).collect(),
        }
    }

    /// Allows what the Avro definition allows under `strict`.
    pub fn json_schema(&self) -> Value {
        match self {
            Self::Boolean => json!({"type": "boolean"}),
            Self::Int => json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX}),
            Self::Long => json!({"type": "integer", "minimum": i64::MIN, "maximum": i64::MAX}),
            Self::Double => json!({"type": "number"}),
            Self::Text(_) | Self::Prose(_) => json!({"type": "string"}),
            Self::Symbol(symbols) => json!({"enum": symbols}),
            Self::Nullable(inner) => match inner.json_schema() {
                mut typed if typed["type"].is_string() => {
                    typed["type"] = json!([typed["type"], "null"]);
                    typed
                }
                other => json!({"anyOf": [{"type": "null"}, other]}),
            },
            Self::Array(items, _) => json!({"type": "array", "items": items.json_schema()}),
            Self::Map(values, _) => json!({"type": "object", "additionalProperties": values.json_schema()}),
            Self::Record(fields) => {
                let properties: Map<_, _> =
                    fields.iter().map(|(name, shape)| (name.clone(), shape.json_schema())).collect();
                let required = fields.iter().filter(|(_, shape)| !matches!(shape, Self::Nullable(_)));
                let required: Vec<_> = required.map(|(name, _)| name).collect();
                json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
            }
            Self::Union(branches) => {
                json!({"anyOf": branches.iter().map(Self::json_schema).collect::<Vec<_>>()})
            }
        }
    }

    pub fn generate(&self, rng: &mut Rng) -> Document {
        let about = |count: usize, rng: &mut Rng| 0..rng.usize(count * 3 / 4..=count * 5 / 4);
        Document::Scalar(match self {
            Self::Boolean => rng.bool().into(),
            Self::Int => (rng.i32(-1000..1_000_000) >> rng.u32(0..16)).into(),
            Self::Long => rng.i64(1_600_000_000_000..1_800_000_000_000).into(),
            Self::Double if rng.u8(0..4) == 0 => (rng.f64() * 360.0 - 180.0).into(),
            Self::Double => (f64::from(rng.u32(1..100_000)) / 100.0).into(),
            Self::Text(most) => word(rng, *most).into(),
            Self::Prose(words) => {
                let pieces = ["Grüße ", "東京都", "привет ", "🚚", "naïve ", "مرحبا ", "\"", "the "];
                about(*words, rng).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>().into()
            }
            Self::Symbol(symbols) => symbols[rng.usize(..symbols.len())].into(),
            Self::Nullable(_) if rng.u8(0..3) == 0 => Value::Null,
            Self::Nullable(inner) => return inner.generate(rng),
            Self::Array(items, count) => {
                return Document::Array(about(*count, rng).map(|_| items.generate(rng)).collect());
            }
            Self::Map(values, count) => {
                let members = about(*count, rng)
                    .map(|index| (format!("{}{index}", word(rng, 10)), values.generate(rng)));
                return Document::Object(members.collect());
            }
            Self::Record(fields) => {
                return Document::Object(
                    fields.iter().map(|(name, shape)| (name.clone(), shape.generate(rng))).collect(),
                );
            }
            Self::Union(branches) => return branches[rng.usize(..branches.len())].generate(rng),
        })
    }
}

fn word(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(most / 2..=most)).map(|_| rng.alphabetic()).collect()
}

impl Document {
    pub fn compact(&self) -> String {
        self.write(&mut None)
    }

    /// With every object's keys in an order of their own, and a space after each comma and colon.
    pub fn shuffled(&self, rng: &mut Rng) -> String {
        self.write(&mut Some(rng))
    }

    fn write(&self, shuffle: &mut Option<&mut Rng>) -> String {
        let (comma, colon) = if shuffle.is_some() { (", ", ": ") } else { (",", ":") };
        match self {
            Self::Scalar(value) => value.to_string(),
            Self::Array(items) => {
                format!("[{}]", items.iter().map(|item| item.write(shuffle)).collect::<Vec<_>>().join(comma))
            }
            Self::Object(members) => {
                let members = members
                    .iter()
                    .map(|(key, value)| format!("{}{colon}{}", json!(key), value.write(shuffle)));
                let mut members: Vec<_> = members.collect();
                shuffle.iter_mut().for_each(|rng| rng.shuffle(&mut members));
                format!("{{{}}}", members.join(comma))
            }
        }
    }

    /// One of the innermost values.
    pub fn any_leaf(&mut self, rng: &mut Rng) -> &mut Self {
        let size = match self {
            Self::Scalar(_) => 0,
            Self::Array(items) => items.len(),
            Self::Object(members) => members.len(),
        };
        match (size, self) {
            (1.., Self::Array(items)) => items[rng.usize(..size)].any_leaf(rng),
            (1.., Self::Object(members)) => members[rng.usize(..size)].1.any_leaf(rng),
            (_, leaf) => leaf,
        }
    }
}
