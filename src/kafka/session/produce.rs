//! What becomes of a Produce request.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::ensure;
use bytes::Bytes;

use super::watch::{Copies, Fate, Outcome, Watch};
use super::{Role, Session, Step};
use crate::kafka::check::{Allowance, Halt, Judgement, Question, REOPENED};
use crate::kafka::codec::Request;
use crate::kafka::codec::batch::Batch;
use crate::kafka::codec::produce::{Produce, Share};
use crate::policy::Mode;
use crate::telemetry::Origin;
use crate::telemetry::log::{clip, may_log};
use crate::wire::Frame;

const MAX_PARTITIONS: usize = 100_000;
/// About what the task of a late audit takes, besides its batch.
const AUDIT_BYTES: usize = 8 << 10;

/// One partition's batch and the verdicts on it.
pub(super) struct Judged {
    topic: usize,
    partition: i32,
    /// Where the records stand in the frame, with their length and without.
    place: Range<usize>,
    records: Range<usize>,
    /// `None` if it is to be audited later.
    judgement: Option<Judgement>,
}

impl Judged {
    fn has_findings(&self) -> bool {
        self.judgement.as_ref().is_some_and(|judgement| !judgement.findings.is_empty())
    }
}

/// What is to be done with a request that is not simply forwarded.
#[derive(Debug)]
pub struct Plan(Vec<Planned>);

#[derive(Debug)]
struct Planned {
    place: Range<usize>,
    /// The records that the broker gets instead.
    replacement: Option<Bytes>,
    outcome: Outcome,
}

impl Planned {
    fn refuse(&mut self) {
        (self.outcome.fate, self.outcome.mode) = (Fate::Refused, Mode::Enforce);
        self.replacement = Some(Bytes::new());
    }

    fn diverts(&self) -> bool {
        self.outcome.mode == Mode::Divert && self.outcome.copies.is_some()
    }
}

impl Plan {
    /// What must be in a quarantine before the rest is forwarded.
    pub fn copies(&self) -> impl Iterator<Item = &Copies> {
        self.0.iter().filter(|planned| planned.diverts()).flat_map(|planned| &planned.outcome.copies)
    }
}

impl Session {
    pub(super) fn produce(
        &mut self,
        frame: &Frame<'_>,
        request: Request<'_>,
        pooled: bool,
    ) -> anyhow::Result<Step> {
        let produce = Produce::read(request)?;
        match self.judge(&produce, pooled)? {
            None => {}
            Some(Halt::Heavy) => return Ok(Step::Heavy),
            Some(Halt::Ask(questions)) if self.authenticated => return Ok(Step::Ask(questions)),
            // A stranger must not set the registry to work.
            Some(Halt::Ask(_)) => return Ok(self.probe(&request, produce.emptied())),
        }
        let routine = |judged: &Judged| {
            judged.judgement.is_some()
                && !judged.has_findings()
                && self.topics.at(judged.topic).stats.is_some()
        };
        if self.judged.iter().all(routine) {
            self.count_routine();
            self.forward(frame, &produce);
            return Ok(Step::Forwarded);
        }
        if !self.probed && self.would_divert() {
            self.probed = true;
            let hollow = produce.rewritten(self.judged.iter().map(|judged| (judged.place.clone(), &[][..])));
            return Ok(self.probe(&request, hollow));
        }
        let plan =
            Plan(std::mem::take(&mut self.judged).into_iter().map(|one| self.plan(&produce, one)).collect());
        if plan.copies().next().is_some() {
            return Ok(Step::Divert(plan));
        }
        self.carry_out(frame, plan, &[]).map(|()| Step::Forwarded)
    }

