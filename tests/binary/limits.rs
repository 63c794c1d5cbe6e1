//! Definitions and payloads that ask for too much. A test's thread has a 2 MB stack, as tokio's have.

use schemagate::schema::{Format, MAX_SCHEMA_BYTES, MAX_SCHEMA_FILES, Source};
use schemagate::validate::Reason::*;
use schemagate::validate::{MAX_DEPTH, Strictness, Validator};
use schemagate::wire::proto::Writer;
use serde_json::{Value, json};

use crate::support::{avro, compile, fails, passes, proto, record, source, unusable};

#[track_caller]
fn stops_at(validator: &Validator, deepest: usize, nest: impl Fn(usize) -> Vec<u8>) {
    assert_eq!(validator.check(&nest(deepest)), Ok(()));
    for levels in [deepest + 1, 20 * deepest] {
        let violation = validator.check(&nest(levels)).unwrap_err();
        assert_eq!(violation.reason, TooDeep);
        assert!(violation.path.len() < 600);
    }
}

fn wrapped(levels: usize, number: u32) -> Vec<u8> {
    (0..levels).fold(Vec::new(), |inner, _| Writer::new().bytes(number, inner).finish())
}

/// A union of records, of which each but the first has `width` fields of the one before.
fn chain(length: usize, width: usize, first: Value) -> Validator {
    let link = |n: usize| {
        record(&format!("R{n}"), &["a", "b"].map(|name| (name, json!(format!("R{}", n - 1))))[..width])
    };
    avro((1..length).rev().map(link).chain([record("R0", &[("a", first)])]).collect())
}

#[test]
fn avro_payloads_nest_up_to_the_limit() {
    let list = avro(record("Node", &[("next", json!(["null", "Node"]))]));
    stops_at(&list, MAX_DEPTH, |levels| [vec![2; levels - 1], vec![0]].concat());
    let tree = avro(record("Node", &[("kids", json!({"type": "map", "values": ["int", "Node", "null"]}))]));
    stops_at(&tree, MAX_DEPTH / 2, |levels| [[2, 0, 2].repeat(levels - 1), vec![0; levels]].concat());
}

#[test]
fn protobuf_payloads_nest_up_to_the_limit() {
    let node = proto(
        "message Node { repeated Node next = 1; optional Leaf leaf = 2; } message Leaf { required int32 a = 1; }",
    );
    stops_at(&node, MAX_DEPTH, |levels| wrapped(levels - 1, 1));
    stops_at(&node, MAX_DEPTH, |levels| [vec![0x4b; levels - 1], vec![0x4c; levels - 1]].concat());
    let incomplete = (2..MAX_DEPTH).fold(wrapped(1, 2), |inner, _| Writer::new().bytes(1, inner).finish());
    assert_eq!(node.check(&incomplete).unwrap_err().reason, MissingField);
}

#[test]
fn items_of_no_bytes_take_no_time() {
    let empty = record("Empty", &[("gap", json!("null"))]);
    passes(&avro(json!({"type": "array", "items": empty})), &("feffffffffffffffff01".repeat(5) + "00"));
    passes(&chain(200, 2, json!("null")), "00");
    fails(&avro(json!({"type": "array", "items": "double"})), "feffffffffffffffff01 00", Truncated, "[0]");
}

#[test]
fn records_that_multiply_or_never_end_are_refused_at_once() {
    assert_eq!(chain(200, 2, json!("int")).check(&[0; 99]).unwrap_err().reason, Truncated);
    passes(&chain(MAX_DEPTH, 1, json!("int")), "00 00");
    fails(&chain(5000, 1, json!("int")), "00 00", TooDeep, "");
    let endless = avro(record("Loop", &[("a", json!("Loop")), ("b", json!("Loop"))]));
    assert_eq!(endless.check(&[]).unwrap_err().reason, TooDeep);
}

#[test]
fn avro_definitions_nest_up_to_the_limit() {
    let arrays = |levels| r#"{"type":"array","items":"#.repeat(levels) + r#""int""# + &"}".repeat(levels);
    passes(&compile(&source(Format::Avro, arrays(127)), Strictness::Lenient), "00");
    unusable(&source(Format::Avro, arrays(50_000)), "limit of 127 levels");
    passes(&avro((0..42).fold(json!("int"), |inner, n| record(&format!("R{n}"), &[("a", inner)]))), "00");
}

#[test]
fn protobuf_definitions_nest_up_to_the_limit() {
    let messages = |levels| "message M {".repeat(levels) + &"}".repeat(levels);
    passes(&proto(&messages(31)), "");
    unusable(&source(Format::Protobuf, messages(50_000)), "recursion limit");
    let descriptor = |levels| {
        let nested = (0..levels)
            .fold(Writer::new().bytes(1, "M"), |inner, _| Writer::new().bytes(1, "M").bytes(3, inner));
        source(Format::Protobuf, Writer::new().bytes(1, "deep.proto").bytes(4, nested).finish())
    };
    passes(&compile(&descriptor(98), Strictness::Lenient), "");
    unusable(&descriptor(5000), "");
}

#[test]
fn a_custom_option_is_not_evaluated() {
    let value = "{ next ".repeat(20_000) + "{}" + &"}".repeat(20_000);
    let declaration = "import 'google/protobuf/descriptor.proto'; extend google.protobuf.MessageOptions { optional A a = 5000; }";
    passes(
        &proto(&format!("{declaration} message A {{ option (a) = {value}; optional A next = 1; }}")),
        "0a00",
    );
}

#[test]
fn imports_chain_up_to_the_limit() {
    let chain = |files: usize, kind: &str| {
        let text = |n: usize| {
            if n + 1 < files { format!("import {kind} 'f{}';", n + 1) } else { "message Z {}".into() }
        };
        let imports = (1..files).map(|n| (format!("f{n}"), text(n).into())).collect();
        Source { imports, ..source(Format::Protobuf, text(0) + "message A {}") }
    };
    passes(&compile(&chain(MAX_SCHEMA_FILES, ""), Strictness::Lenient), "0a00");
    unusable(&chain(MAX_SCHEMA_FILES + 1, ""), "files, and the limit is");
    unusable(&chain(400, "public"), "imports in all");
}

#[test]
fn sizes_and_names_are_limited() {
    for format in [Format::Avro, Format::Protobuf, Format::Pulsar] {
        unusable(&source(format, vec![b' '; MAX_SCHEMA_BYTES + 1]), "bytes, and the limit is");
    }
    let long = "n".repeat(2000);
    unusable(&source(Format::Avro, record(&long, &[]).to_string()), "longer than 1024 bytes");
    unusable(&source(Format::Protobuf, format!("package {long}; message A {{}}")), "longer than 1024 bytes");
    let aliased = json!({"type": "fixed", "size": 1, "name": "F", "namespace": long[..1000], "aliases": vec!["a"; 70_000]});
    unusable(&source(Format::Avro, aliased.to_string()), "names add up to");
}

#[test]
fn protobuf_lists_that_are_searched_for_each_field_are_limited() {
    let reserved = |count: usize| (1..=count).map(|n| format!("reserved {n};")).collect::<String>();
    passes(&proto(&format!("message A {{ {} }}", reserved(1000))), "");
    unusable(&source(Format::Protobuf, format!("message A {{ {} }}", reserved(1001))), "1001 ranges");
    unusable(&source(Format::Protobuf, "message A { reserved 1 to 9, 9; }"), "overlap");
    let values: String = (0..=32_768).map(|n| format!("V{n}={n};")).collect();
    unusable(&source(Format::Protobuf, format!("enum E {{ {values} }}")), "32769 enum values");
}
