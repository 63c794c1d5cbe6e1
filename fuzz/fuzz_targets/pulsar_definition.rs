#![no_main]

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use schemagate::schema::Format;
use schemagate::schema::pulsar::PulsarSchema;
use schemagate_fuzz::oracle::{avro, protobuf};
use schemagate_fuzz::{Cases, Input, use_definition};
use serde_json::{Value, json};

static CASES: Cases<String> = Cases::new(|rng| document(rng).to_string());

fn document(rng: &mut Rng) -> Value {
    let avro = || avro::Case::generate(&mut rng.clone()).text.parse::<Value>().unwrap();
    let (kind, schema, properties) = match rng.clone().u8(..7) {
        0 => ("AVRO", avro(), json!({})),
        1 => ("JSON", avro(), json!({})),
        2 => {
            let field = json!({"number": 1, "name": "a", "type": "STRING", "label": "LABEL_REQUIRED"});
            ("PROTOBUF", avro(), json!({"__PARSING_INFO__": json!([field]).to_string()}))
        }
        3 => {
            let set = STANDARD.encode(protobuf::Case::generate(rng).descriptor_set());
            ("PROTOBUF_NATIVE", json!({"fileDescriptorSet": set, "rootMessageTypeName": "M0"}), json!({}))
        }
        4 => ("STRING", Value::Null, json!({"__charset": rng.choice(["UTF-16", "UTF-32", "GBK"])})),
        _ => {
            let types = json!({"key.schema.type": "INT32", "value.schema.type": "AVRO"});
            ("KEY_VALUE", json!({"key": "", "value": avro()}), types)
        }
    };
    json!({"type": kind, "schema": schema.to_string(), "properties": properties})
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = Input::new(data);
    use_definition(Format::Pulsar, input.edit(CASES.get(&input).as_bytes()), data);
    // As the broker gives it, with no document around it.
    let whole = PulsarSchema::from_document(CASES.get(&input).as_bytes()).unwrap();
    let stored = PulsarSchema { data: input.edit(&whole.data), ..whole };
    let _ = (stored.text(), stored.definition());
});
