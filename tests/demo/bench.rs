use crate::support::Site;

#[test]
fn verdicts_are_right_through_its_own_proxy() {
    let site = Site::new();
    for (flags, refused) in [
        ("--encoding avro --batch 1 --connections 3 --topics 5 --idle-producers 20 --idle-connections 4", 20),
        ("--encoding protobuf --batch 10 --codec zstd --rate 2000", 100),
        ("--encoding json --batch 10 --codec lz4 --mode audit --threads 2", 0),
        ("--encoding json-schema --batch 10 --codec snappy --mode divert", 0),
    ] {
        let report = site
            .run(&format!("bench --sample small --count 200 --invalid 0.1 --output json {flags}"))
            .json(0);
        assert_eq!(
            [&report["messages"], &report["invalid"], &report["refused"]],
            [200, 20, refused],
            "{flags}"
        );
    }
}

#[test]
fn a_broker_that_stores_invalid_messages_fails_the_run() {
    let site = Site::new();
    let report = site
        .run("bench BROKER --topic t --sample small --count 50 --batch 1 --invalid 10% --output json")
        .json(1);
    assert_eq!([&report["wrongly_accepted"], &report["wrongly_refused"]], [5, 0]);
    assert_eq!(site.broker.stored("t").len(), 50);
}

#[test]
fn payloads_from_a_file_are_sent_as_they_are() {
    let site = Site::new();
    site.write("schema.json", r#"{"type": "object", "required": ["a"]}"#);
    site.write("good", "\u{feff}{\"a\": 1}\r\n\r\n{\"a\": 2}\r\n");
    site.run("bench BROKER --topic t --schema schema.json --payloads good --lines --count 2 --batch 2 --codec zlib --output json").json(0);
    let mut stored: Vec<_> = site.broker.stored("t").into_iter().map(|message| message.payload).collect();
    stored.sort();
    assert_eq!(stored, [r#"{"a": 1}"#, r#"{"a": 2}"#]);

    site.write("bad", "{\"a\": 1}\n{}\n");
    site.run("bench BROKER --schema schema.json --payloads bad --lines").fails_with("bad:2 is not valid");
}

#[test]
fn a_message_past_the_brokers_limit_goes_in_chunks() {
    let site = Site::new();
    site.write("text.avsc", r#""string""#);
    let length = 6 << 20;
    let mut payload = Vec::new();
    prost::encoding::encode_varint(2 * length, &mut payload);
    payload.resize(payload.len() + length as usize, b'x');
    site.write("big", payload);
    site.run("bench BROKER --topic t --schema text.avsc --payloads big --batch 1 --count 2 --output json")
        .json(0);
    assert_eq!(site.broker.entries("t").len(), 4);
    assert_eq!(site.run("scan t --pulsar BROKER --output json").json(0)["valid"], 2);
    site.run("bench BROKER --payloads big --batch 2 --count 2").fails_with("more than the broker takes");
}

#[test]
fn unusable_calls_name_their_cause() {
    let site = Site::new();
    site.write("anything.json", r#"{"$schema": "http://json-schema.org/draft-07/schema#", "not": {}}"#);
    site.run("bench --schema anything.json").fails_with("give some with --payloads");
    site.run("bench --invalid 5").fails_with("a share is from 0 to 1");
    site.run("bench --type protobuf").fails_with("--encoding");
    site.run("bench --sample small http://localhost").fails_with("pulsar://");
}
