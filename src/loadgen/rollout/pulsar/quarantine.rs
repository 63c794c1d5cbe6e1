//! A Pulsar quarantine topic, to be replayed.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::reader::{Reader, Stored};
use super::{Check, PulsarTopics};
use crate::loadgen::numbers::code::PRODUCER_BUSY;
use crate::loadgen::rollout::replay::{Kept, Quarantine, RECEIPT};
use crate::policy::{Topic, Verdict, quarantine as note};
use crate::pulsar::client::{Producer, persist};
use crate::pulsar::codec::numbers::producer;
use crate::pulsar::codec::{Body, Message, Version, schema_message};
use crate::wire::proto::Writer;

const MAX_PRODUCERS: usize = 1000;

pub struct PulsarQuarantine {
    topics: PulsarTopics,
    topic: Topic,
    partitions: Vec<String>,
    /// By partition and schema version.
    producers: HashMap<(String, Option<i64>), Arc<Producer>>,
    /// A producer's name is its own for as long as it lives, so this keeps out a second replay.
    _lock: Option<Producer>,
}

pub struct Parcel {
    stored: Stored,
    /// The check that it has passed.
    passed: Option<Arc<Check>>,
}

impl PulsarTopics {
    pub async fn quarantine(self, name: &str, dry_run: bool) -> anyhow::Result<PulsarQuarantine> {
        let (topic, mut lock) = (Topic::pulsar(name), None);
        let partitions = self.partitions(name).await?;
        if !dry_run {
            let named = Writer::new().bytes(producer::NAME, "schemagate-replay");
            lock = match Producer::open_with(&self.cluster.client, &partitions[0], named).await {
                Err(error) if error.code() == PRODUCER_BUSY => bail!("another replay of it is running"),
                opened => Some(opened.context("cannot write to it, to record what is sent")?),
            };
        }
        Ok(PulsarQuarantine { topics: self, topic, partitions, producers: HashMap::new(), _lock: lock })
    }
}

impl PulsarQuarantine {
    /// Queues a message for the partition that it was first sent to, and gives the wait until it is stored.
    async fn queue(
        &mut self,
        kept: &Kept<Parcel>,
    ) -> anyhow::Result<impl Future<Output = anyhow::Result<()>> + use<>> {
        let Parcel { stored, passed } = &kept.message;
        let schema = passed
            .as_ref()
            .and_then(|check| check.registered.found.as_ref().filter(|_| check.registered.label().is_some()));
        let key =
            (Topic::qualify(kept.note(note::TOPIC).unwrap_or_default()), schema.map(|(version, _)| *version));
        if !self.producers.contains_key(&key) {
            let declared = Writer::new()
                .bytes_if(producer::SCHEMA, schema.map(|(_, schema)| schema_message("", schema)));
            let producer = Producer::open_with(&self.topics.cluster.client, &key.0, declared).await?;
            self.producers.insert(key.clone(), producer.into());
        }
        let mut message = Message::read(Body::parse(stored.metadata()?.raw)?, false, &stored.payload);
        let own = |(name, value): (Vec<u8>, _)| Some((note::original_name(&name)?.into(), value));
        message.properties = message.properties.into_iter().filter_map(own).collect();
        let stored = self.producers[&key].send(&message, key.1).await?;
        Ok(async { Ok(stored.await?) })
    }
}

impl Quarantine for PulsarQuarantine {
    type Reader = Reader;
    type Message = Parcel;

    fn topic(&self) -> &Topic {
        &self.topic
    }

    fn partitions(&self) -> usize {
        self.partitions.len()
    }

    async fn reader(&self, partition: usize) -> anyhow::Result<Reader> {
        self.topics.reader(&self.partitions[partition]).await
    }

    async fn next(&self, reader: &mut Reader) -> anyhow::Result<Option<Kept<Parcel>>> {
        let Some(stored) = reader.next().await? else { return Ok(None) };
        let metadata = stored.metadata()?;
        // The proxy neither batches nor compresses what it quarantines.
        let is_plain = metadata.batch_size.is_none() && metadata.compression == Default::default();
        let properties = Message::read(Body::parse(metadata.raw)?, false, &[]).properties;
        let properties = if is_plain { properties } else { Vec::new() };
        let (id, payload) = (stored.id(), stored.payload.clone());
        Ok(Some(Kept { id, properties, payload, message: Parcel { stored, passed: None } }))
    }

    /// Under the version that the message named, and failing that under the latest, which may be the mended one.
    async fn judge(&mut self, origin: &Topic, kept: &mut Kept<Parcel>) -> anyhow::Result<Verdict> {
        let named = kept
            .note(note::SCHEMA_VERSION)
            .and_then(|number| number.parse().ok())
            .filter(|&number| number >= 0);
        let (Parcel { stored, passed }, mut verdict) = (&mut kept.message, Verdict::Unchecked);
        for version in named.map(Version::Number).into_iter().chain([Version::Absent]) {
            let check = self.topics.check(origin, version).await?;
            let mut judgement = self.topics.judge(&check, stored, &stored.metadata()?);
            let Some((_, violation)) = judgement.invalid.pop() else {
                *passed = Some(check);
                return Ok(if judgement.valid > 0 { Verdict::Valid } else { Verdict::Unchecked });
            };
            verdict = Verdict::Invalid(violation);
        }
        Ok(verdict)
    }

    async fn send(&mut self, messages: &[(Topic, Kept<Parcel>)]) -> Vec<anyhow::Result<()>> {
        if self.producers.len() >= MAX_PRODUCERS {
            self.producers.clear();
        }
        let (mut queued, mut outcomes, mut failure) = (Vec::new(), Vec::new(), None);
        for (_, kept) in messages {
            match self.queue(kept).await {
                Ok(stored) => queued.push(stored),
                Err(error) => {
                    failure = Some(Err(error));
                    break;
                }
            }
        }
        for stored in queued {
            outcomes.push(stored.await);
        }
        outcomes.extend(failure);
        outcomes
    }

    async fn write_receipt(&mut self, partition: usize, ids: String) -> anyhow::Result<()> {
        let properties = vec![(RECEIPT.into(), ids.lines().count().to_string().into())];
        let receipt = Message { payload: ids.into(), properties, ..Message::default() };
        let (cluster, partition) = (&self.topics.cluster, &self.partitions[partition]);
        let write =
            || async { Producer::open(&cluster.client, partition).await?.send(&receipt, None).await?.await };
        Ok(persist(cluster.services.limits.quarantine_timeout, write).await?)
    }
}
