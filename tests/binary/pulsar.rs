use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use prost::Message;
use schemagate::schema::pulsar::PulsarSchema;
use schemagate::schema::{Definition, Format, Source, protobuf};
use schemagate::validate::Reason::*;
use schemagate::validate::{Strictness, Validator};
use serde_json::{Value, json};

use crate::support::{compile, fails, passes, record, source, unusable};

fn document(kind: &str, schema: impl ToString, properties: Value) -> Source {
    let document = json!({"type": kind, "schema": schema.to_string(), "properties": properties});
    source(Format::Pulsar, document.to_string())
}

fn lenient(kind: &str, schema: impl ToString, properties: Value) -> Validator {
    compile(&document(kind, schema, properties), Strictness::Lenient)
}

fn pair(encoding: &str) -> Source {
    let properties = json!({
        "kv.encoding.type": encoding,
        "key.schema.type": "STRING",
        "key.schema.properties": r#"{"__charset":"US-ASCII"}"#,
        "value.schema.type": "AVRO",
    });
    document("KEY_VALUE", json!({"key": "", "value": record("V", &[("on", json!("boolean"))])}), properties)
}

#[test]
fn primitives_have_their_number_and_exact_length() {
    for (name, number, length) in [
        ("BOOLEAN", 5, 1),
        ("INT8", 6, 1),
        ("INT16", 7, 2),
        ("INT32", 8, 4),
        ("INT64", 9, 8),
        ("FLOAT", 10, 4),
        ("DOUBLE", 11, 8),
        ("DATE", 12, 8),
        ("TIME", 13, 8),
        ("TIMESTAMP", 14, 8),
        ("INSTANT", 16, 12),
        ("LOCAL_DATE", 17, 8),
        ("LOCAL_TIME", 18, 8),
        ("LOCAL_DATE_TIME", 19, 16),
    ] {
        assert_eq!(PulsarSchema { type_number: number, ..Default::default() }.type_name(), name);
        let validator = lenient(&name.to_lowercase(), "", Value::Null);
        passes(&validator, &"01".repeat(length));
        fails(&validator, &"01".repeat(length - 1), Truncated, "");
        fails(&validator, &"01".repeat(length + 1), TrailingBytes, "");
    }
    fails(&lenient("BOOLEAN", "", Value::Null), "02", OutOfRange, "");
}

#[test]
fn a_string_is_in_its_charset() {
    for (charset, valid, invalid) in [
        ("UTF-8", "c3a9", "e9"),
        ("US-ASCII", "41", "c3a9"),
        ("UTF-16", "feff 00d8", "feff d800"),
        ("UTF-16", "d800", "004100"),
        ("UTF-16LE", "3dd89ade", "3dd8"),
        ("UTF-32", "0001f69a", "00110011"),
        ("Shift_JIS", &"938c".repeat(400), &("938c".repeat(400) + "93")),
    ] {
        let validator = lenient("STRING", "null", json!({"__charset": charset}));
        passes(&validator, valid);
        fails(&validator, invalid, BadText, "");
    }
    passes(&lenient("STRING", "", json!({"__charset": "ISO-8859-1"})), &hex::encode(Vec::from_iter(0..=255)));
    unusable(&document("STRING", "", json!({"__charset": "runes"})), "`runes` is not supported");
}

#[test]
fn an_inline_pair_checks_each_half() {
    let inline = compile(&pair("INLINE"), Strictness::Lenient);
    assert!(inline.separate_key().is_none());
    passes(&inline, "00000001 61 00000001 01");
    passes(&inline, "ffffffff ffffffff");
    fails(&inline, "00000002 c3a9 00000001 01", BadText, "key");
    fails(&inline, "00000000 00000001 02", OutOfRange, "value.on");
    fails(&inline, "00000000 00000002 01", Truncated, "value");
    fails(&inline, "00000000 00000001 01 00", TrailingBytes, "");
}

#[test]
fn a_separated_pair_has_its_key_elsewhere() {
    let separated = compile(&pair("SEPARATED"), Strictness::Lenient);
    passes(&separated, "01");
    fails(separated.separate_key().unwrap(), "c3a9", BadText, "");
}

#[test]
fn a_document_survives_the_round_trip() {
    let written = pair("INLINE").content;
    let schema = PulsarSchema::from_document(&written).unwrap();
    assert!(schema.data.starts_with(&[0, 0, 0, 0, 0, 0, 0]) && schema.data[8] == b'{');
    assert_eq!(schema.to_document(), serde_json::from_slice::<Value>(&written).unwrap());
    let bytes = PulsarSchema::from_document(br#"{"type": "BYTES", "data": ""}"#).unwrap();
    assert_eq!(bytes, PulsarSchema::default());
}

#[test]
fn json_is_described_by_avro_or_by_json_schema() {
    let parse = |schema| Definition::parse(&document("JSON", schema, Value::Null)).unwrap();
    assert!(matches!(parse(record("R", &[])), Definition::AvroJson(_)));
    assert!(matches!(parse(json!({"type": "object"})), Definition::JsonSchema(_)));
    unusable(
        &document("JSON", record("R", &[("a", json!("Absent"))]), Value::Null),
        "`Absent` is not defined",
    );
}

#[test]
fn protobuf_is_checked_as_far_as_its_parsing_info_goes() {
    let info = json!([
        {"number": 2, "name": "title", "type": "STRING", "label": "LABEL_REQUIRED"},
        {"number": 3, "name": "cover", "type": "MESSAGE", "label": "LABEL_OPTIONAL"},
        {"number": 4, "name": "genres", "type": "ENUM", "label": "LABEL_REPEATED"},
    ]);
    let strict =
        |properties| compile(&document("PROTOBUF", record("Book", &[]), properties), Strictness::Strict);
    let java = strict(json!({"__PARSING_INFO__": info.to_string()}));
    passes(&java, "1200 1a03 0a01ff 22020107");
    fails(&java, "1a00", MissingField, "title");
    fails(&java, "1200 1a01 0a", Truncated, "cover");
    fails(&java, "1200 2801", UnknownField, "");
    let go = strict(Value::Null);
    passes(&go, "1201ff 2801");
    fails(&go, "1202ff", Truncated, "");
}

#[test]
fn native_protobuf_may_be_a_bare_file_descriptor() {
    let message =
        protobuf::parse(&source(Format::Protobuf, "package p; message A { optional string s = 1; }"));
    let file = message.unwrap().parent_file().file_descriptor_proto().encode_to_vec();
    let schema = json!({"fileDescriptorSet": STANDARD_NO_PAD.encode(file), "rootMessageTypeName": "p.A"});
    fails(&lenient("PROTOBUF_NATIVE", schema, Value::Null), "0801", WrongType, "s");
}

#[test]
fn types_that_cannot_be_checked_say_so() {
    unusable(&document("EXTERNAL", "", Value::Null), "another registry");
    unusable(&document("TABLE", "", Value::Null), "`TABLE` is not a Pulsar schema type");
    let unknown = PulsarSchema { type_number: 99, ..Default::default() }.definition().unwrap_err();
    assert_eq!(unknown.cause, "the Pulsar schema type 99 is unknown");
}
