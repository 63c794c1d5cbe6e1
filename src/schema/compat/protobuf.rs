//! Whether a Protobuf reader gets the values that the writer meant. Bytes carry only numbers, so most
//! mistakes parse without an error, into the wrong field or the wrong value.

use std::collections::{HashMap, HashSet};

use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{Cardinality, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor, Syntax};

use super::{Direction, Outcome, refuse};
use crate::schema::protobuf::is_opaque;

pub fn reads(reader: &MessageDescriptor, writer: &MessageDescriptor, direction: Direction) -> Outcome {
    // Most clients upload a PROTOBUF schema with no field numbers, which leaves nothing to compare.
    if is_opaque(reader) || is_opaque(writer) {
        return Ok(());
    }
    if reader.full_name() != writer.full_name() {
        return refuse(direction.changes("the root message", reader.full_name(), writer.full_name()));
    }
    // Breadth first, so that a refusal has the shortest path to its field.
    let mut pairs = vec![Pair { reader: reader.clone(), writer: writer.clone(), parent: None }];
    let mut seen = HashSet::from([names(reader, writer)]);
    let mut index = 0;
    while let Some(pair) = pairs.get(index) {
        let nested = Comparison(direction).messages(&pair.reader, &pair.writer).map_err(|refusal| {
            std::iter::successors(pair.parent.as_ref(), |(parent, _)| pairs[*parent].parent.as_ref())
                .fold(refusal, |refusal, (_, field)| refusal.within(field.name()))
        })?;
        for (field, reader, writer) in nested {
            if seen.insert(names(&reader, &writer)) {
                pairs.push(Pair { reader, writer, parent: Some((index, field)) });
            }
        }
        index += 1;
    }
    Ok(())
}

/// Whether two messages have the same definition, apart from comments and the names of files.
pub fn same(one: &MessageDescriptor, other: &MessageDescriptor) -> bool {
    let types = |message: &MessageDescriptor| {
        let parts = |file: &FileDescriptorProto| {
            (file.package.clone(), file.syntax.clone(), file.message_type.clone(), file.enum_type.clone())
        };
        message.parent_pool().file_descriptor_protos().map(parts).collect::<Vec<_>>()
    };
    one.full_name() == other.full_name() && types(one) == types(other)
}

/// Whether the descriptor was made up for Pulsar's PROTOBUF type.
pub fn is_partial(message: &MessageDescriptor) -> bool {
    message.parent_file().messages().any(|sibling| is_opaque(&sibling))
}

/// Whether a field's values under the writer's type are read, unchanged, under the reader's.
fn widens(reader: &str, writer: &str) -> bool {
    reader == writer
        || matches!(
            (writer, reader),
            ("int32" | "enum", "int32" | "int64" | "enum")
                | ("uint32", "uint64" | "int64")
                | ("sint32", "sint64")
                | ("bool", "int32" | "int64" | "uint32" | "uint64")
                | ("string" | "message", "bytes")
        )
}

struct Pair {
    reader: MessageDescriptor,
    writer: MessageDescriptor,
    /// The pair, and its field, that led here.
    parent: Option<(usize, FieldDescriptor)>,
}

fn names(reader: &MessageDescriptor, writer: &MessageDescriptor) -> (String, String) {
    (reader.full_name().to_owned(), writer.full_name().to_owned())
}

type Nested = Vec<(FieldDescriptor, MessageDescriptor, MessageDescriptor)>;

struct Comparison(Direction);

impl Comparison {
    /// Compares the messages' own fields, and returns the messages that they hold.
    fn messages(
        &self,
        reader: &MessageDescriptor,
        writer: &MessageDescriptor,
    ) -> Result<Nested, super::Incompatibility> {
        self.reservations(reader, writer)?;
        let mut nested = Vec::new();
        for field in reader.fields() {
            self.field(&field, writer).map_err(|refusal| refusal.within(field.name()))?;
            let written = writer.get_field(field.number()).map(|written| written.kind());
            if let (Kind::Message(inner), Some(Kind::Message(written))) = (field.kind(), written) {
                nested.push((field, inner, written));
            }
        }
        self.oneofs(reader, writer)?;
        Ok(nested)
    }

    fn reservations(&self, reader: &MessageDescriptor, writer: &MessageDescriptor) -> Outcome {
        let (old, new) = self.0.reorder(reader, writer);
        let is_reserved = |number| old.reserved_ranges().any(|range| range.contains(&number));
        let Some(field) = new.fields().find(|field| is_reserved(field.number())) else { return Ok(()) };
        refuse(format!("reuses the number {}, which the old schema reserves", field.number()))
            .map_err(|refusal| refusal.within(field.name()))
    }

