//! What a scan has found, with the invalid messages grouped by cause.

use std::collections::HashMap;
use std::fmt;

use indicatif::HumanCount;
use serde::{Serialize, Serializer};

use super::printable;
use crate::telemetry::log::clip;
use crate::telemetry::without_indexes;
use crate::validate::{Reason, Violation};

/// Paths hold map keys, so there may be no end of them. Past this many, causes go by their reason alone.
const MAX_CAUSES: usize = 1000;
const CAUSES_SHOWN: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub topic: String,
    /// Whether all was read that the topic held when the scan began.
    pub complete: bool,
    pub messages: u64,
    pub valid: u64,
    pub invalid: u64,
    pub unchecked: u64,
    /// Valid messages in a batch with an invalid one. Kafka's are not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collateral: Option<u64>,
    pub causes: Causes,
}

#[derive(Debug, Default)]
pub struct Causes(HashMap<(Reason, String), Cause>);

/// The first message with a cause stands for all.
#[derive(Debug, Serialize)]
struct Cause {
    count: u64,
    reason: &'static str,
    path: String,
    message: String,
    #[serde(flatten)]
    first: Witness,
}

#[derive(Debug, Serialize)]
pub struct Witness {
    /// The message's id, or its partition and offset.
    pub first_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub producer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
}

impl Causes {
    pub fn add(&mut self, violation: &Violation, count: u64, witness: impl FnOnce() -> Witness) {
        let mut key = (violation.reason, without_indexes(&violation.path));
        if self.0.len() >= MAX_CAUSES && !self.0.contains_key(&key) {
            key.1 = "(other fields)".into();
        }
        let first = |(reason, path): &(Reason, String)| Cause {
            count: 0,
            reason: reason.label(),
            path: path.clone(),
            message: clip(&violation.message).into(),
            first: witness(),
        };
        self.0.entry(key).or_insert_with_key(first).count += count;
    }

    fn most_common_first(&self) -> Vec<&Cause> {
        let mut causes: Vec<_> = self.0.values().collect();
        causes.sort_by_key(|&cause| (std::cmp::Reverse(cause.count), &cause.path, cause.reason));
        causes
    }
}

impl Serialize for Causes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.most_common_first())
    }
}

impl fmt::Display for Causes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Cause { count, path, message, first, .. } in
            self.most_common_first().into_iter().take(CAUSES_SHOWN)
        {
            let colon = if path.is_empty() { "" } else { ": " };
            let what = printable(&format!("{path}{colon}{message}"));
            let from = first.producer.iter().map(|producer| format!(", from {producer}"));
            let under = first.schema.iter().map(|schema| format!(", under {schema}"));
            let place =
                printable(&format!("first at {}{}", first.first_at, from.chain(under).collect::<String>()));
            writeln!(f, "{:>14}  {what}\n{:>14}  {place}", HumanCount(*count).to_string(), "")?;
        }
        match self.0.len().saturating_sub(CAUSES_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "{:>14}  and {more} rarer causes, which --output json lists", ""),
        }
    }
}

pub(super) fn write_count(f: &mut fmt::Formatter<'_>, count: u64, what: impl fmt::Display) -> fmt::Result {
    writeln!(f, "{:>10}  {what}", HumanCount(count).to_string())
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = if self.complete { "" } else { ", and more that were not read" };
        let plural = if self.messages == 1 { "" } else { "s" };
        writeln!(f, "{}: {} message{plural}{part}", self.topic, HumanCount(self.messages))?;
        write_count(f, self.valid, "valid")?;
        if self.unchecked > 0 {
            write_count(f, self.unchecked, "unchecked: no schema or contract applies")?;
        }
        let share = 100.0 * self.invalid as f64 / self.messages.max(1) as f64;
        write_count(f, self.invalid, format_args!("invalid ({share:.2}%)"))?;
        write!(f, "{}", self.causes)?;
        let mut collateral = self.collateral.into_iter().filter(|&count| count > 0);
        collateral.try_for_each(|count| {
            write_count(
                f,
                count,
                "of the valid share a batch with an invalid one, and would be refused with it",
            )
        })
    }
}
