//! Drives the `pulsar` crate. `../../README.md` has the protocol.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use pulsar::compression::Compression;
use pulsar::message::proto::{Schema, schema::Type};
use pulsar::producer::{Message, SendFuture};
use pulsar::{Producer, ProducerOptions, Pulsar, TokioExecutor};
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Driver {
    client: Option<Pulsar<TokioExecutor>>,
    producers: Vec<Producer<TokioExecutor>>,
}

fn main() -> Outcome<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let _context = runtime.enter();
    let mut driver = Driver::default();
    for line in std::io::stdin().lines() {
        let request = serde_json::from_str(&line?)?;
        let reply = runtime.block_on(driver.answer(&request));
        println!("{}", reply.unwrap_or_else(|error| json!({"error": error.to_string()})));
    }
    Ok(())
}

impl Driver {
    async fn answer(&mut self, request: &Value) -> Outcome<Value> {
        match text(request, "op")? {
            "connect" => {
                self.client = Some(Pulsar::builder(text(request, "url")?, TokioExecutor).build().await?)
            }
            "producer" => return self.add_producer(request).await,
            "send" => return self.send(request).await,
            "disconnect" => *self = Self::default(),
            other => return Err(format!("no operation {other}").into()),
        }
        Ok(json!({}))
    }

    async fn add_producer(&mut self, request: &Value) -> Outcome<Value> {
        let batch_size = request["batch"].as_u64().map(|size| size as u32);
        let options = ProducerOptions {
            schema: request.get("schema").map(schema).transpose()?,
            batch_size,
            batch_timeout: batch_size.and(request["batchDelayMs"].as_u64()).map(Duration::from_millis),
            compression: request["compression"].as_str().map(compression),
            block_queue_if_full: true,
            ..Default::default()
        };
        let client = self.client.as_ref().ok_or("not connected")?;
        let mut builder = client.producer().with_topic(text(request, "topic")?).with_options(options);
        if let Some(name) = request["name"].as_str() {
            builder = builder.with_name(name);
        }
        self.producers.push(builder.build().await?);
        Ok(json!({"producer": self.producers.len() - 1}))
    }

    async fn send(&mut self, request: &Value) -> Outcome<Value> {
        let producer = &mut self.producers[number(request, "producer")?];
        let mut pending = VecDeque::new();
        let mut errors = Vec::new();
        for fields in request["messages"].as_array().ok_or("no messages")? {
            pending.push_back(producer.send_non_blocking(message(fields)?).await);
            if pending.len() == number(request, "window")? {
                errors.push(error_of(pending.pop_front().ok_or("an empty window")?).await);
            }
        }
        for send in pending {
            errors.push(error_of(send).await);
        }
        Ok(json!({"errors": errors}))
    }
}

async fn error_of(send: Result<SendFuture, pulsar::Error>) -> Option<String> {
    async { send?.await }.await.err().map(|error| error.to_string())
}

fn message(fields: &Value) -> Outcome<Message> {
    Ok(Message {
        payload: BASE64_STANDARD.decode(text(fields, "data")?)?,
        properties: [("n".to_owned(), fields["n"].to_string())].into(),
        partition_key: fields["key"].as_str().map(str::to_owned),
        ..Default::default()
    })
}

fn schema(declared: &Value) -> Outcome<Schema> {
    let kind = if text(declared, "type")? == "JSON" { Type::Json } else { Type::Avro };
    Ok(Schema {
        r#type: kind.into(),
        schema_data: text(declared, "definition")?.into(),
        ..Default::default()
    })
}

fn compression(name: &str) -> Compression {
    match name {
        "LZ4" => Compression::Lz4(Default::default()),
        "ZLIB" => Compression::Zlib(Default::default()),
        "ZSTD" => Compression::Zstd(Default::default()),
        "SNAPPY" => Compression::Snappy(Default::default()),
        _ => Compression::None,
    }
}

fn text<'a>(object: &'a Value, key: &str) -> Outcome<&'a str> {
    Ok(object[key].as_str().ok_or_else(|| format!("{key} is not text"))?)
}

fn number(object: &Value, key: &str) -> Outcome<usize> {
    Ok(object[key].as_u64().ok_or_else(|| format!("{key} is not a number"))? as usize)
}
