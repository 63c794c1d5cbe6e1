//! The validators for Pulsar JSON and JSON Schema.

mod limits;
mod loading;
mod properties;
mod pulsar;
mod random;
mod schema;
mod shapes;
mod syntax;

use schemagate::schema::avro::AvroSchema;
use schemagate::schema::json_schema::JsonSchema;
use schemagate::schema::{Format, SchemaError, Source};
use schemagate::validate::json::JsonValidator;
use schemagate::validate::{Reason, Strictness};
use serde_json::Value;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn source(text: impl ToString) -> Source {
    Source::new(Format::JsonSchema, "schema.json", text.to_string())
}

fn load(source: &Source, strictness: Strictness) -> Result<JsonValidator, SchemaError> {
    JsonValidator::for_json_schema(&JsonSchema::parse(source)?, strictness)
}

fn for_schema(schema: &Value) -> JsonValidator {
    load(&source(schema), Strictness::Lenient).unwrap_or_else(|error| panic!("{schema}: {error}"))
}

fn for_avro(definition: &Value, strictness: Strictness) -> JsonValidator {
    let schema =
        AvroSchema::parse(&Source::new(Format::Avro, "schema.avsc", definition.to_string())).unwrap();
    JsonValidator::for_avro(&schema, strictness).unwrap()
}

#[track_caller]
fn assert_verdicts(validator: &JsonValidator, valid: &[&str], invalid: &[&str]) {
    for payload in valid {
        assert_eq!(validator.check(payload.as_bytes()), Ok(()), "{payload}");
    }
    for payload in invalid {
        assert!(validator.check(payload.as_bytes()).is_err(), "{payload} passed");
    }
}

/// The reason, and the text with its path.
#[track_caller]
fn refusal(validator: &JsonValidator, payload: impl AsRef<[u8]>) -> (Reason, String) {
    let violation = validator.check(payload.as_ref()).unwrap_err();
    (violation.reason, violation.to_string())
}
