//! Pulsar JSON: ordinary JSON under an Avro definition.

use schemagate::validate::Reason;
use schemagate::validate::Strictness::{Lenient, Strict};
use serde_json::{Value, json};

use crate::{assert_verdicts, for_avro, refusal};

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

/// `declared` always passes, `loose` passes unless strict, and `wrong` never does.
#[track_caller]
fn assert_forms(definition: Value, declared: &[&str], loose: &[&str], wrong: &[&str]) {
    assert_verdicts(&for_avro(&definition, Lenient), &[declared, loose].concat(), wrong);
    assert_verdicts(&for_avro(&definition, Strict), declared, &[loose, wrong].concat());
}

#[test]
fn numbers_keep_to_their_type() {
    let ints = ["2147483647", "-2147483648", "1.0", "1e3", "-0"];
    assert_forms(
        json!("int"),
        &ints,
        &[],
        &["2147483648", "-2147483649", "1.5", "1e10", "\"1\"", "NaN", "null"],
    );
    let past = ["9223372036854775808", "-9223372036854775809", "1e19", "99999999999999999999999"];
    assert_forms(json!("long"), &["9223372036854775807", "-9223372036854775808"], &[], &past);
    let words = ["NaN", "Infinity", "-Infinity", "\"NaN\"", "\"-Infinity\""];
    assert_forms(
        json!("double"),
        &["7", "-1.5E-3", "1e308"],
        &words,
        &["1e309", "nan", "-NaN", "1I", "\"1.5\""],
    );
    assert_forms(json!("float"), &["3.4028235E38"], &["1e39"], &["true"]);
}

