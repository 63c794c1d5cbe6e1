//! What real clients cannot be made to do on cue.

use super::*;
use crate::pulsar::codec::SendHeader;
use crate::registry::Unavailable;
use crate::schema::SchemaError;

const VALID: &[u8] = b"1234";
const INVALID: &[u8] = b"12345";

struct Script(Session);

impl Script {
    fn new(dialect: Dialect) -> Self {
        Self(session(dialect, services(), START))
    }

    /// With producer 1 open on `topic`.
    fn open(dialect: Dialect, topic: &str) -> Self {
        let mut script = Self::new(dialect);
        script.create(1, topic);
        script.fetched(Ok(int32()));
        assert_eq!(script.client_hears(), [kind::PRODUCER_SUCCESS]);
        script
    }

    fn client(&mut self, frame: Bytes) {
        self.0.client_frame(&Frame::whole(&frame)).unwrap();
    }

    fn broker(&mut self, frame: Bytes) {
        self.0.broker_frame(&Frame::whole(&frame)).unwrap();
    }

    fn create(&mut self, id: u64, topic: &str) {
        self.client(create_frame(id, 7, topic));
        let request_id = self.last_request(producer::REQUEST_ID);
        self.broker(created_frame(request_id));
    }

    fn last_request(&mut self, field: u32) -> u64 {
        let frame = take_frames(&mut self.0.io.to_broker).pop().unwrap();
        Command::parse(&frame).unwrap().body().unwrap().id(field).unwrap()
    }

    fn confirm_close(&mut self) {
        let request_id = self.last_request(close::REQUEST_ID);
        self.broker(frame(kind::SUCCESS, Writer::new().varint(success::REQUEST_ID, request_id)));
    }

    fn fetched(&mut self, outcome: Result<Held<Registered>, Unavailable>) {
        let Some(Job::Fetch(ticket, key)) = self.0.io.jobs.pop() else { panic!("no fetch was asked for") };
        self.0.done(Done::Producer(ticket, Outcome::Fetched(key.version, outcome)));
    }

    fn send(&mut self, sequence_id: u64, payload: &[u8]) {
        self.client(send_frame(1, sequence_id, Writer::new(), payload));
    }

    fn receipt(&mut self, sequence_id: u64) {
        self.broker(
            SendHeader { producer_id: 1, sequence_id, ..SendHeader::default() }.receipt(0, sequence_id),
        );
    }

    fn client_hears(&mut self) -> Vec<u32> {
        kinds(&mut self.0.io.to_client)
    }

    fn broker_hears(&mut self) -> Vec<u32> {
        kinds(&mut self.0.io.to_broker)
    }

    fn client_reads(&mut self) -> String {
        String::from_utf8_lossy(&take_frames(&mut self.0.io.to_client).concat()).into()
    }
}

fn kinds(outbox: &mut Outbox) -> Vec<u32> {
    take_frames(outbox).iter().map(|frame| Command::parse(frame).unwrap().kind).collect()
}

fn naming(version: &[u8]) -> Writer {
    Writer::new().bytes(metadata::SCHEMA_VERSION, version)
}

#[test]
fn a_producer_id_cannot_move_to_a_laxer_topic() {
    let mut script = Script::open(Dialect::Java, "enforce");
    script.client(super::super::producers::close_frame(1, 8));
    let again = create_frame(1, 9, "off");
    assert!(matches!(script.0.client_frame(&Frame::whole(&again)), Err(Fault::Protocol(_))));
}

#[test]
fn a_producer_id_is_free_again_once_the_broker_has_closed_it() {
    let mut script = Script::open(Dialect::DotPulsar, "enforce");
    script.client(super::super::producers::close_frame(1, 8));
    script.confirm_close();
    script.create(1, "off");
    assert_eq!(script.client_hears(), [kind::SUCCESS, kind::PRODUCER_SUCCESS]);
}

#[test]
fn audit_checks_the_sends_of_a_producer_that_leaves_before_its_schema_comes() {
    for (closes, fetched) in [(true, true), (false, true), (true, false), (false, false)] {
        let mut script = Script::new(Dialect::Java);
        script.create(1, "audit");
        for (sequence_id, payload) in [(0, VALID), (1, INVALID)] {
            script.send(sequence_id, payload);
            script.receipt(sequence_id);
        }
        if closes {
            script.client(super::super::producers::close_frame(1, 8));
            assert_eq!(script.broker_hears(), [kind::SEND, kind::SEND, kind::CLOSE_PRODUCER]);
        }
        script.0.outlive_client();
        assert!(script.0.is_auditing());
        script.fetched(if fetched { Ok(int32()) } else { Err(Unavailable("down".into())) });
        let counts = script.0.io.services.telemetry.topics()[0].counts();
        assert_eq!(
            (counts.valid, counts.invalid, counts.unchecked),
            if fetched { (1, 1, 0) } else { (0, 0, 2) }
        );
        assert!(!script.0.is_auditing());
    }
}

