use schemagate::config::{Config, Flags};
use schemagate::policy::Topic;
use schemagate::pulsar::Access;
use schemagate::pulsar::client::{Client, Producer};
use schemagate::pulsar::codec::Message;
use schemagate::registry::store::{Location, Store};
use schemagate::server::Server;
use serde_json::json;

use crate::support::Site;

fn configure(site: &Site, mode: &str, least: i32) {
    site.write("order.json", json!({"properties": {"n": {"minimum": least}}}).to_string());
    let rest = r#"
        listen = "127.0.0.1:0"
        [admin]
        listen = "127.0.0.1:0"
        [contract.order]
        type = "json-schema"
        file = "order.json"
        [[topic]]
        match = "orders*"
        contract = "order"
        quarantine = "rejected""#;
    site.write("gate.toml", format!("[pulsar]\nbroker = {:?}{rest}\nmode = {mode:?}", site.broker.url()));
}

fn order(n: i32) -> Message {
    Message {
        payload: json!({"n": n}).to_string().into(),
        key: Some(format!("key-{n}").into()),
        event_time: Some(7),
        properties: vec![("trace".into(), "abc".into()), ("schemagate.topic".into(), "elsewhere".into())],
        ..Message::default()
    }
}

/// Sends through a proxy, and returns once it has written all that it quarantines.
fn send(site: &Site, topic: &str, numbers: impl Iterator<Item = i32>) {
    let flags = Flags { config: Some(site.folder.path().join("gate.toml")), ..Flags::default() };
    let mut config = Config::load(&flags).unwrap();
    config.admin.store = Store::new(Location::Memory);
    site.runtime.block_on(async {
        let proxy = Server::start(config).await.unwrap();
        let url = format!("pulsar://{}", proxy.pulsar_address.unwrap()).parse().unwrap();
        let client = Client::new(Access { url, tls: None, token: None, principal: None });
        let producer = Producer::open(&client, &Topic::qualify(topic)).await.unwrap();
        for n in numbers {
            producer.send(&order(n), None).await.unwrap().await.unwrap();
        }
        drop((producer, client));
        proxy.drain().await;
    });
}

#[test]
fn a_scan_counts_by_cause_in_every_codec() {
    let site = Site::new();
    for codec in ["none", "lz4", "zlib", "zstd", "snappy"] {
        let bench = "bench BROKER --topic t --sample small --mode off --count 100 --batch 10 --invalid 1% --output json";
        site.run(&format!("{bench} --codec {codec}")).json(0);
    }
    let found = site.run("scan t --pulsar BROKER --output json").json(1);
    assert_eq!(["messages", "valid", "invalid", "collateral"].map(|name| &found[name]), [500, 495, 5, 45]);
    assert_eq!([&found["complete"], &found["causes"][0]["count"]], [&json!(true), &json!(5)]);
    assert_eq!(found["causes"][0]["schema"], "AVRO version 0");

    let sample = site.run("scan t --pulsar BROKER --limit 20 --output json").json(0);
    assert_eq!([&sample["complete"], &sample["messages"]], [&json!(false), &json!(20)]);
    assert!(site.run("scan t --pulsar BROKER").stdout.contains("5  invalid (1.00%)"));
}

#[test]
fn a_scan_creates_no_topic() {
    let site = Site::new();
    for _ in 0..2 {
        site.run("scan missing --pulsar BROKER").fails_with("no such topic");
    }
    site.run("scan missing").fails_with("--pulsar");
}

#[test]
fn a_replay_sends_what_now_passes_whole_and_once() {
    let site = Site::new();
    let replay = |flags: &str| site.run(&format!("replay rejected --output json {flags}")).json(0);
    configure(&site, "divert", 1000);
    send(&site, "orders", 0..520);

    configure(&site, "divert", 10);
    assert_eq!(replay("--pulsar BROKER")["skipped"], json!({"no_rule": 520}));
    assert_eq!(replay("--config gate.toml --topic other*")["skipped"], json!({"other_topic": 520}));
    let dry = replay("--config gate.toml --dry-run");
    assert_eq!([&dry["replayed"], &dry["invalid"]], [510, 10]);
    assert_eq!([site.broker.stored("orders").len(), site.broker.stored("rejected").len()], [0, 520]);

    assert_eq!(replay("--config gate.toml")["topics"], json!({"persistent://public/default/orders": 510}));
    configure(&site, "divert", 0);
    let again = replay("--config gate.toml");
    assert_eq!([&again["replayed"], &again["skipped"]["already_replayed"]], [10, 510]);
    assert_eq!(replay("--config gate.toml")["replayed"], 0);
    assert!(site.broker.stored("orders") == (10..520).chain(0..10).map(order).collect::<Vec<_>>());
}

#[test]
fn a_replay_skips_what_audit_has_stored() {
    let site = Site::new();
    configure(&site, "audit", 1000);
    send(&site, "orders", 0..3);
    configure(&site, "audit", 0);
    let report = site.run("replay rejected --config gate.toml --output json").json(0);
    assert_eq!(report["skipped"], json!({"stored_by_audit": 3}));
    assert_eq!(site.broker.stored("orders").len(), 3);
}
