#![no_main]

use schemagate::schema::Format;
use schemagate_fuzz::oracle::avro::Case;
use schemagate_fuzz::{Cases, Input, use_definition};

static CASES: Cases<Case> = Cases::new(Case::generate);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let case = CASES.get(&input);
    use_definition(Format::Avro, input.edit(case.text.as_bytes()), &case.valid_payload(&mut input.rng()));
});
