#![no_main]

use schemagate::schema::avro::AvroSchema;
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Compiled, Strictness};
use schemagate_fuzz::oracle::avro::Case;
use schemagate_fuzz::{Cases, Input, json};

static CASES: Cases<Compiled> = Cases::new(|rng| {
    let schema = AvroSchema::parse(&Source::new(Format::Avro, "generated", Case::generate(rng).text));
    Compiled::new(Definition::AvroJson(schema.unwrap())).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let payload = input.edit(json::document(&mut input.rng(), 3).to_string().as_bytes());
    let check = |strictness| CASES.get(&input).validator(strictness).unwrap().check(&payload);
    let lenient = check(Strictness::Lenient);
    if check(Strictness::Strict).is_ok() {
        assert_eq!(lenient, Ok(()), "{}", payload.escape_ascii());
        serde_json::from_slice::<serde::de::IgnoredAny>(&payload).unwrap();
    }
});
