//! Seeded comparisons with apache-avro and prost-reflect.

use std::collections::HashSet;

use fastrand::Rng;
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Compiled, Reason};

use crate::oracle::{self, damage};
use crate::support::source;

const SEEDS: u64 = 400;

#[test]
fn avro_verdicts_agree_with_apache_avro() {
    let mut reasons = HashSet::new();
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let case = oracle::avro::Case::generate(rng);
        for _ in 0..5 {
            let payload = case.valid_payload(rng);
            assert_eq!(case.compare(&payload), Ok(()), "{}\n{payload:02x?}", case.text);
            reasons.extend((0..20).map(|_| case.compare(&damage(rng, &payload)).map_err(|it| it.reason)));
        }
    }
    assert_eq!(reasons.len(), 7, "damage should lead to a pass and to each reason: {reasons:?}");
}

#[test]
fn protobuf_verdicts_agree_with_prost_reflect() {
    let mut reasons = HashSet::new();
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let case = oracle::protobuf::Case::generate(rng);
        for _ in 0..5 {
            let payload = case.well_formed_payload(rng);
            let verdict = case.compare(&payload).map_err(|it| it.reason);
            assert!(matches!(verdict, Ok(()) | Err(Reason::MissingField)), "{}\n{payload:02x?}", case.text);
            reasons.extend((0..12).map(|_| case.compare(&damage(rng, &payload)).map_err(|it| it.reason)));
        }
    }
    assert_eq!(reasons.len(), 6, "damage should lead to a pass and to each reason: {reasons:?}");
}

#[test]
fn a_damaged_definition_is_refused_with_a_cause_or_can_be_used() {
    let mut outcomes = HashSet::new();
    for seed in 0..SEEDS / 4 {
        let rng = &mut Rng::with_seed(seed);
        let case = oracle::protobuf::Case::generate(rng);
        let descriptor = source(Format::Protobuf, case.descriptor_set());
        let proto = source(Format::Protobuf, case.text);
        let avro = source(Format::Avro, oracle::avro::Case::generate(rng).text);
        for (index, (whole, rounds)) in [(avro, 10), (proto, 5), (descriptor, 30)].into_iter().enumerate() {
            for _ in 0..rounds {
                let damaged = Source { content: damage(rng, &whole.content), ..whole.clone() };
                let compiled = Definition::parse(&damaged).and_then(Compiled::new);
                assert!(compiled.as_ref().err().is_none_or(|error| !error.cause.is_empty()));
                outcomes.insert((index, compiled.is_ok()));
            }
        }
    }
    assert_eq!(outcomes.len(), 6);
}
