#![no_main]

use schemagate_fuzz::oracle::protobuf::Case;
use schemagate_fuzz::{Cases, Input};

static CASES: Cases<Case> = Cases::new(Case::generate);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let case = CASES.get(&input);
    let _ = case.compare(&input.edit(&case.well_formed_payload(&mut input.rng())));
});
