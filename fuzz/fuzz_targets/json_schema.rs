#![no_main]

use schemagate::schema::{Format, Source};
use schemagate::validate::{Compiled, Strictness};
use schemagate_fuzz::{Cases, Input, json};
use serde_json::Value;

static CASES: Cases<(Value, Compiled, jsonschema::Validator)> = Cases::new(|rng| {
    let schema = json::schema(rng, 3);
    let ours = Compiled::from_source(&Source::new(Format::JsonSchema, "generated", schema.to_string()));
    let theirs = jsonschema::validator_for(&schema);
    (schema, ours.unwrap(), theirs.unwrap())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let (schema, ours, theirs) = CASES.get(&input);
    let payload = input.edit(json::document(&mut input.rng(), 3).to_string().as_bytes());
    let verdict = ours.validator(Strictness::Lenient).unwrap().check(&payload);
    let expected = match serde_json::from_slice::<Value>(&payload) {
        Ok(document) => theirs.is_valid(&document),
        // Both are limits of serde_json, not of JSON.
        Err(error)
            if ["recursion limit", "number out of range"].iter().any(|it| error.to_string().contains(it)) =>
        {
            return;
        }
        Err(_) => false,
    };
    assert_eq!(verdict.is_ok(), expected, "{schema}\n{}\n{verdict:?}", payload.escape_ascii());
});
