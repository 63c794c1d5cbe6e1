//! What a rule adds to a medium message, beside what its validation costs.
//!
//! `cargo bench --bench rules [FILTER]`. In the closing table, `schemagate` is the rule's time alone.

#[allow(dead_code)]
#[path = "../binary/messages.rs"]
mod messages;
#[path = "../binary/race.rs"]
mod race;

use criterion::Criterion;
use fastrand::Rng;
use prost::Message;
use schemagate::policy::rules::{BoundRules, Rule};
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::{Strictness, Validator};
use serde_json::json;

use messages::{Order, Workload};
use race::Races;

/// `total` lies near the end of the message, past everything that is costly to skip.
const RULES: [(&str, &str); 6] = [
    ("compare", "this.total >= 0"),
    ("nested", "this.customer.id > 0"),
    ("three", "this.total >= 0 && size(this.lines) > 0 && (!has(this.note) || this.note != '')"),
    ("matches", "this.id.matches('^[A-Za-z0-9]{20,26}$')"),
    ("function", "!this.id.startsWith('-')"),
    ("loop", "this.lines.all(line, line.quantity * line.price >= 0)"),
];

fn main() {
    let mut races = Races::new(Criterion::default());
    for (format, definition, payloads) in formats() {
        let validator = Validator::compile(&definition, Strictness::Lenient).unwrap();
        for (name, rule) in RULES {
            let rules = BoundRules::new(&[Rule::compile(rule).unwrap()], Some(&definition));
            races.run(
                &format!("{format}/{name}"),
                &payloads,
                |payload| rules.check(payload).is_ok(),
                ("validation", |payload| validator.check(payload).is_ok()),
            );
        }
    }
    races.print_ratios();
}

fn formats() -> [(&'static str, Definition, Vec<Vec<u8>>); 4] {
    let rng = &mut Rng::with_seed(7);
    let orders: Vec<_> = (0..2048).map(|_| Order::generate(rng)).collect();
    let parse = |format, text: &str| Definition::parse(&Source::new(format, "order", text)).unwrap();

    let avro = Order::avro().to_string();
    let schema: serde_avro_fast::Schema = avro.parse().unwrap();
    let config = &mut serde_avro_fast::ser::SerializerConfig::new(&schema);
    let datums = orders.iter().map(|order| serde_avro_fast::to_datum_vec(order, config).unwrap()).collect();
    let proto = format!("syntax = 'proto3'; {}", Order::proto());
    let texts: Vec<_> = orders.iter().map(|order| serde_json::to_vec(order).unwrap()).collect();
    let pulsar = json!({"type": "JSON", "schema": avro}).to_string();
    let contract = json!({"type": "object", "properties": {"total": {"type": "number"}}, "required": ["id"]});
    [
        ("avro", parse(Format::Avro, &avro), datums),
        ("protobuf", parse(Format::Protobuf, &proto), orders.iter().map(Order::encode_to_vec).collect()),
        ("pulsar", parse(Format::Pulsar, &pulsar), texts.clone()),
        ("json", parse(Format::JsonSchema, &contract.to_string()), texts),
    ]
}