#[test]
fn a_replicators_receipts_pass_whatever_ids_they_carry() {
    let mut script = Script::open(Dialect::Java, "enforce");
    (0..2).for_each(|id| {
        script.client(send_frame(1, id, Writer::new().bytes(metadata::REPLICATED_FROM, "east"), VALID))
    });
    for _ in 0..2 {
        script.receipt(1);
        assert_eq!(script.client_hears(), [kind::SEND_RECEIPT]);
    }
}

#[test]
fn an_unload_between_chunks_lets_no_receipt_out() {
    let mut script = Script::open(Dialect::Java, "enforce");
    (0..2).for_each(|index| script.client(send_frame(1, 0, chunk_fields(1, index, 2, 4), b"12")));
    script.receipt(0);
    script.broker(super::super::producers::close_frame(1, u64::MAX));
    script.receipt(0);
    assert_eq!(script.client_hears(), [kind::CLOSE_PRODUCER]);
}

#[test]
fn held_chunks_keep_their_lease_until_they_are_written() {
    let mut script = Script::open(Dialect::Java, "enforce");
    (0..2).for_each(|index| script.client(send_frame(1, 0, chunk_fields(1, index, 2, 4), b"12")));
    assert!(script.0.io.services.holding.used() > 0);
    script.broker_hears();
    assert_eq!(script.0.io.services.holding.used(), 0);
}

#[test]
fn many_small_bombs_take_turns() {
    let mut script = Script::open(Dialect::Java, "enforce");
    let (fields, bomb) = batch(&[vec![0; 900_000]], Compression::Zstd);
    (0..20).for_each(|id| script.client(send_frame(1, id, fields.clone(), &bomb)));
    let mut refused_in_each_turn = vec![script.client_hears().len()];
    while script.0.wants_pool() {
        script.0.run_on_pool();
        refused_in_each_turn.push(script.client_hears().len());
    }
    assert_eq!(refused_in_each_turn, [5; 4]);
}

#[test]
fn one_producers_success_never_opens_another() {
    let mut script = Script::new(Dialect::Java);
    script.client(create_frame(2, 7, "allowed"));
    let allowed = script.last_request(producer::REQUEST_ID);
    script.client(create_frame(1, 7, "forbidden"));
    script.broker(created_frame(allowed));
    script.fetched(Ok(int32()));
    script.client_hears();
    script.send(0, INVALID);
    assert!(script.client_hears().is_empty() && script.0.io.jobs.is_empty());
}

#[test]
fn replies_keep_the_order_of_their_sends() {
    let mut script = Script::open(Dialect::Java, "enforce");
    [VALID, INVALID, VALID].iter().zip(0..).for_each(|(payload, id)| script.send(id, payload));
    script.receipt(2);
    assert!(script.client_hears().is_empty());
    script.receipt(0);
    assert_eq!(script.client_hears(), [kind::SEND_RECEIPT, kind::SEND_ERROR, kind::SEND_RECEIPT]);
}

#[test]
fn cpp_gets_no_late_error_but_its_resent_copy_is_refused_however_slowly() {
    let mut script = Script::open(Dialect::Cpp, "enforce");
    [VALID, INVALID, VALID].iter().zip(0..).for_each(|(payload, id)| script.send(id, payload));
    assert_eq!(script.broker_hears(), [kind::SEND]);
    script.0.io.now += 600;
    script.receipt(0);
    script.confirm_close();
    assert_eq!(script.client_hears(), [kind::SEND_RECEIPT, kind::CLOSE_PRODUCER]);
    script.create(1, "enforce");
    script.fetched(Ok(int32()));
    script.0.io.now += 600;
    script.client(send_frame(1, 1, Writer::new().varint(metadata::PUBLISH_TIME, START), INVALID));
    assert_eq!(script.client_hears(), [kind::PRODUCER_SUCCESS, kind::SEND_ERROR]);
}

#[test]
fn go_is_never_told_words_that_end_its_producer() {
    let mut script = Script::open(Dialect::Go, "TopicNotFound");
    script.send(0, INVALID);
    script.confirm_close();
    script.client(create_frame(1, 8, "TopicNotFound"));
    let text = script.client_reads();
    assert!(text.contains("SchemaValidationError") && !text.contains("TopicNotFound"), "{text}");
}

