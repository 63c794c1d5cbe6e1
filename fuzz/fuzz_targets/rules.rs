#![no_main]

use fastrand::Rng;
use schemagate::policy::rules::{BoundRules, Rule};
use schemagate::schema::avro::AvroSchema;
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Compiled, Strictness};
use schemagate_fuzz::oracle::{avro, protobuf};
use schemagate_fuzz::{Cases, Input, json};

type Sampler = Box<dyn Fn(&mut Rng) -> Vec<u8> + Send + Sync>;

/// The first reads every value, and the second skips most.
const RULES: [&str; 2] = ["this == this", "has(this.f1) && this.f1 == this.f0"];

static CASES: Cases<(Compiled, Sampler, [BoundRules; 2])> = Cases::new(|rng| {
    let compile = |format, text: &str| Compiled::from_source(&Source::new(format, "generated", text));
    let document = Box::new(|rng: &mut Rng| json::document(rng, 3).to_string().into_bytes());
    let (compiled, sampler): (_, Sampler) = match rng.u8(..4) {
        0 => {
            let case = avro::Case::generate(rng);
            (compile(Format::Avro, &case.text), Box::new(move |rng| case.valid_payload(rng)))
        }
        1 => {
            let case = protobuf::Case::generate(rng);
            (compile(Format::Protobuf, &case.text), Box::new(move |rng| case.well_formed_payload(rng)))
        }
        2 => {
            let source = Source::new(Format::Avro, "generated", avro::Case::generate(rng).text);
            (Compiled::new(Definition::AvroJson(AvroSchema::parse(&source).unwrap())), document)
        }
        _ => (compile(Format::JsonSchema, "{}"), document),
    };
    let compiled = compiled.unwrap();
    let bind = |rule| BoundRules::new(&[Rule::compile(rule).unwrap()], Some(compiled.definition()));
    let rules = RULES.map(bind);
    (compiled, sampler, rules)
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    let (compiled, sampler, rules) = CASES.get(&input);
    let payload = input.edit(&sampler(&mut input.rng()));
    if compiled.validator(Strictness::Lenient).unwrap().check(&payload).is_ok() {
        for violation in rules.iter().filter_map(|rule| rule.check(&payload).err()) {
            assert!(!violation.message.contains("the payload"), "{violation}: {}", payload.escape_ascii());
        }
    }
});
