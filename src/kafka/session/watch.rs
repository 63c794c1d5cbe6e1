//! What follows the broker's reply to a Produce request: the explanation, the counts and the copies.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::bail;
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceResponse;
use kafka_protocol::messages::produce_response::{BatchIndexAndErrorMessage, PartitionProduceResponse};

use super::Session;
use crate::kafka::check::{Finding, Judgement};
use crate::kafka::codec::Reply;
use crate::kafka::codec::addresses::{Addressed, Directory};
use crate::kafka::codec::batch::Message;
use crate::net::Services;
use crate::policy::{ERROR_PREFIX, Mode, Topic};
use crate::telemetry::log::may_log;
use crate::telemetry::{Origin, TopicStats};
use crate::wire::Lease;

/// How many records of a batch get a text of their own.
const MAX_EXPLAINED: usize = 1000;
const FINDING_BYTES: usize = 256;
const NOTE_BYTES: usize = 768;

/// The broker's answers that come from, or before, its check of the client's rights. None is retriable.
const DENIALS: [ResponseError; 6] = [
    ResponseError::TopicAuthorizationFailed,
    ResponseError::TransactionalIdAuthorizationFailed,
    ResponseError::ClusterAuthorizationFailed,
    ResponseError::UnknownServerError,
    ResponseError::UnsupportedVersion,
    ResponseError::InvalidRequest,
];

#[derive(Debug)]
pub enum Job {
    Quarantine(Copies),
    Audit(Audit),
}

/// Invalid records on their way to a quarantine topic.
#[derive(Debug)]
pub struct Copies {
    pub topic: Topic,
    /// The partition that they were sent to.
    pub partition: i32,
    pub messages: Vec<Message>,
    _lease: Lease,
}

/// A batch that went on under `audit` before it could be judged.
#[derive(Debug)]
pub struct Audit {
    pub origin: Origin,
    pub partition: i32,
    pub records: Bytes,
    pub stats: Arc<TopicStats>,
    _lease: Lease,
}

pub(super) struct Watch {
    pub outcomes: Vec<Outcome>,
    /// The client sent `acks=0`, so the reply is ours alone.
    pub unasked: bool,
}

#[derive(Debug)]
pub(super) struct Outcome {
    pub origin: Origin,
    pub partition: i32,
    /// What is done about invalid records.
    pub mode: Mode,
    pub fate: Fate,
    pub judgement: Judgement,
    pub copies: Option<Copies>,
    pub unaudited: Option<(Bytes, Lease)>,
    pub overlooked: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// Whole, or less its invalid records.
    Forwarded,
    Refused,
    /// Every record was taken out, and the producer is to see success.
    Emptied,
}

impl Watch {
    /// Copies and batches draw on the memory budget instead.
    pub fn bytes(&self) -> usize {
        let findings: usize = self.outcomes.iter().map(|outcome| outcome.judgement.findings.len()).sum();
        size_of_val(&*self.outcomes) + findings * FINDING_BYTES
    }
}

impl Copies {
    /// The invalid ones of `records`. `None`, and counted as errors, if the memory budget has no room for them.
    pub fn new(
        services: &Services,
        topic: Topic,
        (origin, partition): (&Origin, i32),
        mode: Mode,
        judgement: &Judgement,
        records: &[u8],
    ) -> Option<Self> {
        let count = judgement.findings.len();
        // Notes can far outweigh their records, so none is written unless all are likely to fit.
        let has_room = services.holding.try_take(count * NOTE_BYTES).is_some();
        let messages = has_room.then(|| judgement.copies(records, origin, partition, mode));
        let copies = messages.and_then(|messages| {
            let lease = services.holding.try_take(messages.iter().map(Message::bytes).sum())?;
            Some(Self { topic: topic.clone(), partition, messages, _lease: lease })
        });
        if copies.is_none() {
            services.telemetry.series.quarantine_errors.increment(count as u64);
            if may_log() {
                tracing::warn!(
                    quarantine = topic.as_str(),
                    cause = "limits.memory is spent",
                    "cannot quarantine"
                );
            }
        }
        copies
    }
}

