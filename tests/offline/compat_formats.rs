use schemagate::schema::compat::{self, Strategy::*};
use schemagate::schema::{Definition, Format, KeyValue};
use serde_json::{Value, json};

use crate::support::{assert_contains, change, parse, pulsar, record};

fn with_field(of_type: &Value) -> Definition {
    parse(Format::Avro, record(json!([{"name": "f", "type": of_type}])))
}

#[test]
fn avro_follows_the_rules_of_resolution() {
    let symbols = |symbols: Value| json!({"type": "enum", "name": "E", "symbols": symbols});
    let inner = |name, fields: Value| json!({"type": "record", "name": name, "fields": fields});
    let decimal = |scale| json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale});
    let prices =
        |of| json!({"type": "array", "items": inner("Item", json!([{"name": "price", "type": of}]))});
    let renamed = json!([{"name": "b", "aliases": ["a"], "type": "int"}]);
    for (old, new, expected) in [
        (json!("int"), json!("double"), "ok"),
        (json!("string"), json!("bytes"), "ok"),
        (json!("int"), json!(["null", "long"]), "ok"),
        (json!(["null", "int"]), json!("int"), "f: the old schema writes null"),
        (
            json!(["int", "string"]),
            json!(["null", "int"]),
            "a string, for which the new schema's union has no",
        ),
        (
            prices("long"),
            prices("int"),
            "f[].price: the old schema writes a long, which the new schema cannot",
        ),
        (symbols(json!(["A", "B"])), symbols(json!(["A"])), "the symbol B"),
        (
            symbols(json!(["A", "B"])),
            json!({"type": "enum", "name": "E", "symbols": ["A"], "default": "A"}),
            "ok",
        ),
        (inner("a.X", json!([])), inner("b.X", json!([])), "ok"),
        (inner("X", json!([])), inner("Y", json!([])), "without an alias"),
        (inner("X", json!([])), json!({"type": "record", "name": "Y", "aliases": ["X"], "fields": []}), "ok"),
        (inner("X", json!([{"name": "a", "type": "int"}])), inner("X", renamed), "ok"),
        (decimal(2), decimal(3), "f: the decimal's scale changes from 2 to 3"),
    ] {
        assert_contains(&change(Backward, &with_field(&old), &with_field(&new)), expected);
    }
}

#[test]
fn recursive_types_are_compared_to_the_end() {
    let list = |of| record(json!([{"name": "next", "type": ["null", "Order"]}, {"name": "n", "type": of}]));
    let [old, new] = ["int", "long"].map(|of| pulsar("JSON", list(of), json!({})));
    assert_eq!(change(Backward, &old, &new), "ok");
    assert_contains(&change(Full, &old, &new), "n: the new schema writes a long");
}

#[test]
fn a_transitive_refusal_says_which_version() {
    let [first, second, third] = ["string", "int", "long"].map(|of| with_field(&json!(of)));
    assert_eq!(compat::check(Backward, &[&first, &second], &third), Ok(()));
    let refusal = compat::check(BackwardTransitive, &[&first, &second], &third).unwrap_err();
    assert_contains(&refusal.cause, "1 before the latest");
    assert_eq!(compat::check(AlwaysIncompatible, &[], &third), Ok(()));
}

fn proto(body: &str) -> Definition {
    parse(
        Format::Protobuf,
        format!("syntax = 'proto2'; message Order {{ {body} }}").replace('?', "optional "),
    )
}

