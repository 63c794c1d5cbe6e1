use prost::Message as _;
use prost_reflect::{DynamicMessage, Value as Reflected};
use schemagate::policy::rules::{BoundRules, Rule};
use schemagate::schema::{Definition, Format, KeyValue};
use schemagate::wire::proto::{Value as Wire, Writer};
use serde_json::{Value, json};

use crate::support::{Message, assert_contains, parse, pulsar, record};

fn long(number: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, &mut bytes);
    bytes
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name, "precision": 30, "scale": 2})
}

fn avro_order() -> (Definition, Vec<u8>) {
    let line = json!({"type": "record", "name": "Line", "fields": [
        {"name": "sku", "type": "string"}, {"name": "count", "type": "int"}]});
    let fields = [
        (
            "lines",
            json!({"type": "array", "items": line}),
            [long(-1), long(3), sized("x"), long(2), long(1), sized("y"), long(5), long(0)].concat(),
        ),
        (
            "tags",
            json!({"type": "map", "values": "long"}),
            [long(2), sized("a"), long(1), sized("b"), long(-2), long(0)].concat(),
        ),
        ("note", json!(["null", "string"]), long(0)),
        ("gift", json!(["null", "Line"]), [long(1), sized("z"), long(1)].concat()),
        ("state", json!({"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}), long(1)),
        ("rate", json!("float"), 0.1_f32.to_le_bytes().into()),
        ("total", logical("bytes", "decimal"), sized((-1999_i16).to_be_bytes())),
        ("at", logical("long", "timestamp-millis"), long(1_715_938_200_123)),
        ("never", logical("long", "timestamp-millis"), long(i64::MAX)),
        ("day", logical("int", "date"), long(-1)),
        ("opens", logical("int", "time-millis"), long(90_000)),
        ("id", json!({"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}), vec![0x11; 16]),
        ("raw", json!("bytes"), sized([0xff])),
        ("paid", json!("boolean"), vec![1]),
    ];
    let declared = fields.iter().map(|(name, of, _)| json!({"name": name, "type": of})).collect();
    (parse(Format::Avro, record(declared)), fields.into_iter().flat_map(|(.., bytes)| bytes).collect())
}

#[test]
fn avro_values_are_what_their_types_mean() {
    let (definition, payload) = avro_order();
    Message::new(&definition, payload).satisfies(&[
        "this.lines.map(line, line.count) == [2, 5] && size(this.lines) == 2",
        "this.lines[1] == {'sku': 'y', 'count': 5} && {'sku': 'z', 'count': 1} == this.gift",
        "this.gift.sku == 'z' && this.paid",
        "this.tags.b == -2 && !has(this.tags.c) && this.tags.exists(key, key == 'a')",
        "!has(this.note) && this.note == null && has(this.gift) && !has(this.inNoVersion)",
        "this.state in ['PAID'] && this.rate == 0.1 && this.total == -19.99 && this.raw == b'\\xff'",
        "this.at == timestamp('2024-05-17T09:30:00.123Z') && this.never > this.at",
        "this.day == timestamp('1969-12-31T00:00:00Z') && this.opens == duration('90s')",
        "this.id == '11111111-1111-1111-1111-111111111111' && size(this) == 14",
    ]);
}

#[test]
fn an_avro_array_of_endless_nulls_is_not_built() {
    let nulls = parse(Format::Avro, json!({"type": "array", "items": "null"}));
    let verdict = Message::new(&nulls, [long(1 << 40), long(0)].concat()).verdict(&["size(this) > 0"]);
    assert_contains(&verdict, "more than 2000000 values");
}

fn proto_order() -> Definition {
    let source = r#"syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        import "google/protobuf/struct.proto";
        message Order {
          string order_id = 1; sint32 change = 2; uint64 count = 3; optional int32 tip = 4; State state = 5;
          Order parent = 6; repeated int32 sizes = 7; repeated Order lines = 8; map<string, int32> tags = 9;
          oneof by { string card = 10; Order voucher = 11; }
          google.protobuf.Timestamp at = 12; google.protobuf.Int32Value limit = 13;
          google.protobuf.Struct extra = 14; float rate = 15; map<int32, string> names = 16; sfixed64 debt = 17;
          enum State { NEW = 0; PAID = 1; }
        }"#;
    parse(Format::Protobuf, source)
}

fn proto_payload() -> Vec<u8> {
    let entry = |key: &str| Writer::new().bytes(1, key);
    let extra = Writer::new().bytes(1, entry("k").bytes(2, Writer::new().bytes(3, "v")));
    (Writer::new().bytes(1, "first").bytes(1, "A-1").varint(2, 5_u8).varint(3, 4_u8))
        .varint(4, 0_u8)
        .varint(5, 1_u8)
        .bytes(6, Writer::new().bytes(1, "P"))
        .bytes(6, Writer::new().varint(3, 9_u8))
        .bytes(7, [1, 2])
        .varint(7, 3_u8)
        .bytes(8, [])
        .bytes(8, Writer::new().varint(5, 7_u8))
        .bytes(9, entry("a").varint(2, 1_u8))
        .bytes(9, entry("a").varint(2, 2_u8))
        .bytes(9, entry("zero"))
        .bytes(11, Writer::new().bytes(1, "cleared"))
        .bytes(10, "visa")
        .bytes(11, Writer::new().varint(3, 1_u8))
        .bytes(12, Writer::new().varint(1, 60_u8))
        .bytes(13, [])
        .bytes(14, extra)
        .field(15, Wire::Fixed32(0.1_f32.to_le_bytes()))
        .bytes(16, Writer::new().varint(1, 3_u8).bytes(2, "three"))
        .field(17, Wire::Fixed64((-8_i64).to_le_bytes()))
        .varint(99, 1_u8)
        .finish()
}

#[test]
fn protobuf_is_read_as_a_consumer_reads_it() {
    let rules = [
        "this.order_id == 'A-1' && this.orderId == 'A-1' && this.change == -3 && this.debt == -8",
        "this.count > 3 && this.count * 2 == 8 && this.rate == 0.1 && has(this.tip) && this.tip == 0",
        "this.state == 'PAID' && 'PAID' == this.state && this.state == 1 && this.state in ['NEW', 'PAID']",
        "this.state > 0 && string(this.state) == 'PAID' && int(this.lines[1].state) == 7",
        "this.parent.order_id == 'P' && this.parent.count == 9",
        "this.sizes == [1, 2, 3] && size(this.lines) == 2 && this.lines[0].state == 'NEW'",
        "this.tags == {'a': 2, 'zero': 0} && this.tags.a == 2 && this.names[3] == 'three'",
        "!has(this.card) && this.voucher.order_id == '' && this.voucher.count == 1",
        "this.at == timestamp('1970-01-01T00:01:00Z') && this.limit == 0 && this.extra.k == 'v'",
    ];
    let definition = proto_order();
    Message::new(&definition, proto_payload()).satisfies(&rules);

    // The same holds of what a real parser makes of those bytes.
    let Definition::Protobuf(descriptor) = &definition else { unreachable!() };
    let parsed = DynamicMessage::decode(descriptor.clone(), &proto_payload()[..]).unwrap();
    assert_eq!(*parsed.get_field_by_name("change").unwrap(), Reflected::I32(-3));
    assert_eq!(Message::new(&definition, parsed.encode_to_vec()).verdict(&rules), "ok");
}

#[test]
fn unset_protobuf_fields_have_their_defaults() {
    Message::new(&proto_order(), []).satisfies(&[
        "this.order_id == '' && this.count == 0 && this.state == 'NEW' && this.sizes == [] && this.tags == {}",
        "!has(this.count) && this.count != null && !has(this.sizes) && !has(this.tags)",
        "!has(this.tip) && this.tip == null && this.tip == 0 && this.?tip.orValue(5) == 5",
        "!has(this.parent) && this.parent == null && this.parent.parent.count == 0",
        "this.at == null && this.limit == null",
    ]);
    let source = "syntax = 'proto2'; message M { optional int32 n = 1 [default = 7]; \
                  optional group G = 2 { optional int32 n = 1; } optional int32 last = 3; }";
    Message::new(&parse(Format::Protobuf, source), *b"\x13\x08\x05\x14\x18\x01")
        .satisfies(&["this.n == 7 && !has(this.n) && this.last == 1", "this.g.n == 5"]);
}

#[test]
fn pulsar_json_has_the_same_values_from_every_client() {
    let schema = record(json!([
        {"name": "count", "type": "int"},
        {"name": "isOn", "type": "boolean"},
        {"name": "rate", "type": "double"},
        {"name": "note", "type": ["null", "string"]},
        {"name": "tip", "type": "int", "default": 3},
        {"name": "items", "type": {"type": "array", "items": "string"}},
        {"name": "at", "type": ["null", logical("long", "timestamp-millis")]},
        {"name": "day", "type": logical("int", "date")},
    ]));
    for payload in [
        r#"{"count":7,"isOn":true,"rate":NaN,"note":null,"tip":3,"items":[],"at":60500,"day":1}"#,
        r#"{"count":7,"on":true,"rate":"NaN","items":[],"at":60.500000000,"day":[1970,1,2]}"#,
        r#"{"Count":7.0,"IsOn":true,"Rate":NaN,"Items":null,"At":"1970-01-01T01:01:00.5+01:00","Day":1}"#,
        r#"{"COUNT":1,"count":7,"Count":2,"isOn":true,"rate":NaN,"items":[],"at":60500,"day":1}"#,
    ] {
        Message::new(&pulsar("JSON", &schema, json!({})), payload).satisfies(&[
            "this.count / 2 == 3 && this.isOn && math.isNaN(this.rate)",
            "this.note == null && this.tip == 3 && size(this.items) == 0",
            "this.at == timestamp('1970-01-01T00:01:00.5Z') && this.day == timestamp('1970-01-02T00:00:00Z')",
        ]);
    }
}

#[test]
fn primitives_and_pairs_are_this_itself() {
    let primitive = |name| pulsar(name, "", json!({}));
    Message::new(&primitive("INT16"), (-2_i16).to_be_bytes()).satisfies(&["this == -2"]);
    Message::new(&primitive("DOUBLE"), 2.5_f64.to_be_bytes()).satisfies(&["this > 2"]);
    Message::new(&primitive("TIMESTAMP"), 1000_i64.to_be_bytes()).satisfies(&["this == timestamp(1)"]);
    Message::new(&primitive("STRING"), "é").satisfies(&["size(this) == 1"]);
    Message::new(&Definition::Bytes, "é").satisfies(&["size(this) == 2"]);
    Message::new(&primitive("STRING"), r#"{"a": 1}"#).satisfies(&["this.a == 1"]);

    let pair = |separated| {
        let (key, value) = (primitive("STRING"), primitive("INT8"));
        Definition::KeyValue(Box::new(KeyValue { key, value, separated }))
    };
    Message::new(&pair(false), *b"\0\0\0\x01k\0\0\0\x01\x07")
        .satisfies(&["this.key == 'k'", "this.value == 7"]);
    Message::new(&pair(false), *b"\0\0\0\x01k\xff\xff\xff\xff").satisfies(&["!has(this.value)"]);
    Message::new(&pair(true), [7]).satisfies(&["this.value == 7"]);
}

#[test]
fn damaged_bytes_get_a_verdict() {
    let rng = &mut fastrand::Rng::with_seed(5);
    let rules = [Rule::compile("this == this").unwrap()];
    for (definition, payload) in [avro_order(), (proto_order(), proto_payload())] {
        let rules = BoundRules::new(&rules, Some(&definition));
        let mut unreadable = 0;
        for _ in 0..2000 {
            let mut damaged = payload.clone();
            damaged[rng.usize(..payload.len())] = rng.u8(..);
            unreadable += usize::from(rules.check(&damaged).is_err());
        }
        assert!((1..2000).contains(&unreadable), "{unreadable}");
    }
}
