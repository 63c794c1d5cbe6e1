#![no_main]

use schemagate::schema::Format;
use schemagate_fuzz::oracle::protobuf::Case;
use schemagate_fuzz::{Cases, Input, use_definition};

static CASES: Cases<Case> = Cases::new(Case::generate);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let case = CASES.get(&input);
    let definition =
        if input.sample.is_multiple_of(2) { case.text.clone().into() } else { case.descriptor_set() };
    use_definition(Format::Protobuf, input.edit(&definition), &case.well_formed_payload(&mut input.rng()));
});
