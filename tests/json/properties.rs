//! Seeded comparisons with serde_json and jsonschema. `JSON_SEEDS=N` runs more of them.

use fastrand::Rng;
use schemagate::validate::Strictness::{Lenient, Strict};
use serde_json::{Value, json};

use crate::random::{self, Schemas};
use crate::shapes::Document;
use crate::{DRAFT_4, DRAFT_7, for_avro, for_schema, load, source};

const DRAFTS: [&str; 5] = [
    DRAFT_4,
    "http://json-schema.org/draft-06/schema#",
    DRAFT_7,
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
];

fn seeded() -> impl Iterator<Item = Rng> {
    (0..std::env::var("JSON_SEEDS").map_or(600, |count| count.parse().unwrap())).map(Rng::with_seed)
}

fn oracle(validator: &jsonschema::Validator, payload: &[u8]) -> bool {
    serde_json::from_slice::<Value>(payload).is_ok_and(|value| validator.is_valid(&value))
}

/// Pulsar JSON then checks each occurrence, and the oracle only the last.
fn repeats_a_key(payload: &[u8]) -> bool {
    let colons = |text: &[u8]| text.iter().filter(|byte| **byte == b':').count();
    serde_json::from_slice::<Value>(payload)
        .is_ok_and(|value| colons(value.to_string().as_bytes()) < colons(payload))
}

/// Guards against generators that drift into making only one verdict.
fn assert_balanced([invalid, valid]: [usize; 2]) {
    assert!(valid > invalid / 5 && invalid > valid / 5, "{valid} valid, {invalid} invalid");
}

#[test]
fn syntax_agrees_with_serde_json() {
    let (anything, mut verdicts) = (for_schema(&json!(true)), [0; 2]);
    for mut rng in seeded() {
        let text = random::document(&mut rng, 4);
        for payload in (0..30).map(|_| random::damage(&mut rng, &text)) {
            let expected = serde_json::from_slice::<Value>(&payload).is_ok();
            assert_eq!(anything.check(&payload).is_ok(), expected, "{}", payload.escape_ascii());
            verdicts[usize::from(expected)] += 1;
        }
    }
    assert_balanced(verdicts);
}

#[test]
fn json_schema_agrees_with_jsonschema() {
    let mut verdicts = [0; 2];
    for mut rng in seeded() {
        let (draft, strictness) = (rng.usize(..DRAFTS.len()), if rng.bool() { Strict } else { Lenient });
        let schema =
            Schemas { rng: &mut rng, draft_4: draft == 0, has_prefix_items: draft == 4 }.root(DRAFTS[draft]);
        let ours = load(&source(&schema), strictness).unwrap_or_else(|error| panic!("{schema}: {error}"));
        let peer = jsonschema::options()
            .should_validate_formats(strictness == Strict || draft < 3)
            .build(&schema)
            .unwrap();
        for round in 0..80 {
            let text = random::document(&mut rng, 3);
            // Draft 4 takes an integer as written, and serde_json turns `-0` and long integers into floats.
            let payload =
                if round % 5 == 0 && draft > 0 { random::damage(&mut rng, &text) } else { text.into_bytes() };
            let (verdict, expected) = (ours.check(&payload), oracle(&peer, &payload));
            assert_eq!(
                verdict.is_ok(),
                expected,
                "{schema}\n{}\n{verdict:?}",
                String::from_utf8_lossy(&payload)
            );
            verdicts[usize::from(expected)] += 1;
        }
    }
    assert_balanced(verdicts);
}

#[test]
fn pulsar_json_agrees_with_jsonschema_on_an_equivalent_schema() {
    let mut verdicts = [0; 2];
    for mut rng in seeded() {
        let shape = random::shape(&mut rng, 3);
        let (strict, lenient) = (for_avro(&shape.avro(), Strict), for_avro(&shape.avro(), Lenient));
        let peer = jsonschema::validator_for(&shape.json_schema()).unwrap();
        for _ in 0..8 {
            let mut document = shape.generate(&mut rng);
            let (compact, shuffled) = (document.compact(), document.shuffled(&mut rng));
            *document.any_leaf(&mut rng) =
                Document::Scalar(serde_json::from_str(&random::document(&mut rng, 1)).unwrap());
            let damaged = [random::damage(&mut rng, &compact), random::damage(&mut rng, &shuffled)];
            let damaged = damaged.into_iter().filter(|payload| !repeats_a_key(payload));
            for payload in
                [compact, shuffled, document.compact()].map(String::into_bytes).into_iter().chain(damaged)
            {
                let (expected, shown) = (oracle(&peer, &payload), String::from_utf8_lossy(&payload));
                assert_eq!(strict.check(&payload).is_ok(), expected, "{}\n{shown}", shape.avro());
                assert!(lenient.check(&payload).is_ok() || !expected, "{}\n{shown}", shape.avro());
                verdicts[usize::from(expected)] += 1;
            }
        }
    }
    assert_balanced(verdicts);
}
