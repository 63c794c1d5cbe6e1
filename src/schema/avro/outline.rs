//! Has apache-avro parse one type at a time, mended and with the types inside it left out.
//!
//! Given a whole definition, it would copy each record once for every level and alias around it,
//! drop `java-class`, and refuse the names and defaults that stock clients write.

use apache_avro::Schema;
use apache_avro::schema::{DecimalSchema, InnerDecimalSchema, UnionSchema, UuidSchema};
use serde_json::{Map, Value};

use super::{Logical, Unit};
use crate::schema::SchemaError;

/// Parses `written`, whose type is the built-in `keyword`.
pub(super) fn parse(keyword: &str, written: &Value) -> Result<Schema, SchemaError> {
    let Some(attributes) = written.as_object() else {
        return Schema::parse(keyword.into()).map_err(SchemaError::new);
    };
    let mended = attributes.iter().filter_map(|(key, value)| {
        let value = match key.as_str() {
            "type" if keyword == "error" => "record".into(),
            "type" | "size" | "precision" | "scale" => value.clone(),
            "logicalType" if value.is_string() && !is_container(keyword) => value.clone(),
            "name" => mend_name(value),
            "symbols" => mend_each(value, mend_name),
            "fields" => mend_each(value, mend_field),
            "items" | "values" => "null".into(),
            _ => return None,
        };
        Some((key.clone(), value))
    });
    Schema::parse(Value::Object(mended.collect())).map_err(SchemaError::new)
}

/// Stands for a named type among a union's branches.
pub(super) fn reference(id: usize) -> Result<Schema, SchemaError> {
    Ok(Schema::Ref { name: format!("type_{id}").try_into().map_err(SchemaError::new)? })
}

pub(super) fn union(branches: Vec<Schema>) -> Result<Schema, SchemaError> {
    UnionSchema::new(branches)
        .map(Schema::Union)
        .map_err(|_| SchemaError::new("a union may not hold another union, or the same type twice"))
}

pub(super) fn logical(outline: &Schema) -> Option<Logical> {
    Some(match outline {
        Schema::Decimal(decimal) if fits(decimal) => {
            Logical::Decimal { precision: decimal.precision.get(), scale: decimal.scale }
        }
        Schema::BigDecimal => Logical::BigDecimal,
        Schema::Uuid(UuidSchema::String | UuidSchema::Fixed(_)) => Logical::Uuid,
        Schema::Date => Logical::Date,
        Schema::TimeMillis => Logical::TimeMillis,
        Schema::TimeMicros => Logical::TimeMicros,
        Schema::TimestampMillis => Logical::Timestamp(Unit::Millis),
        Schema::TimestampMicros => Logical::Timestamp(Unit::Micros),
        Schema::TimestampNanos => Logical::Timestamp(Unit::Nanos),
        Schema::LocalTimestampMillis => Logical::LocalTimestamp(Unit::Millis),
        Schema::LocalTimestampMicros => Logical::LocalTimestamp(Unit::Micros),
        Schema::LocalTimestampNanos => Logical::LocalTimestamp(Unit::Nanos),
        Schema::Duration(_) => Logical::Duration,
        _ => return None,
    })
}

/// A fixed too small for its precision makes the logical type invalid.
fn fits(decimal: &DecimalSchema) -> bool {
    let InnerDecimalSchema::Fixed(fixed) = &decimal.inner else { return true };
    decimal.precision.get() as f64 <= (8.0 * fixed.size as f64 - 1.0) * std::f64::consts::LOG10_2
}

fn is_container(keyword: &str) -> bool {
    matches!(keyword, "record" | "error" | "enum" | "array" | "map")
}

fn mend_each(list: &Value, mend: fn(&Value) -> Value) -> Value {
    list.as_array().map_or_else(|| list.clone(), |items| items.iter().map(mend).collect())
}

fn mend_field(field: &Value) -> Value {
    let mut mended = Map::new();
    mended.extend(field.get("name").map(|name| ("name".into(), mend_name(name))));
    mended.extend(field.get("type").map(|_| ("type".into(), "null".into())));
    mended.into()
}

/// Spells out the characters that the specification forbids, so that distinct names stay distinct.
fn mend_name(name: &Value) -> Value {
    let Some(name) = name.as_str() else { return name.clone() };
    let mut mended = String::with_capacity(name.len());
    for character in name.chars() {
        match character {
            'a'..='z' | 'A'..='Z' | '_' => mended.push(character),
            '0'..='9' if !mended.is_empty() => mended.push(character),
            _ => mended.push_str(&format!("_u{:04x}_", u32::from(character))),
        }
    }
    mended.into()
}
