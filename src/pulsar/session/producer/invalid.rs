//! What becomes of a send with invalid messages, by its topic's mode.

use super::backlog::Send;
use super::decide::{Action, Decision};
use super::{Producer, Wait, quarantined};
use crate::policy::{ERROR_PREFIX, Mode};
use crate::pulsar::Dialect;
use crate::pulsar::client::Error;
use crate::pulsar::codec::{Message, TxnId};
use crate::pulsar::judge::Judgement;
use crate::pulsar::session::{Io, Job};
use crate::telemetry::Counts;
use crate::telemetry::log::clip;
use crate::validate::{Reason, Violation};

const ABORTS_REMEMBERED: usize = 64;

/// What is reported once a decision on invalid messages is carried out.
pub struct Findings {
    mode: Mode,
    schema: String,
    violations: Vec<Violation>,
    copies: Vec<Message>,
}

/// A send with invalid messages, before its mode is applied.
pub struct Case {
    findings: Findings,
    refusal: String,
    /// As if the send were stored.
    counts: Counts,
    is_first_chunk: bool,
}

/// A case that hangs on a job.
pub enum Undecided {
    /// With what takes the send's place once the quarantine is written.
    Diverting(Case, Action),
    Aborting(Case, TxnId),
}

impl Case {
    fn stored(self, action: Action) -> Decision {
        let Self { findings, counts, is_first_chunk, .. } = self;
        Decision { action, covers_later_chunks: is_first_chunk, counts, findings: Some(findings.into()) }
    }

    fn refused(mut self) -> Decision {
        let Counts { valid, unchecked, invalid, .. } = self.counts;
        self.counts = Counts { invalid, collateral: valid + unchecked, ..Counts::default() };
        self.findings.mode = Mode::Enforce;
        let text = std::mem::take(&mut self.refusal);
        self.stored(Action::Refuse(text))
    }

    fn not_diverted(mut self, cause: &str) -> Decision {
        self.refusal += &format!("; the quarantine cannot be written: {}", clip(cause));
        self.refused()
    }
}

impl Producer {
    #[cold]
    pub(super) fn decide_unopened(
        &mut self,
        send: &Send<'_>,
        reason: Reason,
        message: &str,
        io: &mut Io,
    ) -> Result<Decision, Wait> {
        let payload = send.envelope.as_ref().map_or(&[][..], |envelope| envelope.payload);
        self.decide_invalid(send, payload, Judgement::unopened(Violation::new(reason, message)), io)
    }

    #[cold]
    pub(super) fn decide_invalid(
        &mut self,
        send: &Send<'_>,
        payload: &[u8],
        mut judgement: Judgement,
        io: &mut Io,
    ) -> Result<Decision, Wait> {
        if send.envelope.as_ref().is_ok_and(|envelope| !envelope.is_intact()) {
            judgement =
                Judgement::unopened(Violation::new(Reason::Malformed, "the frame's checksum does not match"));
        }
        if !self.mode().blocks() && judgement.invalid[0].1.reason == Reason::TooLarge {
            return Ok(Decision::passing(&Judgement::unchecked(send.messages())));
        }
        let (mode, replacement) = self.mode_for(send, payload, &judgement, io);
        let case = self.case(send, payload, judgement, mode, io);
        match (mode, replacement, send.header.txn) {
            (Mode::Divert, Some(action), _) => self.divert(case, action, io),
            // Java aborts by itself. In other clients a commit may be waiting already, and would succeed.
            (Mode::Enforce, _, Some(txn)) if io.peer.dialect != Dialect::Java => {
                Err(self.abort(case, txn, io))
            }
            (Mode::Enforce, ..) => Ok(case.refused()),
            // The rest of a message that could not be gathered passes as a tail.
            _ => Ok(Case { is_first_chunk: case.is_first_chunk && !payload.is_empty(), ..case }
                .stored(Action::Forward)),
        }
    }

    fn case(&self, send: &Send<'_>, payload: &[u8], judgement: Judgement, mode: Mode, io: &Io) -> Case {
        let metadata = send.envelope.as_ref().ok().map(|envelope| &envelope.metadata);
        let version =
            metadata.map_or(self.gates.declared, |metadata| self.gates.version_for(metadata.version));
        let found = self.gates.get(version).map(|slot| slot.schema.value());
        let schema =
            found.and_then(|found| found.label()).or(version.map(|number| format!("version {number}")));
        let version = found.and_then(|found| Some(found.found.as_ref()?.0)).or(version);
        let copies = match self.gates.policy().quarantine {
            Some(_) => quarantined::messages(self, send, payload, &judgement, version, mode, io),
            None => Vec::new(),
        };
        let batch_size = metadata.and_then(|metadata| metadata.batch_size).unwrap_or(1);
        let refusal = self.refusal_text(schema.as_deref(), &judgement, batch_size);
        let Judgement { valid, unchecked, invalid, .. } = judgement;
        let counts = Counts { valid, unchecked, invalid: invalid.len() as u64, ..Counts::default() };
        let violations = invalid.into_iter().map(|(_, violation)| violation).collect();
        Case {
            findings: Findings { mode, schema: schema.unwrap_or_default(), violations, copies },
            refusal,
            counts,
            is_first_chunk: send.chunk().is_some_and(|chunk| chunk.index == 0),
        }
    }

