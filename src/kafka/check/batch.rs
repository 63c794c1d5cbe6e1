//! The verdicts on one partition's batch.

use bytes::Bytes;

use super::{Checker, Datum, Named, Part, Question};
use crate::kafka::QUARANTINE_PARTITION;
use crate::kafka::codec::batch::{Batch, Message, Record, Records};
use crate::net::Pool;
use crate::policy::{Mode, Verdict, quarantine};
use crate::registry::confluent::SchemaId;
use crate::telemetry::{Counts, Origin, Telemetry, TopicStats};
use crate::validate::{Reason, Violation};

/// A request's batches together may decompress to this many times `limits.message_size`.
const BATCHES_AT_THE_LIMIT: usize = 4;
const MAX_FINDINGS: usize = 100_000;
const QUESTIONS_AT_ONCE: usize = 32;
/// The cap for a batch that has been opened within the limits before.
pub const REOPENED: usize = u32::MAX as usize;

/// The work that one request may still cause.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    batch_bytes: usize,
    bytes: usize,
    findings: usize,
    pooled: bool,
}

impl Allowance {
    pub fn new(message_size: usize, pooled: bool) -> Self {
        let in_all = message_size * BATCHES_AT_THE_LIMIT;
        let bytes = if pooled { in_all } else { in_all.min(Pool::THRESHOLD) };
        Self { batch_bytes: message_size, bytes, findings: MAX_FINDINGS, pooled }
    }
}

/// Why there is no judgement yet.
#[derive(Debug)]
pub enum Halt {
    Ask(Vec<Question>),
    /// The work belongs on the pool.
    Heavy,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub index: u32,
    pub violation: Violation,
    pub schema: Option<Named>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Judgement {
    pub valid: u64,
    pub unchecked: u64,
    pub bytes: u64,
    /// In the order of their records.
    pub findings: Vec<Finding>,
    /// The batch could not be read, so the one finding is that of the whole.
    pub unopened: bool,
}

impl Checker {
    pub fn judge_batch(&mut self, bytes: &[u8], allowance: &mut Allowance) -> Result<Judgement, Halt> {
        let mut questions = Vec::from_iter(self.first_questions());
        if !questions.is_empty() {
            return Err(Halt::Ask(questions));
        }
        if self.passes_all() {
            return Ok(Judgement::unchecked(bytes));
        }
        let cap = allowance.batch_bytes.min(allowance.bytes);
        let mut spent = 0;
        let judged = Batch::only(bytes).and_then(|batch| {
            // Decompression that fails may have got this far.
            spent = cap;
            batch.open(cap, |records| {
                spent = records.unread_bytes();
                self.judge_records(records, allowance.findings, &mut questions)
            })
        });
        let judgement = match judged {
            Ok(_) if !questions.is_empty() => return Err(Halt::Ask(questions)),
            Ok(judgement) => judgement,
            Err(violation) if violation.reason == Reason::TooLarge && !allowance.pooled => {
                return Err(Halt::Heavy);
            }
            Err(violation) if violation.reason == Reason::TooLarge && !self.mode().blocks() => {
                Judgement::unchecked(bytes)
            }
            Err(violation) => {
                let findings = vec![Finding { index: 0, violation, schema: None }];
                Judgement { findings, unopened: true, ..Judgement::default() }
            }
        };
        allowance.bytes -= spent;
        allowance.findings = allowance.findings.saturating_sub(judgement.findings.len());
        Ok(Judgement { bytes: bytes.len() as u64, ..judgement })
    }

    /// Whether the first value has a schema id that nothing will check. It is worth a warning.
    pub fn overlooks_framing(&self, bytes: &[u8]) -> bool {
        let look = |mut records: Records<'_>| {
            Ok(records.read()?.is_some_and(|record| self.value.overlooks(datum(&record, Part::Value))))
        };
        self.value.passes_all()
            && Batch::only(bytes).and_then(|batch| batch.open(Pool::THRESHOLD, look)) == Ok(true)
    }

