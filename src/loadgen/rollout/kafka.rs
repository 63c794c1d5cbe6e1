//! Kafka's topics, read with no consumer group, and judged as the proxy would judge them.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;

use super::findings::Witness;
use super::replay::{Kept, Quarantine, RECEIPT};
use super::{Findings, Progress, require_contract};
use crate::kafka::client::Client;
use crate::kafka::{Inspector, Message, QUARANTINE_PARTITION, Schemas};
use crate::net::Services;
use crate::policy::{Topic, Verdict, quarantine as note};

const MAX_INSPECTORS: usize = 1000;
/// Half of what a broker takes by default.
const BATCH_BYTES: usize = 512 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct KafkaTopics {
    pub client: Client,
    pub schemas: Arc<Schemas>,
    pub services: Arc<Services>,
}

/// Reads what a partition had committed at the start.
pub struct Reader {
    topic: Topic,
    partition: i32,
    unread: Range<i64>,
    fetched: std::vec::IntoIter<(i64, Message)>,
}

impl Reader {
    async fn open(client: &Client, topic: &Topic, partition: i32) -> anyhow::Result<Self> {
        let unread = client.offsets(topic.as_str(), partition).await?;
        Ok(Self { topic: topic.clone(), partition, unread, fetched: Default::default() })
    }

    async fn next(&mut self, client: &Client) -> anyhow::Result<Option<(i64, Message)>> {
        let mut moved = None;
        while self.fetched.len() == 0 && !self.unread.is_empty() {
            let still = moved.get_or_insert_with(Instant::now).elapsed();
            ensure!(still < PATIENCE, "the broker has sent nothing for {PATIENCE:?}");
            let fetched = client.fetch(self.topic.as_str(), self.partition, self.unread.start).await?;
            moved = moved.filter(|_| fetched.next == self.unread.start);
            (self.unread.start, self.fetched) = (fetched.next, fetched.messages.into_iter());
        }
        Ok(self.fetched.next().filter(|(offset, _)| *offset < self.unread.end))
    }

    fn id(&self, offset: i64) -> String {
        format!("{}@{offset}", self.partition)
    }
}

impl KafkaTopics {
    /// Fills in `findings` as it goes, for at most `limit` records.
    pub async fn scan(
        &self,
        name: &str,
        limit: u64,
        progress: &Progress,
        findings: &mut Findings,
    ) -> anyhow::Result<()> {
        let topic = Topic::kafka(name);
        require_contract(&self.services.rulebook.for_topic(&topic))?;
        let mut inspector = self.schemas.inspector(&topic);
        findings.topic = name.into();
        for partition in 0..self.client.partitions(name, false).await? {
            let mut reader = Reader::open(&self.client, &topic, partition).await?;
            while let Some((offset, message)) = reader.next(&self.client).await? {
                if findings.messages >= limit || progress.stop.is_cancelled() {
                    return Ok(());
                }
                match inspector.judge(&message).await.context("cannot read the registry")? {
                    Verdict::Valid => findings.valid += 1,
                    Verdict::Unchecked => findings.unchecked += 1,
                    Verdict::Invalid(violation) => {
                        let witness =
                            || Witness { first_at: reader.id(offset), producer: None, schema: None };
                        findings.causes.add(&violation, 1, witness);
                        findings.invalid += 1;
                        progress.found.fetch_add(1, Relaxed);
                    }
                }
                findings.messages += 1;
                progress.read.fetch_add(1, Relaxed);
            }
        }
        findings.complete = true;
        Ok(())
    }

    pub async fn quarantine(self, name: &str) -> anyhow::Result<KafkaQuarantine> {
        let partitions = self.client.partitions(name, false).await? as usize;
        Ok(KafkaQuarantine {
            topics: self,
            topic: Topic::kafka(name),
            partitions,
            inspectors: HashMap::new(),
        })
    }
}

pub struct KafkaQuarantine {
    topics: KafkaTopics,
    topic: Topic,
    partitions: usize,
    inspectors: HashMap<Topic, Inspector>,
}

impl Quarantine for KafkaQuarantine {
    type Reader = Reader;
    type Message = Message;

    fn topic(&self) -> &Topic {
        &self.topic
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    async fn reader(&self, partition: usize) -> anyhow::Result<Reader> {
        Reader::open(&self.topics.client, &self.topic, partition as i32).await
    }

    async fn next(&self, reader: &mut Reader) -> anyhow::Result<Option<Kept<Message>>> {
        let Some((offset, mut message)) = reader.next(&self.topics.client).await? else { return Ok(None) };
        let present =
            |(name, value): &(Bytes, Option<Bytes>)| Some((name.to_vec(), value.as_ref()?.to_vec()));
        let properties = message.headers.iter().filter_map(present).collect();
        let own = |(name, value): (Bytes, _)| Some((name.slice_ref(note::original_name(&name)?), value));
        message.headers = message.headers.into_iter().filter_map(own).collect();
        let payload = message.value.clone().unwrap_or_default();
        Ok(Some(Kept { id: reader.id(offset), properties, payload, message }))
    }

    async fn judge(&mut self, origin: &Topic, kept: &mut Kept<Message>) -> anyhow::Result<Verdict> {
        if self.inspectors.len() == MAX_INSPECTORS {
            self.inspectors.clear();
        }
        let inspector =
            self.inspectors.entry(origin.clone()).or_insert_with(|| self.topics.schemas.inspector(origin));
        inspector.judge(&kept.message).await.context("cannot read the registry")
    }

    async fn send(&mut self, messages: &[(Topic, Kept<Message>)]) -> Vec<anyhow::Result<()>> {
        let mut places = BTreeMap::<_, Vec<usize>>::new();
        for (place, (origin, kept)) in messages.iter().enumerate() {
            let partition =
                kept.note(QUARANTINE_PARTITION).and_then(|number| number.parse().ok()).unwrap_or(0);
            places.entry((origin, partition)).or_default().push(place);
        }
        let mut outcomes: Vec<_> = messages.iter().map(|_| Ok(())).collect();
        for ((origin, partition), places) in places {
            let mut unsent = &places[..];
            while !unsent.is_empty() {
                let batch = first_batch(unsent.iter().map(|&place| &messages[place].1.message));
                if let Err(error) = self.topics.client.produce(origin.as_str(), partition, &batch).await {
                    unsent.iter().for_each(|&place| outcomes[place] = Err(anyhow!("{error}")));
                    break;
                }
                unsent = &unsent[batch.len()..];
            }
        }
        outcomes
    }

    async fn write_receipt(&mut self, partition: usize, ids: String) -> anyhow::Result<()> {
        let receipt = Message {
            timestamp: SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64,
            // A key of its own, which a compacted topic demands and keeps.
            key: Some(format!("{RECEIPT} {}", ids.lines().next().unwrap_or_default()).into()),
            headers: vec![(RECEIPT.into(), Some(ids.lines().count().to_string().into()))],
            value: Some(ids.into()),
        };
        self.topics.client.produce(self.topic.as_str(), partition as i32, &[receipt]).await?;
        Ok(())
    }
}

/// The first message, and as many more as fit.
fn first_batch<'a>(messages: impl Iterator<Item = &'a Message>) -> Vec<Message> {
    let mut bytes = 0;
    let fits = |message: &&Message| {
        let is_first = bytes == 0;
        bytes += message.bytes().max(1);
        is_first || bytes <= BATCH_BYTES
    };
    messages.take_while(fits).cloned().collect()
}