fn in_a_transaction(sequence_id: u64, payload: &[u8]) -> Bytes {
    let command = Writer::new().varint(send::PRODUCER_ID, 1u32).varint(send::SEQUENCE_ID, sequence_id);
    frame_with_message(kind::SEND, command.varint(send::TXN_LEAST, 5u32), &[], payload)
}

#[test]
fn no_send_of_a_transaction_reaches_the_broker_after_our_abort() {
    let mut script = Script::open(Dialect::Go, "enforce");
    script.client(in_a_transaction(0, VALID));
    script.client(in_a_transaction(1, INVALID));
    assert!(script.0.io.jobs.is_empty());
    script.receipt(0);
    let Some(Job::Abort(ticket, _)) = script.0.io.jobs.pop() else { panic!("no abort") };
    script.0.done(Done::Producer(ticket, Outcome::Finished(Ok(()))));
    script.confirm_close();
    script.client(create_frame(1, 8, "enforce"));
    script.create(1, "enforce");
    script.fetched(Ok(int32()));
    script.client(in_a_transaction(2, VALID));
    assert_eq!(script.broker_hears(), [kind::CLOSE_PRODUCER]);
}

#[test]
fn java_is_left_to_abort_its_own_transaction() {
    let mut script = Script::open(Dialect::Java, "enforce");
    script.client(in_a_transaction(0, INVALID));
    assert_eq!((script.client_hears(), script.0.io.jobs.len()), (vec![kind::SEND_ERROR], 0));
}

#[test]
fn dotpulsar_has_nothing_forwarded_after_a_refusal() {
    let mut script = Script::open(Dialect::DotPulsar, "enforce");
    script.send(0, INVALID);
    script.send(1, VALID);
    assert_eq!((script.client_hears(), script.broker_hears()), (vec![kind::SEND_ERROR], vec![]));
}

#[test]
fn a_silent_registry_holds_one_producer_and_then_makes_it_resend() {
    let mut script = Script::open(Dialect::Java, "enforce");
    script.create(2, "enforce");
    script.fetched(Ok(int32()));
    script.client_hears();
    script.client(send_frame(1, 0, naming(&5i64.to_be_bytes()), VALID));
    script.send(1, VALID);
    script.client(send_frame(2, 0, Writer::new(), VALID));
    assert_eq!(script.broker_hears(), [kind::SEND]);
    script.fetched(Err(Unavailable("down".into())));
    script.confirm_close();
    assert_eq!(script.client_hears(), [kind::CLOSE_PRODUCER]);
}

#[test]
fn audit_delays_nothing_and_judges_once_the_schema_comes() {
    let mut script = Script::new(Dialect::Java);
    script.create(1, "audit");
    script.send(0, INVALID);
    assert_eq!(
        (script.client_hears(), script.broker_hears()),
        (vec![kind::PRODUCER_SUCCESS], vec![kind::SEND])
    );
    script.fetched(Ok(int32()));
    assert!(script.broker_hears().is_empty());
    assert_eq!(script.0.io.services.telemetry.topics()[0].counts().invalid, 1);
}

#[test]
fn audit_never_delays_a_close() {
    let mut script = Script::new(Dialect::Java);
    script.create(1, "audit");
    script.send(0, INVALID);
    script.receipt(0);
    script.client(super::super::producers::close_frame(1, 8));
    assert_eq!(script.broker_hears(), [kind::SEND, kind::CLOSE_PRODUCER]);
}

#[test]
fn a_schema_that_cannot_be_compiled_refuses_the_producer() {
    let mut script = Script::new(Dialect::Java);
    script.create(1, "enforce");
    let schema = TopicSchema::Unusable(SchemaError::new("no such type"));
    script.fetched(Ok(Held::fixed(Registered { found: None, schema })));
    script.confirm_close();
    assert!(script.client_reads().contains("no such type"));
}

#[test]
fn what_cannot_be_checked_is_refused_with_its_cause() {
    let (fields, whole) = batch(&[VALID, VALID], Compression::None);
    let (_, bomb) = batch(&[vec![0; 100_000]], Compression::Zstd);
    let zstd = |size: u64| {
        Writer::new()
            .varint(metadata::COMPRESSION, Compression::Zstd as u64)
            .varint(metadata::UNCOMPRESSED_SIZE, size)
    };
    for (fields, payload, cause) in [
        (fields.clone(), &whole[..whole.len() - 1], "the batch ends before"),
        (fields.clone().varint(metadata::BATCH_SIZE, 1u32), &whole, "bytes follow the batch"),
        (fields.varint(metadata::BATCH_SIZE, u64::MAX), &whole, "more than 100000 messages"),
        (zstd(4), &bomb, "declared size"),
        (zstd(1 << 30), &bomb, "decompresses to more than"),
        (zstd(4), VALID, "cannot be decompressed"),
        (Writer::new().varint(metadata::COMPRESSION, 9u32), VALID, "codec is unknown"),
        (Writer::new().bytes(metadata::ENCRYPTION_KEYS, ""), VALID, "encrypted"),
        (Writer::new().varint(metadata::NULL_VALUE, true), VALID, "null value"),
        (Writer::new().bytes(metadata::UUID, [0; 2000]), VALID, "uuid is longer"),
        (naming(b"short"), VALID, "no version"),
        (chunk_fields(1, 1, 2, 8), VALID, "start of this chunked message is missing"),
    ] {
        let mut script = Script::open(Dialect::Java, "enforce");
        script.client(send_frame(1, 0, fields, payload));
        script.0.run_on_pool();
        let text = script.client_reads();
        assert!(text.contains(cause), "{cause}: {text}");
        assert!(script.broker_hears().is_empty(), "{cause}");
    }
}

