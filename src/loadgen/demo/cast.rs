//! The demo's topics, and the messages that it sends to them.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::loadgen::workload::Schema;
use crate::policy::rules::Rule;
use crate::policy::{Mode, TopicRule};
use crate::schema::pulsar::PulsarSchema;
use crate::schema::{Format, Source};
use crate::validate::Compiled;
use crate::wire::proto::{self, Writer};

pub const QUARANTINE: &str = "rejected";

pub struct Scene {
    pub topic: &'static str,
    pub producer: &'static str,
    pub caption: &'static str,
    /// The topic's history, oldest first.
    pub schemas: Vec<PulsarSchema>,
    /// The first is valid, and is sent most.
    pub messages: Vec<Sample>,
}

pub struct Sample {
    pub shown: String,
    pub payload: Vec<u8>,
}

pub fn topic_rules() -> anyhow::Result<Vec<TopicRule>> {
    let payments = TopicRule {
        mode: Some(Mode::Divert),
        contract: Some("payment".into()),
        quarantine: Some(QUARANTINE.into()),
        rules: [Rule::compile("this.refunded <= this.amount")?].into(),
        ..TopicRule::new("payments")
    };
    Ok(vec![payments, TopicRule { mode: Some(Mode::Audit), ..TopicRule::new("readings") }])
}

pub fn contracts() -> anyhow::Result<HashMap<String, Arc<Compiled>>> {
    let payment = json!({
        "type": "object",
        "required": ["amount", "refunded", "currency"],
        "properties": {
            "amount": {"type": "integer", "minimum": 1},
            "refunded": {"type": "integer"},
            "currency": {"enum": ["EUR", "GBP", "USD"]},
        },
    });
    let source = Source::new(Format::JsonSchema, "payment.json", payment.to_string());
    Ok([("payment".into(), Arc::new(Compiled::from_source(&source)?))].into())
}

pub fn scenes() -> anyhow::Result<Vec<Scene>> {
    Ok(vec![orders()?, signups()?, payments(), readings()?])
}

fn record(type_name: &str, name: &str, fields: &[Value]) -> anyhow::Result<PulsarSchema> {
    let definition = json!({"type": "record", "name": name, "fields": fields});
    Ok(PulsarSchema::from_text(type_name, &definition.to_string(), Default::default())?)
}

fn text(json: &str) -> Sample {
    Sample { shown: json.into(), payload: json.into() }
}

fn orders() -> anyhow::Result<Scene> {
    let order = |id: &str, amount: Option<f64>, item: &str| {
        let string = |text: &str| [&[2 * text.len() as u8], text.as_bytes()].concat();
        let amount_bytes = amount.into_iter().flat_map(f64::to_le_bytes).collect();
        let amount = amount.map(|amount| format!("amount: {amount}, ")).unwrap_or_default();
        Sample {
            shown: format!("Order {{orderId: {id:?}, {amount}items: [{item:?}]}}"),
            payload: [string(id), amount_bytes, vec![2], string(item), vec![0]].concat(),
        }
    };
    let fields = [
        json!({"name": "orderId", "type": "string"}),
        json!({"name": "amount", "type": "double"}),
        json!({"name": "items", "type": {"type": "array", "items": "string"}}),
    ];
    Ok(Scene {
        topic: "orders",
        producer: "checkout",
        caption: "an Avro schema, with no configuration",
        schemas: vec![record("AVRO", "Order", &fields)?],
        messages: vec![
            order("o-1", Some(9.5), "tea"),
            order("o-2", None, "fig"),
            order("o-3", Some(4.25), "jam"),
        ],
    })
}

fn signups() -> anyhow::Result<Scene> {
    let fields = [
        json!({"name": "email", "type": "string"}),
        json!({"name": "age", "type": "int"}),
        json!({"name": "referrer", "type": ["null", "string"], "default": null}),
    ];
    Ok(Scene {
        topic: "signups",
        producer: "website",
        caption: "a JSON schema, with no configuration",
        schemas: vec![record("JSON", "Signup", &fields[..2])?, record("JSON", "Signup", &fields)?],
        messages: vec![
            text(r#"{"email": "ada@example.com", "age": 36}"#),
            text(r#"{"email": "bob@example.com", "age": "forty"}"#),
            text(r#"{"age": 28}"#),
        ],
    })
}

fn payments() -> Scene {
    Scene {
        topic: "payments",
        producer: "billing",
        caption: "a JSON Schema contract and a rule, in divert mode",
        schemas: Vec::new(),
        messages: vec![
            text(r#"{"amount": 950, "refunded": 0, "currency": "EUR"}"#),
            text(r#"{"amount": 425, "refunded": 0, "currency": "euro"}"#),
            text(r#"{"amount": 100, "refunded": 250, "currency": "USD"}"#),
        ],
    }
}

fn readings() -> anyhow::Result<Scene> {
    let definition = "syntax = 'proto3'; message Reading { string sensor = 1; double celsius = 2; }";
    let reading = |sensor: &str, shown: &str, celsius: proto::Value<'_>| Sample {
        shown: format!("Reading {{sensor: {sensor:?}, celsius: {shown}}}"),
        payload: Writer::new().bytes(1, sensor).field(2, celsius).finish(),
    };
    Ok(Scene {
        topic: "readings",
        producer: "sensor-hub",
        caption: "a Protobuf schema, in audit mode",
        schemas: vec![Schema::new(Source::new(Format::Protobuf, "reading.proto", definition))?.for_pulsar()?],
        messages: vec![
            reading("roof", "21.5", proto::Value::Fixed64(21.5f64.to_le_bytes())),
            reading("cellar", "\"cold\"", proto::Value::Bytes(b"cold")),
        ],
    })
}