#[test]
fn protobuf_readers_must_get_what_writers_meant() {
    let nested = |of| format!("?Line line = 1; message Line {{ ?Line next = 1; ?{of} count = 2; }}");
    let oneof = "oneof by { int32 a = 1; int32 b = 2; }";
    let [few, more] = ["A = 0;", "A = 0; B = 1;"].map(|values| format!("E e = 1; enum E {{ {values} }}"));
    for (old, new, backward, forward) in [
        ("?int32 a = 1;", "?int32 a = 1; ?string b = 2;", "ok", "ok"),
        ("?int32 a = 1; ?int32 b = 2;", "?int32 a = 1; reserved 2;", "ok", "ok"),
        ("reserved 2;", "?int32 b = 2;", "b: reuses the number 2", "b: reuses the number 2"),
        ("?string email = 1;", "?string phone = 1;", "phone: the number 1 is reused", "is reused"),
        ("?string email = 1;", "?string address = 1 [json_name = 'email'];", "ok", "ok"),
        ("?int32 a = 1;", "?int32 a = 2;", "a: the field's number changes from 1 to 2", "from 1 to 2"),
        ("?int32 a = 1;", "?string a = 1;", "number 1 changes from int32 to string", "int32 to string"),
        ("?int32 a = 1;", "?sint32 a = 1;", "int32 to sint32", "int32 to sint32"),
        ("?int32 a = 1;", "?int64 a = 1;", "ok", "int32 to int64"),
        ("?string a = 1;", "repeated string a = 1;", "ok", "string to repeated string"),
        ("", "required int32 a = 1;", "a: the new schema requires it", "ok"),
        ("required int32 a = 1;", "?int32 a = 1;", "ok", "a: the old schema requires it"),
        ("?int32 a = 1; ?int32 b = 2;", oneof, "b: the old schema may set it along with a", "ok"),
        ("?int32 a = 1;", oneof, "ok", "ok"),
        ("map<string, int32> m = 1;", "map<string, bool> m = 1;", "m.value: ", "ok"),
        (&nested("int64"), &nested("double"), "line.count: ", "line.count: "),
        ("?A x = 1; message A { ?int32 n = 1; }", "?B x = 1; message B { ?int32 n = 1; }", "ok", "ok"),
        (&format!("?{few}"), &format!("?{more}"), "ok", "ok"),
        (&format!("required {few}"), &format!("required {more}"), "ok", "e: the new schema writes B"),
        (&format!("?{more}"), "?E e = 1; enum E { A = 0; B = 2; }", "number of B", "number of B"),
    ] {
        assert_contains(&change(Backward, &proto(old), &proto(new)), backward);
        assert_contains(&change(Forward, &proto(old), &proto(new)), forward);
    }
    assert_eq!(change(AlwaysIncompatible, &proto("?int32 a = 1;"), &proto("\n/* A */ ?int32 a=1;")), "ok");
}

#[test]
fn pulsar_protobuf_is_compared_as_far_as_it_has_numbers() {
    let outline = |properties| pulsar("PROTOBUF", record(json!([])), properties);
    let numbered = |of| {
        let info = json!([{"number": 1, "name": "a", "type": of, "label": "LABEL_OPTIONAL"}]);
        outline(json!({"__PARSING_INFO__": info.to_string()}))
    };
    assert_contains(&change(Full, &numbered("INT32"), &numbered("STRING")), "a: the type of number 1");
    assert_eq!(change(Full, &numbered("INT32"), &outline(json!({}))), "ok");
    assert_contains(&change(Full, &numbered("INT32"), &proto("")), "from PROTOBUF to PROTOBUF_NATIVE");
}

#[test]
fn key_value_is_compared_by_halves() {
    let pair = |key, value: &str, separated| {
        let (key, value) = (pulsar(key, "", json!({})), with_field(&json!(value)));
        Definition::KeyValue(Box::new(KeyValue { key, value, separated }))
    };
    let old = pair("INT32", "int", false);
    assert_eq!(change(Backward, &old, &pair("INT32", "long", false)), "ok");
    assert_contains(&change(Full, &old, &pair("INT32", "long", false)), "value.f: ");
    assert_contains(
        &change(Full, &old, &pair("INT64", "int", false)),
        "key: the schema's type changes from INT32",
    );
    assert_contains(&change(Full, &old, &pair("INT32", "int", true)), "from INLINE to SEPARATED");
    assert_eq!(change(AlwaysCompatible, &old, &Definition::Bytes), "ok");
}