#[test]
fn a_broker_entry_block_hides_nothing() {
    let mut script = Script::open(Dialect::Java, "enforce");
    let plain = send_frame(1, 0, Writer::new(), INVALID);
    let (head, message) = plain.split_at(plain.len() - Command::parse(&plain).unwrap().rest.len());
    let size = (plain.len() as u32 + 2).to_be_bytes();
    script.client([&size, &head[4..], &[0x0e, 0x02, 0, 0, 0, 0], message].concat().into());
    assert_eq!((script.client_hears(), script.broker_hears()), (vec![kind::SEND_ERROR], vec![]));
}

#[test]
fn chunks_are_forwarded_when_whole_and_answered_together() {
    let mut script = Script::open(Dialect::Java, "enforce");
    script.client(send_frame(1, 0, chunk_fields(1, 0, 2, 4), b"12"));
    assert!(script.broker_hears().is_empty());
    script.client(send_frame(1, 0, chunk_fields(1, 1, 2, 4), b"34"));
    assert_eq!(script.broker_hears(), [kind::SEND; 2]);
    script.receipt(0);
    assert!(script.client_hears().is_empty());
    script.receipt(0);
    assert_eq!(script.client_hears(), [kind::SEND_RECEIPT; 2]);
}

#[test]
fn a_last_chunk_cannot_change_what_the_first_said() {
    let last = || chunk_fields(1, 1, 2, 4);
    for changed in [last().varint(metadata::COMPRESSION, 1u32), last().bytes(metadata::KEY, "other")] {
        let mut script = Script::open(Dialect::Java, "enforce");
        script.client(send_frame(1, 0, chunk_fields(1, 0, 2, 4), b"12"));
        script.client(send_frame(1, 0, changed, b"34"));
        assert_eq!(
            (script.client_hears(), script.broker_hears()),
            (vec![kind::SEND_RECEIPT, kind::SEND_ERROR], vec![])
        );
    }
}

#[test]
fn no_command_leads_a_client_to_a_broker() {
    let mut script = Script::new(Dialect::Java);
    script.client(frame(kind::LOOKUP, Writer::new().varint(lookup::REQUEST_ID, 3u32)));
    let redirect = Writer::new()
        .varint(lookup_response::REQUEST_ID, 3u32)
        .bytes(lookup_response::URL, "pulsar://there:1");
    script.broker(frame(kind::LOOKUP_RESPONSE, redirect));
    assert!(matches!(script.0.io.jobs[..], [Job::Follow { request_id: 3, .. }]));
    let assigned = Writer::new().varint(close::ID, 1u32).bytes(close::ASSIGNED_URL, "pulsar://there:1");
    for command in [kind::CLOSE_PRODUCER, kind::CLOSE_CONSUMER, kind::TOPIC_MIGRATED] {
        script.broker(frame(command, assigned.clone()));
    }
    assert!(!script.client_reads().contains("there"));
}

#[test]
fn unknown_commands_pass_intact() {
    let mut script = Script::new(Dialect::Java);
    let unknown = frame(200, Writer::new().bytes(9, "new"));
    script.client(unknown.clone());
    script.broker(unknown.clone());
    assert_eq!(
        [take_frames(&mut script.0.io.to_broker), take_frames(&mut script.0.io.to_client)],
        [[unknown.clone()], [unknown]]
    );
}

#[test]
fn a_drain_waits_for_what_is_in_flight_and_forwards_no_more() {
    let mut script = Script::open(Dialect::Java, "enforce");
    script.send(0, VALID);
    script.0.drain();
    script.send(1, VALID);
    assert_eq!((script.broker_hears(), script.0.is_drained()), (vec![kind::SEND], false));
    script.receipt(0);
    assert!(script.0.is_drained());
}