#[test]
fn java_classes_take_the_forms_that_jackson_gives_them() {
    let class = |base: &str, name: &str| json!({"type": base, "java-class": name});
    let character = class("int", "java.lang.Character");
    assert_forms(character.clone(), &["65"], &["\"é\"", r#""\u0000""#], &["\"AB\"", "\"\""]);
    assert_forms(
        json!({"type": "array", "items": character, "java-class": "[C"}),
        &["[65]"],
        &["\"abc\""],
        &["1"],
    );
    assert_forms(class("string", "java.math.BigDecimal"), &["\"1.5\""], &["1.50", "1E+400"], &["true"]);
    assert_forms(class("string", "java.net.URI"), &["\"urn:a\""], &[], &["7"]);
    assert_forms(record("java.util.Date", &[]), &["{}"], &["1741508130123", "\"a\"", "[{}]"], &["[1,]"]);
    assert_forms(record("shop.Empty", &[]), &["{}"], &[r#"{"a":1}"#], &["1"]);
    let pair = record(
        "org.apache.avro.reflect.PairIntegerString",
        &[("key", json!("int")), ("value", json!("string"))],
    );
    let map = json!({"type": "array", "items": pair, "java-class": "java.util.Map"});
    assert_forms(map, &[r#"[{"key":1,"value":"a"}]"#], &[r#"{"-1":"a"}"#], &[r#"{"1":2}"#, r#"{"x":"a"}"#]);
}

#[test]
fn times_may_be_text_or_arrays() {
    let moments =
        ["\"2025-11-02T18:04:09+02:00\"", "\"2025-11-02T18:04:09.2501130\"", "1741508130.123456000"];
    assert_forms(
        logical("long", "timestamp-millis"),
        &["1762106649250"],
        &moments,
        &["\"\"", "\"2025-02-30T00:00:00Z\""],
    );
    assert_forms(
        logical("int", "date"),
        &["20156"],
        &["[2025,3,9]", "\"2025-03-09\""],
        &["[2025,3]", "[\"May\",9,1]"],
    );
    assert_forms(
        logical("int", "time-millis"),
        &["86399999"],
        &["[12,30]", "\"12:30:05\""],
        &["86400000", "-1"],
    );
    assert_forms(
        logical("long", "local-timestamp-micros"),
        &["1"],
        &["[2025,3,9,17,0,5,123]"],
        &["[2025]", "1.5"],
    );
}

#[test]
fn other_types_have_their_loose_forms() {
    let symbols = json!({"type": "enum", "name": "Sky", "symbols": ["CLEAR", "STORM"]});
    assert_forms(symbols, &["\"STORM\"", r#""\u0043LEAR""#], &["40"], &["\"storm\"", "1.5", "null"]);
    assert_forms(json!("bytes"), &["\"AP8=\"", "\"any text\""], &["null"], &["1", "true"]);
    assert_forms(json!({"type": "array", "items": "int"}), &["[]"], &["null"], &["{}", "[null]"]);
    assert_forms(
        json!({"type": "map", "values": "int"}),
        &[r#"{"a":1}"#],
        &["null"],
        &["[]", r#"{"a":"1"}"#],
    );
    assert_forms(
        json!({"type": "fixed", "name": "F", "size": 2}),
        &["\"ab\""],
        &["\"AP8=\"", "[0,255]"],
        &["\"a\"", "[1]"],
    );
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2});
    assert_forms(decimal, &["\"AQ==\""], &["-0.01"], &["[]"]);
    assert_forms(
        logical("string", "uuid"),
        &["\"3f2b8c1e-7a44-4d0b-9c55-0e1d2a6b7c88\""],
        &[],
        &["\"3f2b\""],
    );
}

#[test]
fn a_field_may_be_missing_only_if_it_is_nullable_or_has_a_default() {
    let definition = json!({"type": "record", "name": "R", "fields": [
        {"name": "id", "type": "int"},
        {"name": "note", "type": ["null", "string"]},
        {"name": "colour", "type": "string", "default": "blue"},
    ]});
    let wrong = ["{}", r#"{"note":"a","note":"b"}"#, r#"{"id":1,"colour":null}"#, r#"{"id":"1","id":1}"#];
    assert_forms(
        definition,
        &[r#"{"id":1}"#, r#"{"\u0069d" : 1,"id":2}"#],
        &[r#"{"id":1,"more":[NaN]}"#],
        &wrong,
    );
}

#[test]
fn a_field_may_stand_under_the_name_that_a_stock_client_gives_it() {
    let long = "aNameOfMoreThanSixteenBytes";
    let definition = record("R", &[("isOn", json!("boolean")), ("xPos", json!("int")), (long, json!("int"))]);
    let texts = |members: &[&str]| {
        members.iter().map(|it| format!(r#"{{{it},"ANameOfMoreThanSixteenBytes":1}}"#)).collect()
    };
    let loose: Vec<String> =
        texts(&[r#""on":true,"xpos":1"#, r#""IsOn":true,"XPos":1"#, r#""on":"a","isOn":true,"xPos":1"#]);
    let wrong: Vec<String> =
        texts(&[r#""on":1,"xPos":1"#, r#""isOn":true,"XPOS":"a""#, r#""isOn":true,"pos":1"#]);
    let [loose, wrong] = [&loose, &wrong].map(|texts| texts.iter().map(String::as_str).collect::<Vec<_>>());
    assert_forms(definition, &[&format!(r#"{{"isOn":true,"xPos":1,"{long}":1}}"#)], &loose, &wrong);
    assert_forms(record("R", &[("isOn", json!("int"))]), &[], &[], &[r#"{"on":1}"#]);
}

#[test]
fn a_union_takes_any_branch_unwrapped() {
    let (cat, dog) =
        (record("Cat", &[("lives", json!("int"))]), record("Dog", &[("breed", json!("string"))]));
    let declared = [r#"{"lives":9}"#, r#"{"breed":"collie"}"#, "3", "1e20"];
    let wrong = [r#"{"Cat":{"lives":9}}"#, "null", "\"a\""];
    assert_forms(
        json!([cat, dog, "int", "double"]),
        &declared,
        &[r#"{"lives":"many","breed":"collie"}"#],
        &wrong,
    );
}

#[test]
fn every_required_field_of_a_wide_record_is_missed() {
    for width in [63, 64, 65, 128, 200] {
        let names: Vec<_> = (0..width).map(|index| format!("f{index}")).collect();
        let fields: Vec<_> = names.iter().map(|name| (name.as_str(), json!("int"))).collect();
        let validator = for_avro(&record("Wide", &fields), Strict);
        let without = |absent: &str| {
            Value::from_iter(names.iter().filter(|name| *name != absent).map(|name| (name, 1)))
        };
        assert_eq!(validator.check(without("").to_string().as_bytes()), Ok(()));
        for name in &names {
            assert_eq!(&validator.check(without(name).to_string().as_bytes()).unwrap_err().path, name);
        }
    }
}

#[test]
fn a_violation_gives_the_place_and_the_kinds_but_no_values() {
    let line = record("Line", &[("price", json!("double")), ("count", json!(["null", "int"]))]);
    let fields = [
        ("lines", json!({"type": "array", "items": line})),
        ("saved", json!({"type": "map", "values": "Line"})),
    ];
    let validator = for_avro(&record("Order", &fields), Strict);
    let cases = [
        (
            r#"{"lines":[{"price":1},{"price":"secret"}]}"#,
            Reason::WrongType,
            "lines[1].price: expected a double, found a string",
        ),
        (
            r#"{"saved":{"secret":{"count":[]}}}"#,
            Reason::WrongType,
            "saved.*.count: expected null or an int, found an array",
        ),
        (
            r#"{"lines":[{"count":3000000000}]}"#,
            Reason::OutOfRange,
            "lines[0].count: expected an int, found a number out of range",
        ),
        (
            r#"{"lines":[]}"#,
            Reason::MissingField,
            "saved: expected a map, found nothing: the field is missing",
        ),
        (
            r#"{"new\nline":1}"#,
            Reason::UnknownField,
            "new\u{fffd}line: expected only declared fields, found an undeclared one",
        ),
    ];
    for (payload, reason, text) in cases {
        assert_eq!(refusal(&validator, payload), (reason, text.into()));
    }
    let lenient = for_avro(&json!("double"), Lenient);
    assert_eq!(
        refusal(&lenient, "\"42.5\""),
        (Reason::WrongType, "expected a double, found a string".into())
    );
}
