use schemagate::schema::Format;
use schemagate::validate::Reason::*;
use schemagate::validate::Strictness;
use schemagate::wire::proto::Writer;

use crate::support::{bytes, compile, fails, passes, proto, source};

const ROUTE: &str = "syntax = 'proto3';
    message Route { repeated Stop stops = 1; repeated int64 marks = 2; map<string, Stop> named = 3; float km = 5000; }
    message Stop { string town = 1; }";

const CRATE: &str = "
    message Load {
        optional Crate top = 1;
        repeated Crate rest = 2;
        oneof spare { Crate boxed = 3; int32 loose = 4; }
        map<int32, Crate> rows = 5;
        optional group Seal = 6 { required int32 code = 1; optional int32 year = 2; }
        extensions 9;
    }
    message Crate { required int32 kilos = 1; required int32 count = 2; }
    extend Load { optional string remark = 9; }";

#[test]
fn a_violation_gives_the_path_and_what_was_expected() {
    let route = proto(ROUTE);
    passes(&route, "0a030a0161 1001 0a00 c5b802 00000000");
    fails(&route, "0a00 1001 0a030a01ff", BadText, "stops[1].town");
    fails(&route, "0a020a02 6161", Truncated, "stops[0].town");
    fails(&route, "0a0108 1001", WrongType, "stops[0].town");
    fails(&route, "1a03 0a01ff", BadText, "named[0].key");
    let violation = route.check(&bytes("c0b802 01")).unwrap_err();
    assert_eq!(violation.to_string(), "km: expected a float, found a varint");
}

#[test]
fn tags_are_well_formed() {
    let route = proto(ROUTE);
    for payload in ["0000", "4e00", "4f00", "4c", "4b54", "8080808010 00", "0a01 4c", "1c00"] {
        assert_eq!(route.check(&bytes(payload)).unwrap_err().reason, Malformed, "{payload}");
    }
    fails(&route, "0a01 4b 4c", Truncated, "stops[0]");
    passes(&route, "f8ffffff0f 00");
}

#[test]
fn an_overlong_varint_is_found_anywhere_in_a_packed_field_and_nowhere_outside_it() {
    let route = proto(ROUTE);
    for (before, after, trailer) in (0..70).flat_map(|n| [(n, 0, 0), (n, 0, 40), (n, 45, 0), (0, n, 40)]) {
        let with = |item| {
            let packed = [vec![1; before], bytes(item), vec![1; after]].concat();
            route.check(Writer::new().bytes(2, packed).bytes(9, vec![0xff; trailer]).as_ref())
        };
        assert_eq!(with("ffffffffffffffffff01"), Ok(()));
        assert_eq!(with("ffffffffffffffffff02").unwrap_err().path, "marks");
        assert_eq!(with("ff").is_ok(), after > 0);
    }
}

#[test]
fn required_fields_count_after_merging() {
    let load = proto(CRATE);
    passes(&load, "0a020801 0a021001");
    passes(&load, "33 1001 34 33 0801 34");
    fails(&load, "0a020801 0a020801", MissingField, "top.count");
    fails(&load, "120408011001 12020801 12021001", MissingField, "rest[1].count");
    fails(&load, "33 1001 34", MissingField, "seal.code");
}

#[test]
fn a_later_member_of_a_oneof_discards_the_earlier() {
    let load = proto(CRATE);
    passes(&load, "1a020801 2001");
    passes(&load, "2001 1a020801 1a021001");
    fails(&load, "1a020801 2001 1a021001", MissingField, "boxed.kilos");
}

#[test]
fn a_maps_value_needs_its_required_fields_even_when_absent() {
    let load = proto(CRATE);
    passes(&load, "2a06 120408011001");
    fails(&load, "2a04 12020801", MissingField, "rows[0].value.count");
    fails(&load, "2a02 0801", MissingField, "rows[0].value");
}

#[test]
fn any_number_of_fields_can_be_required() {
    let fields: String = (1..=100).map(|n| format!("required int32 f{n} = {n};")).collect();
    let wide = proto(&format!("message Wide {{ {fields} }}"));
    let check = |numbers: Vec<u32>| {
        wide.check(numbers.into_iter().fold(Writer::new(), |out, number| out.varint(number, 1u8)).as_ref())
    };
    assert_eq!(check((1..=100).collect()), Ok(()));
    assert_eq!(check((1..=100).rev().collect()), Ok(()));
    for missing in 1..=100 {
        let twice = (1..=100).chain(1..=100).filter(|&number| number != missing);
        assert_eq!(check(twice.collect()).unwrap_err().path, format!("f{missing}"));
    }
}

#[test]
fn strict_refuses_unknown_fields_but_knows_extensions() {
    let strict = compile(&source(Format::Protobuf, CRATE), Strictness::Strict);
    passes(&strict, "4a0161");
    fails(&strict, "4a01ff", BadText, "remark");
    fails(&strict, "0a06 08011001 1801", UnknownField, "top");
    passes(&proto(CRATE), "0a06 08011001 1801");
}