    fn judge_records(
        &mut self,
        mut records: Records<'_>,
        most_findings: usize,
        questions: &mut Vec<Question>,
    ) -> Result<Judgement, Violation> {
        let mut judgement = Judgement::default();
        for index in 0.. {
            let Some(record) = records.read()? else { break };
            match self.judge(datum(&record, Part::Key), datum(&record, Part::Value)) {
                Ok(Verdict::Valid) => judgement.valid += 1,
                Ok(Verdict::Unchecked) => judgement.unchecked += 1,
                Ok(Verdict::Invalid(_)) if judgement.findings.len() == most_findings => {
                    let expected = format!("at most {MAX_FINDINGS} invalid records in a request");
                    return Err(Violation::expected(Reason::TooLarge, expected, "more"));
                }
                Ok(Verdict::Invalid(violation)) => {
                    judgement.findings.push(Finding { index, violation, schema: self.named });
                }
                Err(_) if questions.len() == QUESTIONS_AT_ONCE => break,
                Err(question) if !questions.contains(&question) => questions.push(*question),
                Err(_) => {}
            }
        }
        Ok(judgement)
    }
}

#[inline]
fn datum<'a>(record: &Record<'a>, part: Part) -> Datum<'a> {
    let bytes = if part == Part::Key { record.key } else { record.value };
    Datum { bytes, header: bytes.and_then(|_| record.header(part.header())) }
}

impl Judgement {
    pub fn unchecked(bytes: &[u8]) -> Self {
        Self { unchecked: Batch::claimed_count(bytes), bytes: bytes.len() as u64, ..Self::default() }
    }

    /// `refused` tells that the other records share the fate of the invalid ones.
    #[inline]
    pub fn counts(&self, refused: bool) -> Counts {
        let &Self { valid, unchecked, bytes, .. } = self;
        let counts = Counts { invalid: self.findings.len() as u64, bytes, ..Counts::default() };
        if refused {
            Counts { collateral: valid + unchecked, ..counts }
        } else {
            Counts { valid, unchecked, ..counts }
        }
    }

    /// Counts, remembers and logs the violations. `mode` is what was done about them.
    pub fn report(&self, telemetry: &Telemetry, stats: &TopicStats, origin: &Origin, mode: Mode) {
        for Finding { violation, schema, .. } in &self.findings {
            let schema = schema.map(|named| named.to_string()).unwrap_or_default();
            telemetry.violation(stats, origin, &schema, mode, violation);
        }
    }

    /// The invalid records of the batch in `bytes`, as the quarantine keeps them.
    pub fn copies(&self, bytes: &[u8], origin: &Origin, partition: i32, mode: Mode) -> Vec<Message> {
        let noted = |mut message: Message, finding: &Finding| {
            let id = match finding.schema {
                Some(Named(_, SchemaId::Number(id))) => id.try_into().ok(),
                _ => None,
            };
            let mut note =
                quarantine::note(origin.topic.as_str(), &origin.producer, id, mode, &finding.violation);
            note.push((QUARANTINE_PARTITION, partition.to_string()));
            note.extend(self.unopened.then(|| (quarantine::UNOPENED, "true".into())));
            message.headers.iter_mut().for_each(|(name, _)| *name = quarantine::kept_name(name).into());
            message.headers.extend(note.into_iter().map(|(name, text)| (name.into(), Some(text.into()))));
            message
        };
        if self.unopened {
            let whole =
                Message { timestamp: -1, value: Some(Bytes::copy_from_slice(bytes)), ..Message::default() };
            return vec![noted(whole, &self.findings[0])];
        }
        let (mut copies, mut findings) = (Vec::new(), self.findings.iter().peekable());
        let copy = |mut records: Records<'_>| {
            for index in 0.. {
                let Some(record) = records.read()? else { break };
                let finding = findings.next_if(|finding| finding.index == index);
                copies.extend(finding.map(|finding| noted(record.to_message(), finding)));
            }
            Ok(())
        };
        Batch::only(bytes).and_then(|batch| batch.open(REOPENED, copy)).expect("it has been read before");
        copies
    }
}
