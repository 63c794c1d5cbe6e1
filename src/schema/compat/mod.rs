//! Whether a change of schema is safe: whether a reader with one schema can read all that the other writes.

mod avro;
mod json;
mod protobuf;
mod walk;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::primitive::Charset;
use super::primitive::Primitive::Text;
use super::{Definition, KeyValue};

/// Pulsar's compatibility strategies. BACKWARD: the new schema reads old data. FORWARD: the reverse.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Strategy {
    /// Any change is allowed
    #[value(alias = "always_compatible")]
    AlwaysCompatible,
    /// No change is allowed
    #[value(alias = "always_incompatible")]
    AlwaysIncompatible,
    /// The new schema reads the latest version's data
    Backward,
    /// The new schema reads every version's data
    #[value(alias = "backward_transitive")]
    BackwardTransitive,
    /// The latest version reads the new schema's data
    Forward,
    /// Every version reads the new schema's data
    #[value(alias = "forward_transitive")]
    ForwardTransitive,
    /// Both backward and forward
    #[default]
    Full,
    /// Both backward and forward, with every version
    #[value(alias = "full_transitive")]
    FullTransitive,
}

impl Strategy {
    /// The part of `history`, oldest first, that a new version is compared with.
    pub fn versions<T>(self, history: &[T]) -> &[T] {
        match self {
            Self::BackwardTransitive | Self::ForwardTransitive | Self::FullTransitive => history,
            _ => &history[history.len().saturating_sub(1)..],
        }
    }

    fn directions(self) -> &'static [Direction] {
        match self {
            Self::AlwaysCompatible | Self::AlwaysIncompatible => &[],
            Self::Backward | Self::BackwardTransitive => &[Direction::Backward],
            Self::Forward | Self::ForwardTransitive => &[Direction::Forward],
            Self::Full | Self::FullTransitive => &[Direction::Backward, Direction::Forward],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Incompatibility {
    /// The field at fault; empty for the schema as a whole.
    pub path: String,
    pub cause: String,
}

impl Incompatibility {
    /// Puts a field's name, or `[]` for an array's items, in front of the path. A long path keeps its end.
    fn within(mut self, step: &str) -> Self {
        const MAX_PATH: usize = 512;
        let step = match self.path.len() {
            ..MAX_PATH => step,
            _ if self.path.starts_with('…') => return self,
            _ => "…",
        };
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }
}

impl fmt::Display for Incompatibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.cause),
            path => write!(f, "{path}: {}", self.cause),
        }
    }
}

/// Checks `new` against `history`, which runs from the oldest version to the latest.
pub fn check(strategy: Strategy, history: &[&Definition], new: &Definition) -> Result<(), Incompatibility> {
    for (age, old) in strategy.versions(history).iter().rev().enumerate() {
        check_version(strategy, old, new).map_err(|mut refusal| {
            if age > 0 {
                refusal.cause += &format!(" (the old schema is the version {age} before the latest)");
            }
            refusal
        })?;
    }
    Ok(())
}

type Outcome = Result<(), Incompatibility>;

fn refuse<T>(cause: impl Into<String>) -> Result<T, Incompatibility> {
    Err(Incompatibility { path: String::new(), cause: cause.into() })
}

/// Which of the two schemas reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Direction {
    Backward,
    Forward,
}

impl Direction {
    fn reader(self) -> &'static str {
        if self == Self::Backward { "the new schema" } else { "the old schema" }
    }

    fn writer(self) -> &'static str {
        if self == Self::Backward { "the old schema" } else { "the new schema" }
    }

    /// Turns a reader's and a writer's part into the old and the new one, or back.
    fn reorder<T>(self, first: T, second: T) -> (T, T) {
        if self == Self::Backward { (second, first) } else { (first, second) }
    }

    /// Words a difference as the change that the author made.
    fn changes<T: fmt::Display>(self, what: &str, reader: T, writer: T) -> String {
        let (old, new) = self.reorder(reader, writer);
        format!("{what} changes from {old} to {new}")
    }
}

fn check_version(strategy: Strategy, old: &Definition, new: &Definition) -> Outcome {
    if strategy == Strategy::AlwaysIncompatible && !same(old, new) {
        return refuse("the strategy ALWAYS_INCOMPATIBLE allows no change");
    }
    strategy.directions().iter().try_for_each(|&direction| {
        let (reader, writer) = direction.reorder(old, new);
        reads(reader, writer, direction)
    })
}

fn reads(reader: &Definition, writer: &Definition, direction: Direction) -> Outcome {
    use Definition::*;
    match (reader, writer) {
        _ if same(reader, writer) => Ok(()),
        (Avro(reader), Avro(writer)) | (AvroJson(reader), AvroJson(writer)) => {
            walk::with_room(|| avro::reads(reader, writer, direction))
        }
        (JsonSchema(reader), JsonSchema(writer)) => {
            walk::with_room(|| json::reads(reader, writer, direction))
        }
        (Protobuf(read), Protobuf(written)) if type_name(reader) == type_name(writer) => {
            protobuf::reads(read, written, direction)
        }
        (Primitive(Text(reader)), Primitive(Text(writer))) => match (reader, writer) {
            (Charset::Utf8, Charset::Ascii) => Ok(()),
            _ => refuse(direction.changes("the character set", reader.name(), writer.name())),
        },
        (KeyValue(reader), KeyValue(writer)) => reads_halves(reader, writer, direction),
        _ => refuse(direction.changes("the schema's type", type_name(reader), type_name(writer))),
    }
}

fn reads_halves(reader: &KeyValue, writer: &KeyValue, direction: Direction) -> Outcome {
    if reader.separated != writer.separated {
        let encoding = |halves: &KeyValue| if halves.separated { "SEPARATED" } else { "INLINE" };
        return refuse(direction.changes("the encoding", encoding(reader), encoding(writer)));
    }
    reads(&reader.key, &writer.key, direction).map_err(|refusal| refusal.within("key"))?;
    reads(&reader.value, &writer.value, direction).map_err(|refusal| refusal.within("value"))
}

fn same(one: &Definition, other: &Definition) -> bool {
    use Definition::*;
    match (one, other) {
        (Bytes, Bytes) => true,
        (Primitive(one), Primitive(other)) => one == other,
        (Avro(one), Avro(other)) | (AvroJson(one), AvroJson(other)) => one == other,
        (JsonSchema(one), JsonSchema(other)) => one == other,
        (Protobuf(one), Protobuf(other)) => protobuf::same(one, other),
        (KeyValue(one), KeyValue(other)) => {
            one.separated == other.separated && same(&one.key, &other.key) && same(&one.value, &other.value)
        }
        _ => false,
    }
}

fn type_name(definition: &Definition) -> &'static str {
    match definition {
        Definition::Bytes => "BYTES",
        Definition::Avro(_) => "AVRO",
        Definition::AvroJson(_) => "JSON",
        Definition::JsonSchema(_) => "JSON Schema",
        Definition::Primitive(primitive) => primitive.name(),
        Definition::Protobuf(message) if protobuf::is_partial(message) => "PROTOBUF",
        Definition::Protobuf(_) => "PROTOBUF_NATIVE",
        Definition::KeyValue(_) => "KEY_VALUE",
    }
}
