//! How a record names its schema.

use bytes::Bytes;
use schemagate::kafka::check::{IdWidth, Naming, Strategy};
use schemagate::kafka::{Compression, Message, encode_batch};
use schemagate::net::Limits;
use schemagate::policy::Pattern;
use schemagate::registry::confluent::SchemaId;
use schemagate::schema::Format;
use uuid::Uuid;

use crate::rig::{Rig, framed};

const PROTO: &str = r#"
    syntax = "proto2";
    package p;
    enum Skipped { ZERO = 0; }
    message First { required int32 one = 1; }
    message Second {
        map<string, int32> entries = 1;
        message Inner { required int32 three = 3; }
        required int32 two = 2;
    }
"#;

/// The text of the refusal, if there is one.
fn refusal(rig: &mut Rig, topic: &str, message: Message) -> Option<String> {
    let answer = rig.send(topic, encode_batch(&[message], Compression::None));
    answer.error_message.map(|text| text.to_string())
}

fn passes(rig: &mut Rig, topic: &str, value: Option<Bytes>) -> bool {
    refusal(rig, topic, Message { value, ..Message::default() }).is_none()
}

#[test]
fn message_indexes_pick_the_protobuf_message() {
    let mut rig = Rig::new();
    rig.register(SchemaId::Number(2), "t-value", Format::Protobuf, PROTO);
    let (one, two, three) = ([0x08, 1], [0x10, 1], [0x18, 1]);
    let cases: [(&[u8], _); 7] = [
        (&[0], Some(one)),
        (&[2, 0], Some(one)),
        (&[2, 2], Some(two)),
        // With the map's entry counted, and without.
        (&[4, 2, 2], Some(three)),
        (&[4, 2, 0], Some(three)),
        (&[2, 4], None),
        (&[2, 1], None),
    ];
    for (indexes, valid) in cases {
        for payload in [one, two, three] {
            let passed = passes(&mut rig, "t", framed(2, [indexes, &payload].concat()));
            assert_eq!(passed, valid == Some(payload), "{indexes:?} {payload:?}");
        }
    }
}

#[test]
fn the_last_header_wins_over_any_prefix() {
    let mut rig = Rig::new();
    rig.register(
        SchemaId::Guid(Uuid::from_bytes([9; 16])),
        "enforced-value",
        Format::JsonSchema,
        r#"{"type": "array"}"#,
    );
    let guid = Some(Bytes::from([&[1][..], &[9; 16]].concat()));
    let mut passes = |value: Option<Bytes>, ids: &[&Option<Bytes>]| {
        let headers = ids.iter().map(|&id| ("__value_schema_id".into(), id.clone())).collect();
        refusal(&mut rig, "enforced", Message { value, headers, ..Message::default() }).is_none()
    };
    assert!(passes(Some("[]".into()), &[&framed(1, ""), &guid]));
    assert!(!passes(Some("[]".into()), &[&guid, &framed(1, "")]));
    assert!(!passes(framed(1, "5"), &[&guid]));
    assert!(passes(Some([guid.as_deref().unwrap(), b"[]"].concat().into()), &[]));
}

#[test]
fn a_key_is_named_in_the_path_and_nulls_pass() {
    let mut rig = Rig::new();
    rig.register(SchemaId::Number(1), "enforced-key", Format::JsonSchema, "");
    let mut refusal = |key| refusal(&mut rig, "enforced", Message { key, ..Message::default() });
    assert_eq!((refusal(None), refusal(framed(1, "5"))), (None, None));
    assert!(
        refusal(Some("5".into())).unwrap().starts_with("SchemaValidationError: key: expected a schema id")
    );
}

#[test]
fn a_schema_of_another_subject_or_that_cannot_be_compiled_is_refused() {
    let mut rig = Rig::new();
    rig.register(SchemaId::Number(2), "other-value", Format::JsonSchema, "{}");
    rig.register(SchemaId::Number(3), "enforced-value", Format::Avro, "{");
    for (id, cause) in [(2, "id 2 is not registered under enforced-value"), (3, "the schema cannot be used")]
    {
        let text = refusal(&mut rig, "enforced", Message { value: framed(id, "1"), ..Message::default() });
        assert!(text.as_ref().unwrap().contains(cause), "{text:?}");
    }
    assert!(rig.questions.iter().any(|question| question.needs_fresh));
}

#[test]
fn the_record_strategies_go_by_the_message_that_is_named() {
    let strategy = |topic, values| (Pattern::new(topic), [Strategy::Topic, values]);
    let strategies = vec![strategy("r", Strategy::Record), strategy("t*", Strategy::TopicRecord)];
    let mut rig = Rig::with(Limits::default(), Naming { strategies, ..Naming::default() });
    for subject in ["p.First", "t-p.Second"] {
        rig.register(SchemaId::Number(2), subject, Format::Protobuf, PROTO);
    }
    let values = [framed(2, [0, 0x08, 1]), framed(2, [2, 2, 0x10, 1])];
    let outcomes = ["r", "t", "t2"].map(|topic| values.clone().map(|value| passes(&mut rig, topic, value)));
    assert_eq!(outcomes, [[true, false], [false, true], [false, false]]);
}

#[test]
fn an_id_may_have_eight_bytes() {
    let mut rig = Rig::with(Limits::default(), Naming { id_width: IdWidth::Eight, ..Naming::default() });
    assert!(passes(&mut rig, "enforced", framed(0, b"\0\0\0\x015")));
    assert!(!passes(&mut rig, "enforced", framed(1, "55555")));
}

#[test]
fn a_json_schema_with_no_draft_is_draft_7() {
    let mut rig = Rig::new();
    rig.register(SchemaId::Number(2), "t-value", Format::JsonSchema, r#"{"format": "ipv4"}"#);
    assert!(passes(&mut rig, "t", framed(2, r#""127.0.0.1""#)));
    assert!(!passes(&mut rig, "t", framed(2, r#""no""#)));
}
