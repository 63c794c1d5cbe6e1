//! The validators for Pulsar JSON and JSON Schema, each beside jsonschema on a simd-json tape.
//!
//! `cargo bench --bench json [FILTER]` prints criterion's figures, then a table of ratios.
//! With `PUBLIC_SCHEMAS=FOLDER` it compares on public schemas instead: see [`public`].

mod public;
#[path = "../binary/race.rs"]
mod race;
#[path = "../../tests/json/shapes.rs"]
mod shapes;
mod tape;
mod workloads;

use criterion::Criterion;
use fastrand::Rng;
use race::Races;
use schemagate::schema::avro::AvroSchema;
use schemagate::schema::json_schema::JsonSchema;
use schemagate::schema::{Format, Source};
use schemagate::validate::Strictness::Lenient;
use schemagate::validate::json::JsonValidator;
use serde_json::Value;
use shapes::{Document, Shape};
use tape::Peer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PEER: &str = "simd-json+jsonschema";

fn main() {
    if let Some(folder) = std::env::var_os("PUBLIC_SCHEMAS") {
        return public::compare(folder.as_ref());
    }
    let races = &mut Races::new(Criterion::default());
    let compact = |document: Document, _: &mut Rng| document.compact();
    let sizes = [
        ("small", workloads::small(), 8192),
        ("medium", workloads::medium(), 4096),
        ("large", workloads::large(), 1024),
    ];
    for (size, shape, count) in &sizes {
        both(races, size, shape, &payloads(shape, *count, compact), true);
        let shuffled = payloads(shape, *count, |document, rng| document.shuffled(rng));
        both(races, &format!("{size}-mixed"), shape, &shuffled, true);
        let invalid = payloads(shape, *count, |document, rng| workloads::spoil(document, rng).compact());
        both(races, &format!("{size}-bad"), shape, &invalid, false);
    }
    let others = [
        ("wide", workloads::wide()),
        ("unions", workloads::unions(5)),
        ("maps", workloads::maps()),
        ("non-ascii", workloads::non_ascii()),
        ("numbers", workloads::numbers()),
    ];
    for (name, shape) in &others {
        both(races, name, shape, &payloads(shape, 2048, compact), true);
    }
    let (schema, orders) = (workloads::constrained(), payloads(&workloads::medium(), 4096, compact));
    race(races, "schema/constrained", &for_json_schema(&schema), &schema, &orders, true);
    races.print_ratios();
}

fn payloads(shape: &Shape, count: usize, write: impl Fn(Document, &mut Rng) -> String) -> Vec<Vec<u8>> {
    let rng = &mut Rng::with_seed(7);
    (0..count).map(|_| write(shape.generate(rng), rng).into_bytes()).collect()
}

fn both(races: &mut Races, name: &str, shape: &Shape, payloads: &[Vec<u8>], valid: bool) {
    let schema = shape.json_schema();
    race(races, &format!("schema/{name}"), &for_json_schema(&schema), &schema, payloads, valid);
    let definition = AvroSchema::parse(&Source::new(Format::Avro, name, shape.avro().to_string())).unwrap();
    let ours = JsonValidator::for_avro(&definition, Lenient).unwrap();
    race(races, &format!("pulsar/{name}"), &ours, &schema, payloads, valid);
}

fn for_json_schema(schema: &Value) -> JsonValidator {
    let source = Source::new(Format::JsonSchema, "schema.json", schema.to_string());
    JsonValidator::for_json_schema(&JsonSchema::parse(&source).unwrap(), Lenient).unwrap()
}

fn race(
    races: &mut Races,
    name: &str,
    ours: &JsonValidator,
    schema: &Value,
    payloads: &[Vec<u8>],
    valid: bool,
) {
    let peer = Peer::new(schema);
    let peer = |payload: &[u8]| if valid { peer.accepts(payload) } else { peer.explains(payload) };
    races.run(name, payloads, |payload| ours.check(payload).is_ok() == valid, (PEER, peer));
}
