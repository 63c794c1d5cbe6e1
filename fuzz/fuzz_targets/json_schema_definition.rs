#![no_main]

use schemagate::schema::Format;
use schemagate_fuzz::{Cases, Input, json, use_definition};

static CASES: Cases<String> = Cases::new(|rng| json::schema(rng, 3).to_string());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let payload = json::document(&mut input.rng(), 3).to_string();
    use_definition(Format::JsonSchema, input.edit(CASES.get(&input).as_bytes()), payload.as_bytes());
});
