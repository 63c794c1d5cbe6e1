//! Readable text for a definition whose source is not at hand, or is binary.

use std::fmt::Write;

use prost_reflect::{FieldDescriptor, MessageDescriptor};

use crate::schema::Definition;
use crate::schema::avro::{AvroSchema, Kind, TypeId};

pub fn of(definition: &Definition) -> Option<String> {
    match definition {
        Definition::JsonSchema(schema) => Some(schema.root.to_string()),
        Definition::Avro(schema) | Definition::AvroJson(schema) => Some(avro(schema)),
        Definition::Protobuf(root) => Some(protobuf(root)),
        Definition::Bytes | Definition::Primitive(_) | Definition::KeyValue(_) => None,
    }
}

fn avro(schema: &AvroSchema) -> String {
    let others = (0..schema.types.len()).filter(|&id| id != schema.root);
    let declarations = std::iter::once(schema.root).chain(others).map(|id| match &schema.types[id].kind {
        Kind::Record { name, fields } => {
            let fields =
                fields.iter().map(|field| format!("{} {}", avro_type(schema, field.type_id), field.name));
            block("record", &name.full, fields)
        }
        Kind::Enum { name, symbols, .. } => block("enum", &name.full, symbols.iter().cloned()),
        _ if id == schema.root => avro_type(schema, id) + "\n",
        _ => String::new(),
    });
    declarations.collect()
}

/// Ends at named types, which are the only way back to a type already met.
fn avro_type(schema: &AvroSchema, id: TypeId) -> String {
    match &schema.types[id].kind {
        Kind::Record { name, .. } | Kind::Enum { name, .. } => short(&name.full).into(),
        Kind::Fixed { size, .. } => format!("fixed({size})"),
        Kind::Array(item) => format!("array<{}>", avro_type(schema, *item)),
        Kind::Map(value) => format!("map<{}>", avro_type(schema, *value)),
        Kind::Union(branches) => {
            branches.iter().map(|&id| avro_type(schema, id)).collect::<Vec<_>>().join(" | ")
        }
        primitive => format!("{primitive:?}").to_lowercase(),
    }
}

/// The root, then the other messages and the enums of its file.
fn protobuf(root: &MessageDescriptor) -> String {
    let (pool, file) = (root.parent_pool(), root.parent_file());
    let others = pool
        .all_messages()
        .filter(|other| other != root && other.parent_file() == file && !other.is_map_entry());
    let messages = std::iter::once(root.clone())
        .chain(others)
        .map(|message| block("message", message.full_name(), message.fields().map(protobuf_field)));
    let enums = pool.all_enums().filter(|found| found.parent_file() == file).map(|found| {
        block(
            "enum",
            found.full_name(),
            found.values().map(|value| format!("{} = {}", value.name(), value.number())),
        )
    });
    messages.chain(enums).collect()
}

fn protobuf_field(field: FieldDescriptor) -> String {
    let type_of = |field: &FieldDescriptor| short(&format!("{:?}", field.kind())).to_owned();
    let kind = match field.kind().as_message().filter(|_| field.is_map()) {
        Some(entry) => {
            format!(
                "map<{}, {}>",
                type_of(&entry.map_entry_key_field()),
                type_of(&entry.map_entry_value_field())
            )
        }
        None if field.is_list() => format!("repeated {}", type_of(&field)),
        None if field.is_required() => format!("required {}", type_of(&field)),
        None => type_of(&field),
    };
    format!("{kind} {} = {}", field.name(), field.number())
}

fn short(full_name: &str) -> &str {
    full_name.rsplit('.').next().unwrap_or(full_name)
}

fn block(keyword: &str, name: &str, lines: impl Iterator<Item = String>) -> String {
    let mut text = format!("{keyword} {name} {{\n");
    lines.for_each(|line| _ = writeln!(text, "  {line};"));
    text + "}\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::{Format, Source};

    fn outline(format: Format, name: &str, text: &str) -> String {
        of(&Definition::parse(&Source::new(format, name, text)).unwrap()).unwrap()
    }

    #[test]
    fn a_recursive_avro_record_is_listed_once() {
        let text = r#"{"type": "record", "name": "a.Node", "fields": [
            {"name": "next", "type": ["null", "Node"]}, {"name": "tags", "type": {"type": "map", "values": "long"}}]}"#;
        assert_eq!(
            outline(Format::Avro, "node.avsc", text),
            "record a.Node {\n  null | Node next;\n  map<long> tags;\n}\n"
        );
    }

    #[test]
    fn a_protobuf_message_comes_with_the_types_of_its_file() {
        let text = "syntax = 'proto3'; package a; enum E { X = 0; }
            message M { repeated M more = 1; map<string, E> marks = 2; sint64 n = 3; }";
        assert_eq!(
            outline(Format::Protobuf, "m.proto", text),
            "message a.M {\n  repeated M more = 1;\n  map<string, E> marks = 2;\n  sint64 n = 3;\n}\n\
             enum a.E {\n  X = 0;\n}\n"
        );
    }
}
