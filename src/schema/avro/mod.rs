//! An Avro definition as a graph of types, with every name resolved.

use super::{SchemaError, Source};

/// An index into [`AvroSchema::types`].
pub type TypeId = usize;

#[derive(Debug, Clone, PartialEq)]
pub struct AvroSchema {
    pub types: Vec<Type>,
    pub root: TypeId,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Type {
    pub kind: Kind,
    /// Set only where it is valid for `kind`: the specification ignores it otherwise.
    pub logical: Option<Logical>,
    /// The `java-class` attribute, which tells what Java's JSON writer makes of the type.
    pub java_class: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed { name: Name, size: usize },
    Enum { name: Name, symbols: Vec<String>, default: Option<String> },
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record { name: Name, fields: Vec<Field> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    /// With its namespace, as are the aliases.
    pub full: String,
    pub aliases: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub type_id: TypeId,
    /// As written: stock clients give defaults of the wrong type.
    pub default: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Logical {
    Decimal { precision: usize, scale: usize },
    Uuid,
    Date,
    TimeMillis,
    TimeMicros,
    Timestamp(Unit),
    LocalTimestamp(Unit),
    Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl AvroSchema {
    pub fn parse(_source: &Source) -> Result<Self, SchemaError> {
        Err(SchemaError::new("Avro is not supported yet"))
    }
}
