//! Refusals, modes and the broker's say on who may hear why.

use bytes::{Buf, Bytes};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use schemagate::kafka::Compression;
use schemagate::kafka::check::Naming;
use schemagate::kafka::session::{Job, Step};
use schemagate::net::Limits;
use schemagate::registry::confluent::SchemaId;
use schemagate::schema::Format;
use schemagate::telemetry::Counts;
use schemagate::wire::Frame;

use crate::rig::{INVALID_RECORD, Rig, TOPICS, batch, batch_of, drain, framed, produce_frame};

/// A batch with some of its header replaced, and a checksum that holds.
fn patched(batch: &Bytes, at: usize, bytes: &[u8]) -> Bytes {
    let mut batch = batch.to_vec();
    batch[at..at + bytes.len()].copy_from_slice(bytes);
    let crc = crc_fast::checksum(crc_fast::CrcAlgorithm::Crc32Iscsi, &batch[21..]) as u32;
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

fn text(answer: &PartitionProduceResponse) -> &str {
    answer.error_message.as_deref().unwrap_or_default()
}

#[test]
fn a_valid_request_goes_on_as_it_came_and_asks_nothing_twice() {
    let mut rig = Rig::new();
    rig.send("enforced", batch(&["1"]));
    let (asked, frame) = (rig.questions.len(), produce_frame(12, 0, &[("enforced", 0, batch(&["2", "3"]))]));
    rig.offer(&frame).unwrap();
    assert_eq!(rig.session.to_broker.chunk().as_ptr_range(), frame.as_ptr_range());
    assert_eq!(rig.questions.len(), asked);
    assert!(!rig.session.awaits_replies());
    assert_eq!(rig.counts("enforced"), Counts { valid: 3, ..Counts::default() });
}

#[test]
fn only_the_partition_with_an_invalid_record_is_refused_in_every_version() {
    for version in 3..=12 {
        let mut rig = Rig { version, ..Rig::new() };
        let answers = rig
            .produce(-1, &[("enforced", 1, batch(&["1", "x", "2", "[]"])), ("enforced", 0, batch(&["3"]))]);
        assert_eq!([answers[0].error_code, answers[1].error_code], [INVALID_RECORD, 0]);
        assert_eq!((rig.stored.len(), rig.stored("enforced")), (1, vec![framed(1, "3")]));
        assert_eq!(
            rig.counts("enforced"),
            Counts { valid: 1, invalid: 2, collateral: 2, ..Counts::default() }
        );
        if version >= 8 {
            assert_eq!(
                Vec::from_iter(answers[0].record_errors.iter().map(|error| error.batch_index)),
                [1, 3]
            );
            assert!(text(&answers[0]).starts_with("SchemaValidationError: "), "{}", text(&answers[0]));
            assert!(text(&answers[0]).ends_with("(topic enforced, JSON id 1)"), "{}", text(&answers[0]));
        }
    }
}

#[test]
fn nothing_is_asked_or_forwarded_before_the_broker_has_taken_the_client() {
    let mut rig = Rig::new();
    let frame = produce_frame(12, 0, &[("enforced", 0, batch(&["1"]))]);
    assert!(matches!(rig.session.request(&Frame::whole(&frame), false), Ok(Step::Probing)));
    assert_eq!(drain(&mut rig.session.to_broker), [produce_frame(12, 1, &[])]);
}

#[test]
fn a_client_that_may_not_write_learns_nothing_and_leaves_no_trace() {
    for topic in TOPICS {
        let mut rig = Rig { forbidden: vec![topic], ..Rig::new() };
        let answer = rig.send(topic, batch(&["1", "x"]));
        assert_eq!((answer.error_code, text(&answer)), (ResponseError::TopicAuthorizationFailed.code(), ""));
        assert!(rig.diverted.is_empty() && rig.session.jobs.is_empty());
        assert!(rig.services.telemetry.topics().is_empty() && rig.services.telemetry.causes().is_empty());
    }
}

#[test]
fn a_right_that_is_taken_away_ends_the_diverting() {
    let mut rig = Rig::new();
    rig.send("diverted", batch(&["1"]));
    rig.forbidden.push("diverted");
    assert_ne!(rig.send("diverted", batch(&["x"])).error_code, 0);
    assert!(rig.diverted.is_empty());
}

#[test]
fn audit_waits_for_nothing_and_leaves_the_rest_for_later() {
    let mut rig = Rig::new();
    let records = batch(&["x"]);
    assert_eq!(rig.send("audited", records.clone()).error_code, 0);
    assert_eq!((rig.received.len(), rig.questions.len()), (1, 0));
    assert!(matches!(&rig.session.jobs[..], [Job::Audit(audit)] if audit.records == records));
}

#[test]
fn divert_gives_way_to_enforce_where_it_cannot_keep_its_promises() {
    let mixed = batch(&["1", "x"]);
    let idempotent = patched(&mixed, 43, &7i64.to_be_bytes());
    let mut corrupt = mixed.to_vec();
    corrupt[17] ^= 1;
    for (records, quarantine_works) in [(idempotent, true), (corrupt.into(), true), (mixed, false)] {
        let mut rig = Rig { quarantine_works, ..Rig::new() };
        assert_eq!(rig.send("diverted", records).error_code, INVALID_RECORD);
        assert!(rig.stored.is_empty() && rig.diverted.is_empty());
    }
}

#[test]
fn a_broker_error_under_acks_0_closes_the_connection_as_the_broker_would() {
    let mut rig = Rig { forbidden: vec!["enforced"], ..Rig::new() };
    rig.offer(&produce_frame(12, 0, &[("enforced", 0, batch(&["1"]))])).unwrap();
    assert!(rig.run_broker().is_err());
}

#[test]
fn a_batch_that_hides_records_is_refused_whole() {
    let (one, two) = (batch(&["1"]), batch(&["1", "x"]));
    for (records, cause) in [
        (patched(&two, 57, &1i32.to_be_bytes()), "more records than it counts"),
        (patched(&one, 57, &2i32.to_be_bytes()), "fewer records than it counts"),
        ([one.clone(), two.clone()].concat().into(), "expected one batch"),
        (patched(&two, 16, &[1]), "older than Kafka 0.11"),
        (patched(&two, 22, &[5]), "unknown compression"),
        (patched(&two, 22, &[1]), "cannot be decompressed"),
        (two.slice(..two.len() - 1), "cut short"),
    ] {
        let mut rig = Rig::new();
        let answer = rig.send("enforced", records);
        assert!(answer.error_code == INVALID_RECORD && text(&answer).contains(cause), "{}", text(&answer));
        assert!(rig.stored.is_empty());
    }
}

#[test]
fn decompression_is_bounded_for_a_batch_and_for_a_request() {
    let mut rig = Rig::with(Limits { message_size: 2 << 20, ..Limits::default() }, Naming::default());
    rig.register(SchemaId::Number(2), "big-value", Format::Avro, r#""bytes""#);
    let padded = |size| batch_of(&[framed(2, vec![0; size])], Compression::Zstd);
    assert!(text(&rig.send("big", padded(3 << 20))).contains("at most 2097152 bytes"));
    let answers = rig.produce(-1, &Vec::from_iter((0..6).map(|index| ("big", index, padded(1_900_000)))));
    let codes = Vec::from_iter(answers.iter().map(|answer| answer.error_code));
    assert_eq!(codes, [0, 0, 0, 0, INVALID_RECORD, INVALID_RECORD]);
}

#[test]
fn garbage_ids_cost_the_registry_little_and_stay_out_of_the_text() {
    let mut rig = Rig::new();
    let values = Vec::from_iter((0..5000).map(|number| framed(7_000_000 + number, "1")));
    let answer = rig.send("enforced", batch_of(&values, Compression::None));
    assert_eq!((answer.record_errors.len(), rig.counts("enforced").invalid), (1000, 5000));
    assert!(rig.questions.len() < 200 && !text(&answer).contains("7000000"), "{}", rig.questions.len());
    rig.register(SchemaId::Number(7_000_000), "enforced-value", Format::JsonSchema, "{}");
    assert_eq!(rig.send("enforced", batch_of(&values[..1], Compression::None)).error_code, 0);
}

#[test]
fn topics_are_capped_and_idle_ones_forgotten() {
    let mut rig = Rig::with(Limits { producers_per_connection: 2, ..Limits::default() }, Naming::default());
    let frame = |topic| produce_frame(12, 1, &[(topic, 0, batch(&["1"]))]);
    for topic in ["a", "b"] {
        rig.offer(&frame(topic)).unwrap();
    }
    assert!(rig.offer(&frame("c")).is_err());
    rig.session.forget_idle_topics();
    rig.offer(&frame("b")).unwrap();
    rig.session.forget_idle_topics();
    rig.offer(&frame("c")).unwrap();
    rig.run_broker().unwrap();
    assert_eq!(["a", "b", "c"].map(|topic| rig.counts(topic).unchecked), [1, 2, 1]);
}
