//! An Avro definition as a graph of types, with every name resolved.

mod link;
mod outline;

use super::source::read_json;
use super::{SchemaError, Source};

/// An index into [`AvroSchema::types`]. Equal unnamed types share one.
pub type TypeId = usize;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AvroSchema {
    pub types: Vec<Type>,
    pub root: TypeId,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    /// Set only where it is valid for `kind`: the specification ignores it otherwise.
    pub logical: Option<Logical>,
    /// The `java-class` attribute, which tells what Java's JSON writer makes of the type.
    pub java_class: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Name {
    /// With its namespace, as are the aliases.
    pub full: String,
    pub aliases: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub type_id: TypeId,
    /// As written: stock clients give defaults of the wrong type.
    pub default: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Logical {
    Decimal {
        precision: usize,
        scale: usize,
    },
    /// Bytes that hold an unscaled value and its scale.
    BigDecimal,
    Uuid,
    Date,
    TimeMillis,
    TimeMicros,
    Timestamp(Unit),
    LocalTimestamp(Unit),
    Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

impl AvroSchema {
    /// Reads the definition as loosely as brokers and registries do. Imports supply further named types.
    pub fn parse(source: &Source) -> Result<Self, SchemaError> {
        source.check_size()?;
        let mut linker = link::Linker::default();
        let mut add = |name: &str, content: &[u8]| {
            linker.add(&read_json(name, content)?, "").map_err(|error| error.in_file(name))
        };
        for (name, content) in &source.imports {
            add(name, content)?;
        }
        let root = add(&source.name, &source.content)?;
        linker.finish(root).map_err(|error| error.in_file(&source.name))
    }
}

impl Kind {
    /// The name of a record, an enum or a fixed.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Fixed { name, .. } | Self::Enum { name, .. } | Self::Record { name, .. } => Some(name),
            _ => None,
        }
    }
}

/// As it stands in a sentence.
impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Int => "an int",
            Self::Long => "a long",
            Self::Float => "a float",
            Self::Double => "a double",
            Self::Bytes => "bytes",
            Self::String => "a string",
            Self::Array(_) => "an array",
            Self::Map(_) => "a map",
            Self::Union(_) => "a union",
            Self::Fixed { .. } => "the fixed",
            Self::Enum { .. } => "the enum",
            Self::Record { .. } => "the record",
        })?;
        self.name().map_or(Ok(()), |name| write!(f, " {}", name.full))
    }
}
