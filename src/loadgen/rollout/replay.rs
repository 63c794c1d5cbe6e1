//! Sends quarantined messages that now pass back to their topics.
//!
//! What has been sent is recorded in the quarantine itself, in receipts that list ids. A receipt is
//! newer than the messages that it lists, so retention never drops it before them.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::findings::{Causes, Witness, write_count};
use super::{Progress, printable, require_contract};
use crate::policy::{Mode, Pattern, Topic, Verdict, quarantine as note};
use crate::registry::Rulebook;
use crate::validate::Violation;

/// The property of a receipt, whose payload is ids, one a line.
pub const RECEIPT: &str = "schemagate.replayed";
/// One receipt covers at most so much, which is what a crash can leave unrecorded.
const WINDOW_MESSAGES: usize = 500;
const WINDOW_BYTES: usize = 8 << 20;

/// A message in a quarantine topic.
pub struct Kept<M> {
    pub id: String,
    pub properties: Vec<(Vec<u8>, Vec<u8>)>,
    pub payload: bytes::Bytes,
    pub message: M,
}

impl<M> Kept<M> {
    pub fn note(&self, name: &str) -> Option<&str> {
        let (_, value) = self.properties.iter().find(|(key, _)| key == name.as_bytes())?;
        str::from_utf8(value).ok()
    }
}

/// One quarantine topic, and the way from it to the others.
#[allow(async_fn_in_trait, reason = "its futures are awaited where they are made")]
pub trait Quarantine {
    type Reader;
    type Message;

    fn topic(&self) -> &Topic;

    fn partitions(&self) -> usize;

    /// Starts at the oldest message, and ends at what is now the newest.
    async fn reader(&self, partition: usize) -> anyhow::Result<Self::Reader>;

    async fn next(&self, reader: &mut Self::Reader) -> anyhow::Result<Option<Kept<Self::Message>>>;

    /// Judges a message as its topic's rule now would, and readies it for sending.
    async fn judge(&mut self, origin: &Topic, kept: &mut Kept<Self::Message>) -> anyhow::Result<Verdict>;

    /// Sends each message to its origin, and tells of each whether it is stored.
    async fn send(&mut self, messages: &[(Topic, Kept<Self::Message>)]) -> Vec<anyhow::Result<()>>;

    async fn write_receipt(&mut self, partition: usize, ids: String) -> anyhow::Result<()>;
}

pub struct Replay<'a> {
    pub rulebook: &'a Rulebook,
    pub progress: &'a Progress,
    /// Only messages from these topics; all if it is empty.
    pub only: &'a [Pattern],
    pub dry_run: bool,
    /// Also send what the configuration does not account for.
    pub force: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Replayed {
    pub quarantine: String,
    pub dry_run: bool,
    /// Whether all was read that the quarantine held when the replay began.
    pub complete: bool,
    /// Those that were sent, or in a dry run would be, and how many to each topic.
    pub replayed: u64,
    pub topics: BTreeMap<String, u64>,
    pub invalid: u64,
    pub causes: Causes,
    pub skipped: BTreeMap<Skip, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    AlreadyReplayed,
    StoredByAudit,
    OtherTopic,
    NoRule,
    Unchecked,
    Unopened,
    NoOrigin,
}

enum Fate {
    Send(Topic),
    Invalid(Violation),
    Skip(Skip),
}

