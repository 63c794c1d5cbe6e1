use schemagate::schema::{Definition, Format, SchemaError, Source};
use schemagate::validate::{Reason, Strictness, Validator};
use serde_json::{Value, json};

pub fn source(format: Format, content: impl Into<Vec<u8>>) -> Source {
    Source::new(format, "root", content)
}

pub fn compile(source: &Source, strictness: Strictness) -> Validator {
    Validator::compile(&Definition::parse(source).unwrap(), strictness).unwrap()
}

pub fn avro(schema: Value) -> Validator {
    compile(&source(Format::Avro, schema.to_string()), Strictness::Lenient)
}

pub fn proto(text: &str) -> Validator {
    compile(&source(Format::Protobuf, text), Strictness::Lenient)
}

#[track_caller]
pub fn unusable(source: &Source, cause: &str) -> SchemaError {
    let error = Definition::parse(source).map(drop).unwrap_err();
    assert!(error.cause.contains(cause), "{error}");
    error
}

pub fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

pub fn bytes(hex: &str) -> Vec<u8> {
    hex::decode(hex.replace(' ', "")).unwrap()
}

#[track_caller]
pub fn passes(validator: &Validator, hex: &str) {
    assert_eq!(validator.check(&bytes(hex)), Ok(()), "{hex}");
}

#[track_caller]
pub fn fails(validator: &Validator, hex: &str, reason: Reason, path: &str) {
    let violation = validator.check(&bytes(hex)).unwrap_err();
    assert_eq!((violation.reason, violation.path.as_str()), (reason, path), "{violation}");
}
