//! Made-up messages, as the formats' own libraries read them.

use bytes::Bytes;
use prost_reflect::DynamicMessage;
use schemagate::loadgen::generate::Generator;
use schemagate::loadgen::samples::{Encoding, Size};
use schemagate::schema::{Definition, Format, Source};
use schemagate::validate::Compiled;
use serde_json::{Value, json};

fn made(source: &Source, items: Option<usize>, count: usize) -> (Compiled, Vec<Bytes>) {
    let compiled = Compiled::from_source(source).unwrap();
    let payloads = Generator::new(&compiled, items, 3).valid(count, usize::MAX).unwrap();
    assert_eq!(payloads.len(), count);
    (compiled, payloads)
}

#[test]
fn the_samples_have_their_stated_sizes() {
    for (size, binary, json, count) in
        [(Size::Small, 60, 100, 100), (Size::Medium, 500, 900, 100), (Size::Large, 23_000, 43_000, 3)]
    {
        use Encoding::{Avro, Json, JsonSchema, Protobuf};
        for (encoding, stated) in [(Avro, binary), (Protobuf, binary), (Json, json), (JsonSchema, json)] {
            let mean = made(&size.source(encoding), size.items(), count).1.concat().len() / count;
            assert!(mean.abs_diff(stated) < stated / 5, "{size:?} {encoding:?}: {mean}");
        }
    }
}

#[test]
fn avro_of_every_kind_is_read_by_the_library() {
    let logical = |kind, name| json!({"type": kind, "logicalType": name, "precision": 4, "scale": 2});
    let types = [
        json!(["null", "Node"]),
        json!({"type": "map", "values": ["float", "bytes", "boolean"]}),
        json!({"type": "array", "items": {"type": "enum", "name": "Suit", "symbols": ["A", "B"]}}),
        json!({"type": "fixed", "name": "Hash", "size": 3}),
        logical("bytes", "decimal"),
        logical("bytes", "big-decimal"),
        logical("string", "uuid"),
        logical("int", "time-millis"),
        logical("long", "time-micros"),
        logical("long", "timestamp-nanos"),
    ];
    let fields: Vec<_> =
        (0..).zip(types).map(|(n, kind)| json!({"name": format!("f{n}"), "type": kind})).collect();
    let definition = json!({"type": "record", "name": "Node", "fields": fields});
    let schema: serde_avro_fast::Schema = definition.to_string().parse().unwrap();
    for payload in made(&Source::new(Format::Avro, "", definition.to_string()), None, 50).1 {
        let mut rest = &payload[..];
        serde_avro_fast::from_datum_reader::<_, serde::de::IgnoredAny>(&mut rest, &schema).unwrap();
        assert!(rest.is_empty());
    }
    let as_json = json!({"type": "JSON", "schema": definition.to_string()});
    for payload in made(&Source::new(Format::Pulsar, "", as_json.to_string()), None, 10).1 {
        assert_eq!(serde_json::from_slice::<Value>(&payload).unwrap().as_object().unwrap().len(), 10);
    }
}

#[test]
fn protobuf_with_recursion_and_required_fields_is_read_by_the_library() {
    let text = "message Node { required sint64 id = 1; repeated Node children = 2; map<int32, Node> named = 3;
                oneof value { string text = 4; fixed32 number = 5; } optional group Extra = 6 { required bool on = 7; } }";
    let (compiled, payloads) = made(&Source::new(Format::Protobuf, "node.proto", text), Some(2), 2);
    let Definition::Protobuf(root) = compiled.definition() else { panic!() };
    for payload in payloads {
        let message = DynamicMessage::decode(root.clone(), payload).unwrap();
        assert_eq!(message.get_field_by_name("children").unwrap().as_list().unwrap().len(), 2);
    }
}

#[test]
fn json_meets_its_schema_and_spoiled_json_does_not() {
    let members = json!({
        "code": {"type": "string", "pattern": "^[A-Z]{3}-\\d{4}(x|y)?$"},
        "when": {"type": "string", "format": "date-time"},
        "id": {"type": "string", "format": "uuid"},
        "step": {"type": "integer", "multipleOf": 7, "exclusiveMinimum": 0, "exclusiveMaximum": 50},
        "ratio": {"type": "number", "exclusiveMinimum": 0.01, "exclusiveMaximum": 0.02},
        "pair": {"items": [{"const": 1}, {"type": "boolean"}], "additionalItems": false, "minItems": 2},
        "either": {"oneOf": [{"type": "string", "minLength": 40}, {"type": "null"}]},
        "tree": {"allOf": [{"$ref": "#/definitions/tree"}, {"required": ["name"]}]},
    });
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "required": members.as_object().unwrap().keys().collect::<Vec<_>>(),
        "properties": members,
        "definitions": {"tree": {"properties": {"name": {"enum": ["a", "b"]}, "next": {"$ref": "#/definitions/tree"}}}},
    });
    let (compiled, payloads) = made(&Source::new(Format::JsonSchema, "", schema.to_string()), None, 50);
    let (oracle, mut generator) =
        (jsonschema::validator_for(&schema).unwrap(), Generator::new(&compiled, None, 3));
    let passes =
        |payload: &[u8]| serde_json::from_slice::<Value>(payload).is_ok_and(|value| oracle.is_valid(&value));
    for payload in payloads {
        assert!(passes(&payload) && !passes(&generator.spoil(&payload).unwrap()));
    }
}
