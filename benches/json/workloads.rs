//! The messages that are timed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::shapes::Document;
use crate::shapes::Shape::{
    self, Array, Boolean, Double, Int, Long, Map, Nullable, Prose, Symbol, Text, Union,
};

fn record<const N: usize>(fields: [(&str, Shape); N]) -> Shape {
    Shape::Record(fields.map(|(name, shape)| (name.to_owned(), shape)).into())
}

/// About 95 bytes.
pub fn small() -> Shape {
    record([
        ("id", Text(16)),
        ("timestamp", Long),
        ("kind", Symbol(&["VIEW", "CLICK", "PURCHASE"])),
        ("value", Double),
        ("active", Boolean),
    ])
}

/// About 900 bytes.
pub fn medium() -> Shape {
    let address =
        record([("street", Text(28)), ("city", Text(14)), ("postcode", Text(8)), ("country", Text(3))]);
    let customer =
        record([("id", Long), ("name", Text(24)), ("email", Text(32)), ("phone", Nullable(Text(14).into()))]);
    let line = record([("sku", Text(14)), ("title", Text(36)), ("quantity", Int), ("price", Double)]);
    record([
        ("orderId", Text(32)),
        ("createdAt", Long),
        ("status", Symbol(&["OPEN", "PAID", "PACKED", "SHIPPED", "CANCELLED"])),
        ("customer", customer),
        ("shipping", address),
        ("lines", Array(line.into(), 5)),
        ("total", Double),
        ("gift", Boolean),
        ("note", Nullable(Text(60).into())),
        ("tags", Array(Text(10).into(), 3)),
        ("attributes", Map(Text(12).into(), 3)),
    ])
}

/// About 43 KB.
pub fn large() -> Shape {
    record([
        ("batchId", Text(32)),
        ("orders", Array(medium().into(), 32)),
        ("events", Array(small().into(), 150)),
    ])
}

pub fn wide() -> Shape {
    let kinds = [Int, Text(12), Double, Boolean, Nullable(Long.into())];
    Shape::Record(
        (0..300).map(|index| (format!("column_{}", index * 37 % 300), kinds[index % 5].clone())).collect(),
    )
}

/// Records that differ only in their last field, nested in each other.
pub fn unions(depth: usize) -> Shape {
    let inner = if depth == 0 { Text(12) } else { unions(depth - 1) };
    Union(
        ["left", "right", "both"]
            .map(|name| record([("id", Int), ("label", Text(8)), (name, inner.clone())]))
            .into(),
    )
}

pub fn maps() -> Shape {
    record([("counters", Map(Int.into(), 40)), ("labels", Map(Text(16).into(), 20))])
}

pub fn non_ascii() -> Shape {
    record([("author", Prose(3)), ("title", Prose(8)), ("body", Prose(120))])
}

pub fn numbers() -> Shape {
    record([
        ("times", Array(Long.into(), 300)),
        ("readings", Array(Double.into(), 300)),
        ("codes", Array(Int.into(), 300)),
    ])
}

/// The medium message's schema as a contract would tighten it.
pub fn constrained() -> Value {
    let mut schema = medium().json_schema();
    let keywords = [
        ("orderId", json!({"pattern": "^[A-Za-z0-9-]{8,36}$"})),
        ("total", json!({"minimum": -180, "maximum": 100_000})),
        ("tags", json!({"maxItems": 16, "uniqueItems": true})),
        ("customer/properties/name", json!({"minLength": 1, "maxLength": 100})),
        ("shipping/properties/country", json!({"pattern": "^[A-Za-z]+$", "maxLength": 3})),
        ("lines", json!({"minItems": 1})),
        ("lines/items/properties/sku", json!({"pattern": "^\\w{4,20}$"})),
        ("lines/items/properties/title", json!({"minLength": 1, "maxLength": 200})),
        ("lines/items/properties/price", json!({"exclusiveMinimum": -180})),
    ];
    for (place, added) in keywords {
        let subschema =
            schema.pointer_mut(&format!("/properties/{place}")).and_then(Value::as_object_mut).unwrap();
        subschema.extend(added.as_object().unwrap().clone());
    }
    schema
}

/// Gives one value somewhere in the document a type that nothing above allows.
pub fn spoil(mut document: Document, rng: &mut Rng) -> Document {
    *document.any_leaf(rng) = Document::Scalar(json!([[]]));
    document
}
