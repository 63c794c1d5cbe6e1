#![no_main]

#[path = "../../tests/kafka/conversation.rs"]
mod conversation;
#[expect(dead_code, reason = "only its frames are needed")]
#[path = "../../tests/kafka/rig.rs"]
mod rig;

use schemagate_fuzz::Input;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    conversation::play(&input.edit(&conversation::sample(&mut input.rng())));
});
