//! The verdicts on the messages of one send.

use super::codec::{Entry, Metadata, with_entries};
use crate::policy::{Gate, TopicPolicy, Verdict};
use crate::validate::{Reason, Violation};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Judgement {
    pub valid: u64,
    pub unchecked: u64,
    /// Each with its place in the batch.
    pub invalid: Vec<(usize, Violation)>,
    /// The payload could not be opened, so the one violation is that of the whole.
    pub unopened: bool,
}

impl Judgement {
    pub fn unopened(violation: Violation) -> Self {
        Self { invalid: vec![(0, violation)], unopened: true, ..Self::default() }
    }

    pub fn unchecked(messages: u64) -> Self {
        Self { unchecked: messages, ..Self::default() }
    }

    /// The judgement that needs only the metadata, if there is one. It holds for each chunk alike.
    #[inline]
    pub fn without_looking(gate: &Gate, policy: &TopicPolicy, metadata: &Metadata<'_>) -> Option<Self> {
        if metadata.marker || gate.fixed_verdict() == Some(&Verdict::Unchecked) {
            return Some(Self::unchecked(metadata.messages()));
        }
        let excused = policy.allow_encrypted || !policy.mode.blocks();
        (metadata.encrypted && excused).then(|| Self::unchecked(metadata.messages()))
    }

    /// Judges a payload, or the joined payloads of a chunked message, which may inflate to `cap` bytes.
    #[inline]
    pub fn of(gate: &Gate, metadata: &Metadata<'_>, payload: &[u8], cap: usize) -> Self {
        if metadata.encrypted {
            return Self::unopened(Violation::new(
                Reason::Encrypted,
                "an encrypted payload cannot be checked",
            ));
        }
        let judged = with_entries(metadata, payload, cap, |mut entries| {
            let (mut judgement, mut index) = (Self::default(), 0);
            while let Some(entry) = entries.read()? {
                match verdict(gate, &entry) {
                    Verdict::Valid => judgement.valid += 1,
                    Verdict::Unchecked => judgement.unchecked += 1,
                    Verdict::Invalid(violation) => judgement.invalid.push((index, violation)),
                }
                index += 1;
            }
            Ok(judgement)
        });
        judged.unwrap_or_else(Self::unopened)
    }
}

/// The verdict on one message, key and value.
#[inline]
pub fn verdict(gate: &Gate, entry: &Entry<'_>) -> Verdict {
    if let Some(validator) = gate.key_validator()
        && let Err(violation) = entry.key().and_then(|key| key.map_or(Ok(()), |key| validator.check(&key)))
    {
        return Verdict::Invalid(violation.in_field("key"));
    }
    match (entry.null_value, entry.payload) {
        (false, payload) => gate.judge(Some(payload)),
        (true, []) => gate.judge(None),
        // Some consumers would see a null, and others the payload.
        (true, _) => gate.fixed_verdict().cloned().unwrap_or_else(|| {
            Verdict::Invalid(Violation::expected(
                Reason::NullValue,
                "no payload with a null value",
                "a payload",
            ))
        }),
    }
}
