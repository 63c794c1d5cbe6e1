use schemagate::schema::Format;
use schemagate::schema::avro::{AvroSchema, Kind};
use schemagate::validate::Reason::*;
use schemagate::validate::avro::AvroValidator;
use serde_json::json;

use crate::oracle::avro::{long, sized};
use crate::support::{avro, bytes, fails, passes, record, source};

fn with_length(content: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    sized(content, &mut out);
    out
}

#[test]
fn a_violation_gives_the_path_and_what_was_expected() {
    let line = record("Line", &[("sku", json!("string")), ("size", record("Size", &[("cm", json!("int"))]))]);
    let order = avro(record("Order", &[("lines", json!(["null", {"type": "array", "items": line}]))]));
    passes(&order, "02 02 0261 04 02 0262 06 00");
    fails(&order, "02 02 0261 04 02 0262 8080808010 00", OutOfRange, "lines[1].size.cm");
    fails(&order, "04", OutOfRange, "lines");
    fails(&order, "00 00", TrailingBytes, "");
    let violation = order.check(&bytes("02 02 02ff 04 00")).unwrap_err();
    assert_eq!(violation.to_string(), "lines[0].sku: expected a string, found bytes that are not UTF-8");
}

#[test]
fn a_map_entry_is_named_by_position_and_never_by_key() {
    let flags = avro(json!({"type": "map", "values": "boolean"}));
    fails(&flags, "04 0261 01 0262 02 00", OutOfRange, "[1]");
    fails(&flags, "02 02ff 01 00", BadText, "[0].key");
}

#[test]
fn varints_may_be_padded_up_to_their_limit() {
    let (int, long, option) = (avro(json!("int")), avro(json!("long")), avro(json!(["int", "null"])));
    passes(&int, "8080808000");
    passes(&int, "ffffffff0f");
    fails(&int, "808080808000", OutOfRange, "");
    passes(&long, "ffffffffffffffffff01");
    fails(&long, "ffffffffffffffffff02", Malformed, "");
    passes(&option, "8280808000");
    fails(&option, "828080808000", OutOfRange, "");
}

#[test]
fn an_overlong_varint_is_found_anywhere_in_a_long_array() {
    for (items, widest, too_wide) in
        [("int", "ffffffff0f", "ffffffff10"), ("long", "ffffffffffffffffff01", "ffffffffffffffffff02")]
    {
        let array = avro(json!({"type": "array", "items": items}));
        for position in 0..100 {
            let with =
                |item| format!("c801 {} {item} {} 00", "05".repeat(position), "05".repeat(99 - position));
            passes(&array, &with(widest));
            assert_eq!(array.check(&bytes(&with(too_wide))).unwrap_err().path, format!("[{position}]"));
        }
    }
}

#[test]
fn a_bad_byte_is_found_anywhere_in_a_string_and_nowhere_outside_it() {
    let validator =
        avro(record("R", &[("a", json!("bytes")), ("text", json!("string")), ("z", json!("bytes"))]));
    for (before, after) in [(0, 0), (0, 40), (40, 0), (9, 9)] {
        let check = |text: &[u8]| {
            validator.check(&[&vec![0xff; before], text, &vec![0xff; after]].map(with_length).concat())
        };
        for length in 0..70 {
            assert_eq!(check(&vec![b'a'; length]), Ok(()));
            assert_eq!(check(("a".repeat(length) + "é").as_bytes()), Ok(()));
            for position in 0..length {
                let mut text = vec![b'a'; length];
                text[position] = 0xc3;
                assert_eq!(check(&text).unwrap_err().reason, BadText);
            }
        }
    }
}

#[test]
fn a_block_must_have_the_size_that_it_states() {
    let array = avro(json!({"type": "array", "items": "int"}));
    passes(&array, "03 04 0204 02 06 8000");
    fails(&array, "03 02 0204 00", Malformed, "");
    fails(&array, "03 06 0204 00", Malformed, "");
    fails(&array, "03 01 0204 00", Malformed, "");
    fails(&array, "ffffffffffffffffff01 00 00", Malformed, "");
}

#[test]
fn a_decimal_has_at_most_its_digits() {
    for precision in 1..=38 {
        let decimal = avro(json!({"type": "bytes", "logicalType": "decimal", "precision": precision}));
        let limit = 10i128.pow(precision);
        let powers_of_two = (0..127).flat_map(|bits| [1 << bits, (1 << bits) - 1]);
        for magnitude in [0, limit - 1, limit, limit + 1].into_iter().chain(powers_of_two) {
            for unscaled in [magnitude, -magnitude] {
                let spare = (unscaled.leading_zeros().max(unscaled.leading_ones()) as usize - 1) / 8;
                for dropped in [0, spare] {
                    let verdict = decimal.check(&with_length(&unscaled.to_be_bytes()[dropped..]));
                    assert_eq!(verdict.is_ok(), magnitude < limit, "{unscaled} in {precision} digits");
                }
            }
        }
        fails(&decimal, "00", Constraint, "");
    }
}

#[test]
fn a_decimal_too_precise_for_its_fixed_is_a_plain_fixed() {
    let fixed = |digits| {
        avro(json!({"type": "fixed", "name": "F", "size": 2, "logicalType": "decimal", "precision": digits}))
    };
    fails(&fixed(4), "7fff", Constraint, "");
    passes(&fixed(5), "7fff");
}

#[test]
fn a_big_decimal_holds_a_value_and_a_scale() {
    let decimal = avro(json!({"type": "bytes", "logicalType": "big-decimal"}));
    passes(&decimal, "08 0404d2 04");
    fails(&decimal, "06 0404d2", Constraint, "");
    fails(&decimal, "0a 0404d2 04 00", Constraint, "");
}

#[test]
fn a_uuid_is_checked_at_every_character() {
    let validator = avro(json!({"type": "string", "logicalType": "uuid"}));
    for position in 0..36 {
        for byte in 0..=255 {
            let mut text = *b"0a1b2c3d-4e5f-6A7B-8C9D-0E1F2a3b4c5d";
            text[position] = byte;
            let expected = uuid::Uuid::try_parse_ascii(&text).is_ok();
            assert_eq!(validator.check(&with_length(&text)).is_ok(), expected, "{text:?}");
        }
    }
}

#[test]
fn a_time_lies_within_the_day() {
    for (base, name, day) in [("int", "time-millis", 86_400_000), ("long", "time-micros", 86_400_000_000)] {
        let validator = avro(json!({"type": base, "logicalType": name}));
        for time in [-1, 0, day - 1, day] {
            let mut payload = Vec::new();
            long(time, &mut payload);
            assert_eq!(validator.check(&payload).is_ok(), (0..day).contains(&time), "{name} {time}");
        }
    }
}

#[test]
fn skipping_finds_each_field() {
    let written =
        record("R", &[("a", json!("string")), ("b", json!("null")), ("c", json!(["null", "double"]))]);
    let schema = AvroSchema::parse(&source(Format::Avro, written.to_string())).unwrap();
    let Kind::Record { fields, .. } = &schema.types[schema.root].kind else { panic!("not a record") };
    let (validator, payload) = (AvroValidator::new(&schema), bytes("046869 02 0000000000000000"));
    let mut at = 0;
    for (field, end) in fields.iter().zip([3, 3, 12]) {
        at = validator.skip(field.type_id, &payload, at).unwrap();
        assert_eq!((at, validator.is_zero_width(field.type_id)), (end, field.name == "b"));
    }
}
