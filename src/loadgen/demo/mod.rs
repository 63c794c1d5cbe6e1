//! The demo's traffic: a few messages whose fates are shown, then a trickle for the web page.

mod cast;

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use futures_util::future::try_join_all;
use tokio::time::timeout;

pub use cast::{contracts, topic_rules};

use self::cast::{QUARANTINE, Sample, Scene};
use super::broker::Broker;
use crate::policy::{ERROR_PREFIX, Topic};
use crate::pulsar::Access;
use crate::pulsar::client::{Client, Error, Producer};
use crate::pulsar::codec::Message;
use crate::pulsar::codec::numbers::producer;
use crate::telemetry::{Counts, Telemetry};
use crate::wire::proto::Writer;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Demo {
    client: Client,
    scenes: Vec<Scene>,
}

impl Demo {
    /// Gives the broker the topics' schemas. Messages go to `proxy_url`.
    pub async fn prepare(broker: &Broker, proxy_url: &str) -> anyhow::Result<Self> {
        let scenes = cast::scenes()?;
        for scene in &scenes {
            for schema in &scene.schemas {
                broker.register(scene.topic, schema.clone()).await?;
            }
        }
        let access = Access { url: proxy_url.parse()?, tls: None, token: None, principal: None };
        Ok(Self { client: Client::new(access), scenes })
    }

    /// Sends each sample once, and tells what the broker holds after it and what the proxy has said.
    pub async fn play(&self, broker: &Broker, telemetry: &Telemetry) -> anyhow::Result<String> {
        let mut story = String::new();
        for scene in &self.scenes {
            writeln!(story, "{}: {}", scene.topic, scene.caption)?;
            let (topic, producer) = (Topic::pulsar(scene.topic), self.producer(scene).await?);
            for sample in &scene.messages {
                let before = (SystemTime::now(), telemetry.topic(&topic).counts());
                let heard = send(&producer, sample).await;
                let cause = timeout(PATIENCE, finding(telemetry, &topic, before)).await;
                let holds = |topic| broker.stored(topic).iter().any(|held| held.payload == sample.payload);
                let (fate, why) = match (heard, holds(scene.topic), cause.ok().flatten()) {
                    (Ok(()), true, None) => ("stored", None),
                    (Ok(()), true, Some(cause)) => ("reported", Some(format!("stored, though {cause}"))),
                    (Ok(()), false, Some(cause)) if holds(QUARANTINE) => {
                        ("diverted", Some(format!("to `{QUARANTINE}`, since {cause}")))
                    }
                    (Err(error), false, _) if is_refusal(&error) => ("refused", Some(error.to_string())),
                    (heard, ..) => return Err(heard.err().context("a message has gone astray")?.into()),
                };
                writeln!(story, "  {fate:<9} {}", sample.shown)?;
                why.iter().try_for_each(|why| writeln!(story, "  {:<9} └ {why}", ""))?;
            }
            writeln!(story)?;
        }
        let topics = self.scenes.iter().map(|scene| scene.topic).chain([QUARANTINE]);
        let held: Vec<_> = topics.map(|topic| format!("{} in {topic}", broker.stored(topic).len())).collect();
        Ok(story + &format!("The broker now holds {}.", held.join(", ")))
    }

    /// Keeps sending, each topic at its own pace, which swells and ebbs.
    pub async fn trickle(&self) -> Result<(), Error> {
        try_join_all((0..).zip(&self.scenes).map(|(index, scene)| self.trickle_to(scene, index)))
            .await
            .map(drop)
    }

    async fn trickle_to(&self, scene: &Scene, index: u32) -> Result<(), Error> {
        let (start, index) = (tokio::time::Instant::now(), f64::from(index));
        let mut producer = self.producer(scene).await?;
        loop {
            let swell = (start.elapsed().as_secs_f64() / (5.0 + 2.0 * index) + index).sin();
            tokio::time::sleep(Duration::from_secs_f64((1.0 + index) / (24.0 + 10.0 * swell))).await;
            let odd_one = fastrand::f64() < 0.06 + 0.04 * index;
            let sample = &scene.messages[if odd_one { fastrand::usize(1..scene.messages.len()) } else { 0 }];
            // A visitor may delete the topic's schema, which closes its producers.
            if send(&producer, sample).await.is_err_and(|error| !is_refusal(&error)) {
                producer = self.producer(scene).await.unwrap_or(producer);
            }
        }
    }

    async fn producer(&self, scene: &Scene) -> Result<Producer, Error> {
        let name = Writer::new().bytes(producer::NAME, scene.producer);
        Producer::open_with(&self.client, &Topic::qualify(scene.topic), name).await
    }
}

/// Why the one message sent since `before` is invalid, if it is. Under `audit` its receipt may come first.
async fn finding(
    telemetry: &Telemetry,
    topic: &Topic,
    (began, before): (SystemTime, Counts),
) -> Option<String> {
    while telemetry.topic(topic).counts().valid == before.valid {
        if let Some(cause) = telemetry.causes().into_iter().find(|cause| cause.last_seen >= began) {
            return Some(format!("{}: {}", cause.path, cause.message).trim_start_matches(": ").into());
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    None
}

async fn send(producer: &Producer, sample: &Sample) -> Result<(), Error> {
    producer
        .send(&Message { payload: sample.payload.clone().into(), ..Message::default() }, None)
        .await?
        .await
}

fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Refused { message, .. } if message.starts_with(ERROR_PREFIX))
}