impl Replay<'_> {
    /// Fills in `report` as it goes, so that it holds what was done even after an error.
    pub async fn run(&self, quarantine: &mut impl Quarantine, report: &mut Replayed) -> anyhow::Result<()> {
        (report.quarantine, report.dry_run) = (quarantine.topic().to_string(), self.dry_run);
        for partition in 0..quarantine.partitions() {
            self.replay_partition(quarantine, partition, report).await?;
        }
        report.complete = !self.progress.stop.is_cancelled();
        Ok(())
    }

    async fn replay_partition<Q: Quarantine>(
        &self,
        quarantine: &mut Q,
        partition: usize,
        report: &mut Replayed,
    ) -> anyhow::Result<()> {
        let done = self.receipts(quarantine, partition).await?;
        let (mut reader, mut window, mut bytes) = (quarantine.reader(partition).await?, Vec::new(), 0);
        while let Some(mut kept) = self.next(quarantine, &mut reader).await? {
            if kept.note(RECEIPT).is_some() {
                continue;
            }
            match self.fate(quarantine, &mut kept, &done).await? {
                Fate::Skip(why) => *report.skipped.entry(why).or_default() += 1,
                Fate::Invalid(violation) => {
                    report.invalid += 1;
                    let producer = kept.note(note::PRODUCER).map(str::to_owned);
                    report.causes.add(&violation, 1, || Witness {
                        first_at: kept.id,
                        producer,
                        schema: None,
                    });
                }
                Fate::Send(origin) => {
                    bytes += kept.payload.len();
                    window.push((origin, kept));
                }
            }
            if window.len() == WINDOW_MESSAGES || bytes >= WINDOW_BYTES {
                self.send(quarantine, partition, &std::mem::take(&mut window), report).await?;
                bytes = 0;
            }
        }
        self.send(quarantine, partition, &window, report).await
    }

    async fn next<Q: Quarantine>(
        &self,
        quarantine: &Q,
        reader: &mut Q::Reader,
    ) -> anyhow::Result<Option<Kept<Q::Message>>> {
        let kept =
            self.progress.stop.run_until_cancelled(quarantine.next(reader)).await.unwrap_or(Ok(None))?;
        self.progress.read.fetch_add(kept.is_some().into(), Relaxed);
        Ok(kept)
    }

    /// The ids of the messages that earlier replays have sent.
    async fn receipts(
        &self,
        quarantine: &impl Quarantine,
        partition: usize,
    ) -> anyhow::Result<HashSet<String>> {
        let (mut reader, mut ids) = (quarantine.reader(partition).await?, HashSet::new());
        while let Some(kept) = self.next(quarantine, &mut reader).await? {
            if kept.note(RECEIPT).is_some() {
                ids.extend(String::from_utf8_lossy(&kept.payload).lines().map(str::to_owned));
            }
        }
        Ok(ids)
    }

    async fn fate<Q: Quarantine>(
        &self,
        quarantine: &mut Q,
        kept: &mut Kept<Q::Message>,
        done: &HashSet<String>,
    ) -> anyhow::Result<Fate> {
        let named = if quarantine.topic().is_pulsar() { Topic::pulsar } else { Topic::kafka };
        let Some(origin) = kept.note(note::TOPIC).map(named) else { return Ok(Fate::Skip(Skip::NoOrigin)) };
        let policy = self.rulebook.for_topic(&origin);
        let skips = [
            (Skip::OtherTopic, !self.only.is_empty() && !self.only.iter().any(|only| only.matches(&origin))),
            (Skip::AlreadyReplayed, done.contains(&kept.id)),
            (Skip::StoredByAudit, kept.note(note::MODE) == Some(&Mode::Audit.to_string())),
            (Skip::Unopened, kept.note(note::UNOPENED).is_some()),
            // Without the rule, what its contract refused would pass; and anyone may have written the origin.
            (Skip::NoRule, !self.force && policy.quarantine.as_ref() != Some(quarantine.topic())),
        ];
        if let Some((why, _)) = skips.into_iter().find(|(_, applies)| *applies) {
            return Ok(Fate::Skip(why));
        }
        require_contract(&policy)?;
        Ok(match quarantine.judge(&origin, kept).await? {
            Verdict::Invalid(violation) => Fate::Invalid(violation),
            Verdict::Unchecked if !self.force => Fate::Skip(Skip::Unchecked),
            Verdict::Valid | Verdict::Unchecked => Fate::Send(origin),
        })
    }

    async fn send<Q: Quarantine>(
        &self,
        quarantine: &mut Q,
        partition: usize,
        window: &[(Topic, Kept<Q::Message>)],
        report: &mut Replayed,
    ) -> anyhow::Result<()> {
        let outcomes = if self.dry_run {
            window.iter().map(|_| Ok(())).collect()
        } else {
            quarantine.send(window).await
        };
        let (mut ids, mut failure) = (Vec::new(), None);
        for ((origin, kept), outcome) in window.iter().zip(outcomes) {
            match outcome {
                Ok(()) => {
                    ids.push(kept.id.as_str());
                    *report.topics.entry(origin.to_string()).or_default() += 1;
                }
                Err(error) => {
                    _ = failure.get_or_insert_with(|| {
                        error.context(format!("cannot send to {}", printable(origin.as_str())))
                    })
                }
            }
        }
        report.replayed += ids.len() as u64;
        self.progress.found.fetch_add(ids.len() as u64, Relaxed);
        if !self.dry_run && !ids.is_empty() {
            let lost = format!(
                "cannot record that {} messages are sent, so another replay would send them again",
                ids.len()
            );
            quarantine.write_receipt(partition, ids.join("\n")).await.map_err(|error| error.context(lost))?;
        }
        failure.map_or(Ok(()), Err)
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AlreadyReplayed => "an earlier replay has sent them",
            Self::StoredByAudit => "audit has stored them in their topic already",
            Self::OtherTopic => "they are from other topics",
            Self::NoRule => {
                "no rule gives their topic this quarantine; give the proxy's --config, or --force"
            }
            Self::Unchecked => "their topic has no schema or contract now; --force sends them unchecked",
            Self::Unopened => "they are encrypted, or batches that cannot be opened",
            Self::NoOrigin => "the proxy did not put them there",
        })
    }
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}{}", self.quarantine, if self.complete { "" } else { ": not read to its end" })?;
        let sent = if self.dry_run { "would be sent" } else { "sent" };
        if self.topics.is_empty() {
            write_count(f, 0, sent)?;
        }
        for (topic, &count) in &self.topics {
            write_count(f, count, format_args!("{sent} to {}", printable(topic)))?;
        }
        for (why, &count) in &self.skipped {
            write_count(f, count, format_args!("skipped: {why}"))?;
        }
        write_count(f, self.invalid, "still invalid")?;
        write!(f, "{}", self.causes)
    }
}
