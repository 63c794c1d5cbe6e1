//! From a definition of a megabyte to a validator, beside a library that only parses it.

use prost_reflect::DescriptorPool;
use schemagate::schema::{Format, Source};
use schemagate::validate::Compiled;
use serde_json::json;

use crate::messages::{nullable, record};
use crate::race::Races;

const FIELDS: usize = 30;

pub fn race(races: &mut Races) {
    let ours = |format| move |text: &[u8]| Compiled::from_source(&Source::new(format, "big", text)).is_ok();
    let apache_avro = |text: &[u8]| apache_avro::Schema::parse_str(str::from_utf8(text).unwrap()).is_ok();
    races.run("avro/compile", &[avro()], ours(Format::Avro), ("apache-avro", apache_avro));
    let protox = |text: &[u8]| {
        let file = protox::file::File::from_source("big", str::from_utf8(text).unwrap()).unwrap();
        DescriptorPool::new().add_file_descriptor_proto(file.file_descriptor_proto().clone()).is_ok()
    };
    races.run("protobuf/compile", &[proto()], ours(Format::Protobuf), ("protox", protox));
}

fn avro() -> Vec<u8> {
    let kinds = [json!("long"), nullable("string"), json!({"type": "array", "items": "double"})];
    let part = |n| {
        let fields = (0..FIELDS).map(|field| (format!("field_{field}"), kinds[field % kinds.len()].clone()));
        (format!("part_{n}"), record(&format!("Part{n}"), fields))
    };
    record("Big", (0..710).map(part)).to_string().into()
}

fn proto() -> Vec<u8> {
    let kinds = ["int64", "optional string", "repeated double"];
    let field = |n: usize| format!("  {} field_{n} = {n};\n", kinds[n % kinds.len()]);
    let fields: String = (1..=FIELDS).map(field).collect();
    let part = |n| format!("message Part{n} {{\n{fields}  Part{} next = 99;\n}}\n", (n + 1) % 1100);
    ("syntax = 'proto3';\n".to_owned() + &(0..1100).map(part).collect::<String>()).into()
}