    /// Forwards a request. `stored` tells, for each of [`Plan::copies`], whether it is in its quarantine.
    pub fn carry_out(
        &mut self,
        frame: &Frame<'_>,
        Plan(mut plan): Plan,
        stored: &[bool],
    ) -> anyhow::Result<()> {
        let produce = Produce::read(Request::read(frame.bytes())?)?;
        for (planned, &stored) in plan.iter_mut().filter(|planned| planned.diverts()).zip(stored) {
            planned.outcome.copies = None;
            if !stored && produce.acks != 0 {
                planned.refuse();
            }
        }
        let mut changes =
            plan.iter().filter_map(|one| Some((one.place.clone(), one.replacement.as_deref()?))).peekable();
        if changes.peek().is_none() && produce.acks != 0 {
            self.to_broker.forward(frame);
        } else {
            self.to_broker.push(produce.rewritten(changes));
        }
        let outcomes = plan.into_iter().map(|planned| planned.outcome).collect();
        self.expect(
            &produce.request,
            Role::Watched(Box::new(Watch { outcomes, unasked: produce.acks == 0 })),
        );
        self.probed = false;
        Ok(())
    }

    fn forward(&mut self, frame: &Frame<'_>, produce: &Produce<'_>) {
        self.to_broker.forward(frame);
        if produce.acks != 0 {
            self.expect(&produce.request, Role::Relay);
        }
        self.probed = false;
    }

    fn probe(&mut self, request: &Request<'_>, probe: Bytes) -> Step {
        self.to_broker.push(probe);
        self.expect(request, Role::Probe);
        Step::Probing
    }

    /// Fills `self.judged`, unless it halts.
    fn judge(&mut self, produce: &Produce<'_>, pooled: bool) -> anyhow::Result<Option<Halt>> {
        const KEPT_CAPACITY: usize = 256;
        self.judged.clear();
        self.judged.shrink_to(KEPT_CAPACITY);
        let mut allowance = Allowance::new(self.services.limits.message_size, pooled);
        let (mut heavy, mut questions) = (false, None::<HashSet<Question>>);
        produce.each_share(|share| {
            ensure!(
                self.judged.len() < MAX_PARTITIONS,
                "a request names more than {MAX_PARTITIONS} partitions"
            );
            let topic = self.topics.index(share.topic)?;
            let judgement = if heavy { Ok(None) } else { self.judge_share(topic, &share, &mut allowance) };
            let judgement = judgement.unwrap_or_else(|halt| {
                match halt {
                    Halt::Heavy => heavy = true,
                    Halt::Ask(more) => questions.get_or_insert_default().extend(more),
                }
                None
            });
            let Share { partition, place, records, .. } = share;
            self.judged.push(Judged {
                topic,
                partition,
                records: place.end - records.len()..place.end,
                place,
                judgement,
            });
            Ok(())
        })?;
        Ok(questions.map(|questions| Halt::Ask(Vec::from_iter(questions))).or(heavy.then_some(Halt::Heavy)))
    }

    fn judge_share(
        &mut self,
        topic: usize,
        share: &Share<'_>,
        allowance: &mut Allowance,
    ) -> Result<Option<Judgement>, Halt> {
        let checker = &mut self.topics.at(topic).checker;
        match checker.mode() {
            Mode::Off => Ok(Some(Judgement::unchecked(share.records))),
            Mode::Audit if self.authenticated => Ok(self.audit(topic, share.records, allowance)),
            Mode::Audit => Ok(None),
            Mode::Enforce | Mode::Divert if self.authenticated => {
                checker.judge_batch(share.records, allowance).map(Some)
            }
            Mode::Enforce | Mode::Divert => Err(Halt::Ask(Vec::new())),
        }
    }

    /// The judgement, if it takes no waiting.
    fn audit(&mut self, topic: usize, records: &[u8], allowance: &mut Allowance) -> Option<Judgement> {
        loop {
            match self.topics.at(topic).checker.judge_batch(records, allowance) {
                Ok(judgement) => return Some(judgement),
                Err(Halt::Heavy) => return None,
                Err(Halt::Ask(questions)) => {
                    for question in &questions {
                        self.topics.learn((self.recall)(question)?);
                    }
                }
            }
        }
    }