    /// The mode that can be applied to this send, and under `divert` what takes its place.
    fn mode_for(
        &mut self,
        send: &Send<'_>,
        payload: &[u8],
        judgement: &Judgement,
        io: &Io,
    ) -> (Mode, Option<Action>) {
        if self.mode() != Mode::Divert {
            return (self.mode(), None);
        }
        let obstacle = match send.header.txn {
            Some(_) => "it is part of a transaction",
            None => match quarantined::remainder(send, payload, judgement, io) {
                Some(action) => return (Mode::Divert, Some(action)),
                None => "its batch cannot be split",
            },
        };
        if !std::mem::replace(&mut self.told_of_enforcing, true) {
            self.log(obstacle, "refused a send that cannot be diverted");
        }
        (Mode::Enforce, None)
    }

    fn refusal_text(&self, schema: Option<&str>, judgement: &Judgement, batch_size: u32) -> String {
        let (index, violation) = &judgement.invalid[0];
        let schema = schema.map(|schema| format!(", schema {schema}")).unwrap_or_default();
        let place = match batch_size {
            2.. if !judgement.unopened => format!(", message {} of a batch of {batch_size}", index + 1),
            _ => String::new(),
        };
        let path =
            if violation.path.is_empty() { String::new() } else { format!("{}: ", clip(&violation.path)) };
        format!(
            "{ERROR_PREFIX}: {path}{} (topic {}{schema}{place})",
            clip(&violation.message),
            self.origin.topic
        )
    }

    /// A send that is stored after its transaction's abort can hold up all of its topic's consumers.
    /// So the abort waits for the earlier sends, and the later ones are refused.
    fn abort(&mut self, case: Case, txn: TxnId, io: &mut Io) -> Wait {
        if !self.replies.are_settled() {
            return Wait::Replies;
        }
        io.aborted.truncate(ABORTS_REMEMBERED - 1);
        io.aborted.push_front(txn);
        io.jobs.push(Job::Abort(self.ticket, txn));
        self.undecided = Some(Undecided::Aborting(case, txn).into());
        Wait::Job
    }

    /// The quarantine is written first, so that a failure leaves nothing of the batch stored.
    fn divert(&mut self, mut case: Case, action: Action, io: &mut Io) -> Result<Decision, Wait> {
        let Some(job) = self.quarantine_job(std::mem::take(&mut case.findings.copies), true, io) else {
            return Ok(case.not_diverted("the proxy is short of memory"));
        };
        io.jobs.push(job);
        self.undecided = Some(Undecided::Diverting(case, action).into());
        Err(Wait::Job)
    }

    fn quarantine_job(&self, messages: Vec<Message>, awaited: bool, io: &Io) -> Option<Job> {
        const BYTES_PER_JOB: usize = 4096;
        let holding = &io.services.holding;
        let bytes = BYTES_PER_JOB + messages.iter().map(Message::bytes).sum::<usize>();
        let Some(lease) = (if awaited { holding.try_take(bytes) } else { holding.try_take_spare(bytes) })
        else {
            io.services.telemetry.series.quarantine_errors.increment(messages.len() as u64);
            self.log("too much is waiting: see limits.memory", "cannot write to the quarantine");
            return None;
        };
        let topic = self.gates.policy().quarantine.clone()?;
        Some(Job::Quarantine { ticket: awaited.then_some(self.ticket), topic, messages, lease })
    }

    pub(super) fn finish_decision(&mut self, outcome: Result<(), Error>, io: &mut Io) {
        let Some(undecided) = self.undecided.take() else { return };
        let decision = match (*undecided, outcome) {
            (Undecided::Diverting(case, action), Ok(())) => case.stored(action),
            (Undecided::Diverting(case, _), Err(error)) => case.not_diverted(&error.to_string()),
            (Undecided::Aborting(case, _), Ok(())) => case.refused(),
            (Undecided::Aborting(_, txn), Err(_)) => {
                // The resent copy must try the abort again.
                io.aborted.retain(|&aborted| aborted != txn);
                return self.restart("its transaction cannot be aborted");
            }
        };
        self.decided = Some(decision.into());
        self.resume_from(Wait::Job, io);
    }

    /// Counts and reports a decision that has been carried out.
    #[inline]
    pub(super) fn record(&self, decision: Decision, send: &Send<'_>, io: &mut Io) {
        self.count(decision.counts, send);
        if let Some(findings) = decision.findings {
            self.report(*findings, io);
        }
    }

    #[cold]
    fn report(&self, findings: Findings, io: &mut Io) {
        let Some(stats) = &self.stats else { return };
        for violation in &findings.violations {
            io.services.telemetry.violation(stats, &self.origin, &findings.schema, findings.mode, violation);
        }
        if !findings.copies.is_empty() {
            let job = self.quarantine_job(findings.copies, false, io);
            io.jobs.extend(job);
        }
    }
}
