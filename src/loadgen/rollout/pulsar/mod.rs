//! Pulsar's topics, read and judged as the proxy would judge them under `enforce`.

mod quarantine;
mod reader;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, bail, ensure};

use self::reader::{Reader, Stored};
use super::findings::Witness;
use super::{Findings, Progress, require_contract};
use crate::loadgen::numbers::MAY_CREATE;
use crate::policy::{Gate, Mode, Topic, TopicPolicy};
use crate::pulsar::client::Route;
use crate::pulsar::codec::numbers::{code, kind, metadata, partitions, partitions_response};
use crate::pulsar::codec::{Body, Metadata, Version};
use crate::pulsar::judge::Judgement;
use crate::pulsar::{Cluster, Registered, SchemaKey};
use crate::registry::Freshness;
use crate::validate::{Reason, Violation};
use crate::wire::proto::Writer;

const MAX_CHECKS: usize = 1000;

pub struct PulsarTopics {
    cluster: Arc<Cluster>,
    checks: HashMap<SchemaKey, Arc<Check>>,
}

/// All that a verdict under one version of a topic's schema needs.
struct Check {
    policy: TopicPolicy,
    registered: Arc<Registered>,
    gate: Gate,
}

impl PulsarTopics {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, checks: HashMap::new() }
    }

    /// Fills in `findings` as it goes, for at most `limit` messages, give or take a batch.
    pub async fn scan(
        &mut self,
        name: &str,
        limit: u64,
        progress: &Progress,
        findings: &mut Findings,
    ) -> anyhow::Result<()> {
        let topic = Topic::pulsar(name);
        (findings.topic, findings.collateral) = (Topic::qualify(name), Some(0));
        for partition in self.partitions(name).await? {
            let mut reader = self.reader(&partition).await?;
            let suffix = partition.strip_prefix(topic.as_str()).and_then(|suffix| suffix.rsplit_once('-'));
            let suffix = suffix.map(|(_, index)| format!(":{index}")).unwrap_or_default();
            while let Some(stored) = reader.next().await? {
                if findings.messages >= limit || progress.stop.is_cancelled() {
                    return Ok(());
                }
                let metadata = stored.metadata()?;
                let check = self.check(&topic, metadata.version).await?;
                let witness = || Witness {
                    first_at: stored.id() + &suffix,
                    producer: Body::parse(metadata.raw).ok().map(|body| body.text(metadata::PRODUCER_NAME)),
                    schema: check.registered.label(),
                };
                count(
                    &self.judge(&check, &stored, &metadata),
                    metadata.messages(),
                    witness,
                    findings,
                    progress,
                );
            }
        }
        findings.complete = true;
        Ok(())
    }

    /// The full name of each partition of a topic that exists. Asking creates none.
    async fn partitions(&self, name: &str) -> anyhow::Result<Vec<String>> {
        let name = Topic::qualify(name);
        ensure!(name.starts_with("persistent://"), "only a persistent topic holds messages");
        let request = Writer::new().bytes(partitions::TOPIC, &name).varint(MAY_CREATE, false);
        let connection = self.cluster.client.connection(&Route::Any).await?;
        let reply = match connection.request(kind::PARTITIONS, partitions::REQUEST_ID, request).await {
            Err(error) if error.code() == code::TOPIC_NOT_FOUND => bail!("there is no such topic"),
            reply => reply?,
        };
        Ok(match reply.body().number(partitions_response::PARTITIONS).unwrap_or(0) as u32 {
            0 => vec![name],
            count => (0..count).map(|index| Topic::pulsar(&name).partition(index)).collect(),
        })
    }

    async fn reader(&self, partition: &str) -> anyhow::Result<Reader> {
        Ok(Reader::open(&self.cluster.client, partition, self.cluster.services.limits.message_size).await?)
    }

    async fn check(&mut self, topic: &Topic, version: Version) -> anyhow::Result<Arc<Check>> {
        // No history is so long, so this number stands for those that the broker must not be asked about.
        let version = if version == Version::Impossible { Some(i64::MAX) } else { version.number() };
        let key = SchemaKey { topic: topic.clone(), version };
        if let Some(check) = self.checks.get(&key) {
            return Ok(check.clone());
        }
        let Cluster { services, schemas, .. } = &*self.cluster;
        let policy = TopicPolicy { mode: Mode::Enforce, ..services.rulebook.for_topic(topic) };
        require_contract(&policy)?;
        let held = schemas.get_patiently(&key, Freshness::Recent, services.limits.registry_timeout).await;
        let registered = held.context("cannot read the topic's schema")?.value().clone();
        let check = Arc::new(Check { gate: Gate::new(&policy, &registered.schema), policy, registered });
        if self.checks.len() == MAX_CHECKS {
            self.checks.clear();
        }
        self.checks.insert(key, check.clone());
        Ok(check)
    }

    fn judge(&self, check: &Check, stored: &Stored, metadata: &Metadata<'_>) -> Judgement {
        let cap = self.cluster.services.limits.message_size;
        Judgement::without_looking(&check.gate, &check.policy, metadata).unwrap_or_else(|| {
            if stored.too_large {
                let problem = format!("the chunks come to more than {cap} bytes");
                return Judgement::unopened(Violation::new(Reason::TooLarge, problem));
            }
            Judgement::of(&check.gate, metadata, &stored.payload, cap)
        })
    }
}

/// Counts the verdicts on an entry that claims to hold `claimed` messages.
fn count(
    judgement: &Judgement,
    claimed: u64,
    witness: impl Fn() -> Witness,
    findings: &mut Findings,
    progress: &Progress,
) {
    let each = if judgement.unopened { claimed.max(1) } else { 1 };
    judgement.invalid.iter().for_each(|(_, violation)| findings.causes.add(violation, each, &witness));
    let invalid = each * judgement.invalid.len() as u64;
    let messages = judgement.valid + judgement.unchecked + invalid;
    findings.messages += messages;
    findings.valid += judgement.valid;
    findings.unchecked += judgement.unchecked;
    findings.invalid += invalid;
    if invalid > 0 {
        *findings.collateral.get_or_insert(0) += judgement.valid;
    }
    progress.read.fetch_add(messages, Relaxed);
    progress.found.fetch_add(invalid, Relaxed);
}
