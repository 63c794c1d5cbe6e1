//! The Avro and Protobuf validators, each beside the fastest library that checks as much.
//!
//! `cargo bench --bench binary [FILTER]` prints criterion's figures, then a table of ratios.

mod compile;
mod messages;
mod peers;
mod race;

use criterion::Criterion;
use fastrand::Rng;
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Strictness, Validator};

use messages::{Batch, Counters, Event, Order, Prose, Samples, Tree, Wide, Workload};
use race::Races;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let mut races = Races::new(Criterion::default());
    both_formats::<Event>(&mut races, "small", 16_384);
    both_formats::<Order>(&mut races, "medium", 4096);
    both_formats::<Batch>(&mut races, "large", 1024);
    both_formats::<Wide>(&mut races, "wide", 4096);
    both_formats::<Tree>(&mut races, "unions", 4096);
    both_formats::<Counters>(&mut races, "maps", 4096);
    both_formats::<Prose>(&mut races, "non-ascii", 4096);
    both_formats::<Samples>(&mut races, "numbers", 1024);
    compile::race(&mut races);
    races.print_ratios();
}

fn both_formats<T: Workload>(races: &mut Races, name: &str, count: usize) {
    let rng = &mut Rng::with_seed(7);
    let values: Vec<T> = (0..count).map(|_| T::generate(rng)).collect();

    let definition = T::avro().to_string();
    let schema: serde_avro_fast::Schema = definition.parse().unwrap();
    let config = &mut serde_avro_fast::ser::SerializerConfig::new(&schema);
    let payloads: Vec<_> =
        values.iter().map(|value| serde_avro_fast::to_datum_vec(value, config).unwrap()).collect();
    let ours = validator(&Source::new(Format::Avro, name, definition));
    races.run(
        &format!("avro/{name}"),
        &payloads,
        |payload| ours.check(payload).is_ok(),
        ("serde_avro_fast", |payload| peers::checks_avro(&schema, payload)),
    );

    let payloads: Vec<_> = values.iter().map(T::encode_to_vec).collect();
    let ours = validator(&Source::new(Format::Protobuf, name, format!("syntax = 'proto3'; {}", T::proto())));
    races.run(
        &format!("protobuf/{name}"),
        &payloads,
        |payload| ours.check(payload).is_ok(),
        ("prost", |payload| std::hint::black_box(T::decode(payload)).is_ok()),
    );
}

fn validator(source: &Source) -> Validator {
    Validator::compile(&Definition::parse(source).unwrap(), Strictness::Lenient).unwrap()
}
