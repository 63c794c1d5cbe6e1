//! The validators as a library, with no proxy and no broker: `cargo run --example validate`.

use schemagate::schema::{Definition, Format, SchemaError, Source};
use schemagate::validate::{Strictness, Validator};

const JSON_SCHEMA: &str =
    r#"{"required": ["id"], "properties": {"amount": {"type": "number", "minimum": 0}}}"#;
const AVRO: &str = r#"{"type": "record", "name": "Order", "fields": [
    {"name": "id", "type": "string"}, {"name": "quantity", "type": "int"}]}"#;
const PROTOBUF: &str = r#"syntax = "proto3"; message Order { string id = 1; int32 quantity = 2; }"#;

fn main() -> Result<(), SchemaError> {
    check(
        &Source::new(Format::JsonSchema, "order.json", JSON_SCHEMA),
        &[br#"{"id": "A7", "amount": 12.5}"#, br#"{"id": "A7", "amount": "12.5"}"#],
    )?;
    check(&Source::new(Format::Avro, "order.avsc", AVRO), &[b"\x04A7\x06", b"\x04A7"])?;
    check(&Source::new(Format::Protobuf, "order.proto", PROTOBUF), &[b"\x0a\x02A7\x10\x03", b"\x08\x07"])
}

fn check(source: &Source, payloads: &[&[u8]]) -> Result<(), SchemaError> {
    // Compile once and keep it: threads can share a validator.
    let validator = Validator::compile(&Definition::parse(source)?, Strictness::Lenient)?;
    for payload in payloads {
        match validator.check(payload) {
            Ok(()) => println!("{}: valid", source.name),
            Err(violation) => println!("{}: {} at {violation}", source.name, violation.reason.label()),
        }
    }
    Ok(())
}