impl Session {
    pub(super) fn probe_answered(&mut self, frame: Bytes, version: i16) -> anyhow::Result<()> {
        for topic in Reply::<ProduceResponse>::decode(frame, version)?.body.responses {
            for answer in &topic.partition_responses {
                self.topics.authorise(&topic.name, is_authorised(answer));
            }
        }
        Ok(())
    }

    pub(super) fn watched_answered(
        &mut self,
        watch: Watch,
        frame: Bytes,
        version: i16,
        directory: &impl Directory,
    ) -> anyhow::Result<()> {
        let mut reply = Reply::<ProduceResponse>::decode(frame, version)?;
        let key = |outcome: &Outcome| (outcome.origin.topic.clone(), outcome.partition);
        let mut outcomes: HashMap<_, _> = watch.outcomes.into_iter().map(|one| (key(&one), one)).collect();
        let mut failure = None;
        for topic in &mut reply.body.responses {
            let name = Topic::kafka(&topic.name);
            for answer in &mut topic.partition_responses {
                let Some(outcome) = outcomes.remove(&(name.clone(), answer.index)) else { continue };
                let stats = self.topics.authorise(name.as_str(), is_authorised(answer));
                if stats.is_none() || outcome.fate == Fate::Forwarded {
                    failure = failure.or(ResponseError::try_from_code(answer.error_code));
                } else {
                    *answer = outcome.answer(version);
                }
                if let Some(stats) = stats {
                    self.report(outcome, stats);
                }
            }
        }
        if !watch.unasked {
            reply.body.readdress(directory)?;
            self.to_client.push(reply.encode()?);
        } else if let Some(error) = failure {
            // As the broker would, so that the client looks for the leader again.
            bail!("the broker answers {error} to a request with acks=0");
        }
        Ok(())
    }

    fn report(&mut self, outcome: Outcome, stats: Arc<TopicStats>) {
        let Outcome { origin, partition, judgement, .. } = outcome;
        if let Some((records, lease)) = outcome.unaudited {
            return self.jobs.push(Job::Audit(Audit { origin, partition, records, stats, _lease: lease }));
        }
        if outcome.overlooked {
            warn_of_framing(&origin);
        }
        stats.add(judgement.counts(outcome.fate == Fate::Refused));
        judgement.report(&self.services.telemetry, &stats, &origin, outcome.mode);
        self.jobs.extend(outcome.copies.map(Job::Quarantine));
    }
}

pub(in crate::kafka) fn warn_of_framing(origin: &Origin) {
    if may_log() {
        tracing::warn!(
            topic = origin.topic.as_str(),
            producer = origin.producer,
            "records that name a schema pass unchecked, since the registry has no subject for their topic: \
             see --registry and [[kafka.subject]]"
        );
    }
}

impl Outcome {
    /// Stands in for the broker's refusal of an empty batch. A retriable code here could lose records.
    fn answer(&self, version: i16) -> PartitionProduceResponse {
        const FIRST_WITH_TEXT: i16 = 8;
        let mut answer = PartitionProduceResponse::default().with_index(self.partition).with_base_offset(-1);
        if self.fate == Fate::Refused {
            answer.error_code = ResponseError::InvalidRecord.code();
        }
        if self.fate == Fate::Refused && version >= FIRST_WITH_TEXT {
            let findings = &self.judgement.findings;
            let error = |finding: &Finding| {
                BatchIndexAndErrorMessage::default()
                    .with_batch_index(finding.index as i32)
                    .with_batch_index_error_message(Some(self.text(finding).into()))
            };
            answer.error_message = findings.first().map(|first| self.text(first).into());
            if !self.judgement.unopened {
                answer.record_errors = findings.iter().take(MAX_EXPLAINED).map(error).collect();
            }
        }
        answer
    }

    fn text(&self, Finding { violation, schema, .. }: &Finding) -> String {
        let schema = schema.map(|named| format!(", {named}")).unwrap_or_default();
        format!("{ERROR_PREFIX}: {violation} (topic {}{schema})", self.origin.topic)
    }
}

fn is_authorised(answer: &PartitionProduceResponse) -> bool {
    !DENIALS.iter().any(|denial| denial.code() == answer.error_code)
}
