//! What each of Pulsar's types asks of a payload.

use base64::Engine;
use prost_reflect::MessageDescriptor;

use super::{PulsarSchema, key_value};
use crate::schema::avro::AvroSchema;
use crate::schema::json_schema::JsonSchema;
use crate::schema::primitive::{Charset, Primitive};
use crate::schema::source::read_json;
use crate::schema::{Definition, Format, KeyValue, SchemaError, Source, protobuf};

const MAX_KEY_VALUE_DEPTH: usize = 8;

/// `depth` counts the KEY_VALUE schemas around this one.
pub(super) fn of(schema: &PulsarSchema, depth: usize) -> Result<Definition, SchemaError> {
    let name = schema.type_name();
    let sized = |length| Ok(Definition::Primitive(Primitive::Sized { name, length }));
    let within = |error| within_document(error, name);
    match name {
        "NONE" => Ok(Definition::Bytes),
        "BOOLEAN" => Ok(Definition::Primitive(Primitive::Boolean)),
        "INT8" => sized(1),
        "INT16" => sized(2),
        "INT32" | "FLOAT" => sized(4),
        "INT64" | "DOUBLE" | "DATE" | "TIME" | "TIMESTAMP" | "LOCAL_DATE" | "LOCAL_TIME" => sized(8),
        "INSTANT" => sized(12),
        "LOCAL_DATE_TIME" => sized(16),
        "STRING" => Charset::from_label(schema.property("__charset").unwrap_or_default())
            .map(|charset| Definition::Primitive(Primitive::Text(charset))),
        "AVRO" => avro(&schema.data).map(Definition::Avro).map_err(within),
        "JSON" => json(&schema.data).map_err(within),
        "PROTOBUF" => partial_protobuf(schema).map(Definition::Protobuf).map_err(within),
        "PROTOBUF_NATIVE" => native_protobuf(&schema.data).map(Definition::Protobuf).map_err(within),
        "KEY_VALUE" => pair(schema, depth),
        "EXTERNAL" => Err(SchemaError::new(
            "an EXTERNAL schema cannot be checked: its definition is in another registry, not the broker's",
        )),
        "AUTO_CONSUME" => {
            Err(SchemaError::new("AUTO_CONSUME is a consumer's setting and describes no payload"))
        }
        _ => Err(SchemaError::new(format!("the Pulsar schema type {} is unknown", schema.type_number))),
    }
}

/// A position inside the definition is not one in the file that holds the document.
fn within_document(error: SchemaError, type_name: &str) -> SchemaError {
    SchemaError::new(error).about(format!("the {type_name} definition"))
}

fn avro(data: &[u8]) -> Result<AvroSchema, SchemaError> {
    AvroSchema::parse(&Source::new(Format::Avro, "", data))
}

/// Like the broker, takes an Avro definition where it can, and else a JSON Schema.
fn json(data: &[u8]) -> Result<Definition, SchemaError> {
    let written = read_json("", data)?;
    let json_schema =
        || JsonSchema::parse(&Source::new(Format::JsonSchema, "", data)).map(Definition::JsonSchema);
    let only_avro = matches!(written["type"].as_str(), Some("record" | "enum" | "fixed" | "map"));
    if only_avro || written.is_array() || written.is_string() {
        avro(data).map(Definition::AvroJson)
    } else if written.get("$schema").is_some() {
        json_schema()
    } else {
        avro(data).map(Definition::AvroJson).or_else(|_| json_schema())
    }
}

fn partial_protobuf(schema: &PulsarSchema) -> Result<MessageDescriptor, SchemaError> {
    const PROPERTY: &str = "__PARSING_INFO__";
    avro(&schema.data)?;
    protobuf::from_parsing_info(schema.property(PROPERTY)).map_err(|error| error.about(PROPERTY))
}

fn native_protobuf(data: &[u8]) -> Result<MessageDescriptor, SchemaError> {
    let written = read_json("", data)?;
    let text =
        |key: &str| written[key].as_str().ok_or_else(|| SchemaError::new(format!("`{key}` is missing")));
    // C++ has sent it without padding.
    let descriptors = base64::engine::general_purpose::STANDARD_NO_PAD
        .decode(text("fileDescriptorSet")?.trim_end_matches('='))
        .map_err(|error| SchemaError::new(format!("`fileDescriptorSet` is not base64: {error}")))?;
    let root = text("rootFileDescriptorName").unwrap_or("fileDescriptorSet");
    let message = Some(text("rootMessageTypeName")?.into());
    protobuf::parse(&Source { message, ..Source::new(Format::Protobuf, root, descriptors) })
}

fn pair(schema: &PulsarSchema, depth: usize) -> Result<Definition, SchemaError> {
    if depth == MAX_KEY_VALUE_DEPTH {
        return Err(SchemaError::new(format!("KEY_VALUE nests more than {MAX_KEY_VALUE_DEPTH} deep")));
    }
    let separated =
        match schema.property("kv.encoding.type").unwrap_or("INLINE").to_ascii_uppercase().as_str() {
            "INLINE" => false,
            "SEPARATED" => true,
            other => return Err(SchemaError::new(format!("`{other}` is not a KEY_VALUE encoding"))),
        };
    let [key, value] = key_value::split(&schema.data)
        .ok_or_else(|| SchemaError::new("the KEY_VALUE definition is cut short"))?;
    let half = |side, data| {
        let definition = key_value::half(schema, side, data).and_then(|half| of(&half, depth + 1));
        definition.map_err(|error| SchemaError::new(error).about(format!("the {side}'s schema")))
    };
    Ok(Definition::KeyValue(Box::new(KeyValue {
        key: half("key", key)?,
        value: half("value", value)?,
        separated,
    })))
}