    fn field(&self, field: &FieldDescriptor, writer: &MessageDescriptor) -> Outcome {
        if let Some(moved) = writer.get_field_by_name(field.name()).filter(|it| it.number() != field.number())
        {
            return refuse(self.0.changes("the field's number", field.number(), moved.number()));
        }
        let written = writer.get_field(field.number());
        if let Some(written) = &written {
            self.names(field, written)?;
            self.types(field, written)?;
        }
        if is_required(field) && !written.as_ref().is_some_and(is_required) {
            return refuse(format!(
                "{} requires it, but {} may leave it out",
                self.0.reader(),
                self.0.writer()
            ));
        }
        Ok(())
    }

    /// Only the JSON name can tell a field that was renamed from one that took over a number.
    fn names(&self, field: &FieldDescriptor, written: &FieldDescriptor) -> Outcome {
        let (old, new) = self.0.reorder(field, written);
        if old.name() == new.name() || old.json_name() == new.json_name() {
            return Ok(());
        }
        let mut cause = format!("the number {} is reused: it was {}", old.number(), old.name());
        if !is_partial(new.parent_message()) {
            cause += &format!(". If only the name is new, say so with [json_name = \"{}\"]", old.json_name());
        }
        refuse(cause)
    }

    fn types(&self, field: &FieldDescriptor, written: &FieldDescriptor) -> Outcome {
        let loses_items = written.cardinality() == Cardinality::Repeated
            && (field.cardinality() != Cardinality::Repeated || field.is_map() && !written.is_map());
        if loses_items || !widens(&type_name(field), &type_name(written)) {
            let what = format!("the type of number {}", field.number());
            return refuse(self.0.changes(&what, declaration(field), declaration(written)));
        }
        match (field.kind(), written.kind()) {
            (Kind::Enum(values), Kind::Enum(written)) => self.enums(&values, &written, is_required(field)),
            _ => Ok(()),
        }
    }

    fn enums(&self, values: &EnumDescriptor, written: &EnumDescriptor, required: bool) -> Outcome {
        // A proto2 parser drops a number that it does not know, and then misses the field.
        let must_know = required && values.parent_file().syntax() == Syntax::Proto2;
        written.values().try_for_each(|value| match values.get_value_by_name(value.name()) {
            Some(known) if known.number() != value.number() => {
                let what = format!("the number of {}", value.name());
                refuse(self.0.changes(&what, known.number(), value.number()))
            }
            None if must_know && values.get_value(value.number()).is_none() => {
                let (reader, writer) = (self.0.reader(), self.0.writer());
                refuse(format!("{writer} writes {}, which {reader} lacks in a required field", value.name()))
            }
            _ => Ok(()),
        })
    }

    /// A reader keeps only the last member of a oneof, so the writer must never set two.
    fn oneofs(&self, reader: &MessageDescriptor, writer: &MessageDescriptor) -> Outcome {
        let mut first_members = HashMap::new();
        for written in writer.fields() {
            let Some(oneof) = reader.get_field(written.number()).and_then(|field| field.containing_oneof())
            else {
                continue;
            };
            let first = first_members.entry(oneof.name().to_owned()).or_insert_with(|| written.clone());
            let exclusive = first.containing_oneof().is_some_and(|it| Some(it) == written.containing_oneof());
            if *first != written && !exclusive {
                let (reader, writer) = (self.0.reader(), self.0.writer());
                let (other, oneof) = (first.name(), oneof.name());
                return refuse(format!(
                    "{writer} may set it along with {other}, but {reader} has both in the oneof {oneof}"
                ))
                .map_err(|refusal| refusal.within(written.name()));
            }
        }
        Ok(())
    }
}

fn is_required(field: &FieldDescriptor) -> bool {
    field.cardinality() == Cardinality::Required
}

/// A scalar's name in a `.proto` file, or `enum`, `message` or `group`.
fn type_name(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(_) if field.is_group() => "group".into(),
        Kind::Message(_) => "message".into(),
        Kind::Enum(_) => "enum".into(),
        scalar => format!("{scalar:?}"),
    }
}

fn declaration(field: &FieldDescriptor) -> String {
    match field.kind() {
        _ if field.is_map() => "a map".into(),
        kind if field.is_list() => format!("repeated {kind:?}"),
        kind if field.is_group() => format!("the group {kind:?}"),
        kind => format!("{kind:?}"),
    }
}