    fn count_routine(&mut self) {
        for judged in &self.judged {
            let target = self.topics.at(judged.topic);
            target.publish_setup();
            if let (Some(stats), Some(judgement)) = (&target.stats, &judged.judgement) {
                stats.add(judgement.counts(false));
            }
        }
    }

    /// The quarantine is written first, so the broker is asked beforehand whether this client may write.
    fn would_divert(&mut self) -> bool {
        let mut invalid = self.judged.iter().filter(|judged| judged.has_findings());
        invalid.any(|judged| self.topics.at(judged.topic).checker.mode() == Mode::Divert)
    }

    fn plan(&mut self, produce: &Produce<'_>, judged: Judged) -> Planned {
        let (invalid, records) = (judged.has_findings(), &produce.request.frame[judged.records]);
        let target = self.topics.at(judged.topic);
        let origin = Origin {
            topic: target.checker.topic.clone(),
            producer: clip(&String::from_utf8_lossy(produce.request.client_id)).into(),
            client: self.software.clone(),
            address: self.address,
        };
        let mode = target.checker.mode();
        let looked_at = judged.judgement.is_some() && mode != Mode::Off;
        let unaudited =
            judged.judgement.is_none().then(|| self.services.holding.try_take(records.len() + AUDIT_BYTES));
        let outcome = Outcome {
            origin,
            partition: judged.partition,
            mode,
            fate: Fate::Forwarded,
            overlooked: looked_at && target.stats.is_none() && target.checker.overlooks_framing(records),
            judgement: judged.judgement.unwrap_or_else(|| Judgement::unchecked(records)),
            copies: None,
            unaudited: unaudited.flatten().map(|lease| (Bytes::copy_from_slice(records), lease)),
        };
        let mut planned = Planned { place: judged.place, replacement: None, outcome };
        if invalid {
            self.plan_for_invalid(judged.topic, records, produce.acks, &mut planned);
        }
        planned
    }

    fn plan_for_invalid(&mut self, topic: usize, records: &[u8], acks: i16, planned: &mut Planned) {
        let target = self.topics.at(topic);
        let Outcome { mode, judgement, origin, partition, .. } = &mut planned.outcome;
        // The broker counts an idempotent producer's records, so none of those may go missing.
        let batch = Batch::only(records).ok().filter(|_| !judgement.unopened);
        let divisible = batch.filter(|batch| batch.producer_id().is_none() && batch.is_intact());
        if *mode == Mode::Divert && (divisible.is_none() || target.stats.is_none()) {
            *mode = Mode::Enforce;
            let sequenced =
                batch.is_some_and(|batch| batch.producer_id().is_some()) && target.stats.is_some();
            if sequenced && !std::mem::replace(&mut target.told_of_enforcing, true) && may_log() {
                let (topic, producer) = (origin.topic.as_str(), &origin.producer);
                tracing::warn!(
                    topic,
                    producer,
                    "an idempotent or transactional producer gets enforce, not divert"
                );
            }
        }
        let quarantine = target.checker.policy().quarantine.clone();
        let copies = quarantine.and_then(|topic| {
            Copies::new(&self.services, topic, (origin, *partition), *mode, judgement, records)
        });
        if *mode == Mode::Divert && copies.is_none() {
            *mode = Mode::Enforce;
        }
        // With acks=0 nobody hears of a refusal, so the valid records must not share it.
        let thinned = divisible.filter(|_| *mode == Mode::Divert || (*mode == Mode::Enforce && acks == 0));
        let indexes = judgement.findings.iter().map(|finding| finding.index);
        match thinned.and_then(|batch| batch.without(indexes, REOPENED).ok()) {
            Some(rest) => {
                planned.outcome.fate = if rest.is_empty() { Fate::Emptied } else { Fate::Forwarded };
                planned.replacement = Some(rest);
            }
            None if mode.blocks() => planned.refuse(),
            None => {}
        }
        planned.outcome.copies = copies;
    }
}
