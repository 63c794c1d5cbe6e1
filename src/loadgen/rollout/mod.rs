//! Reading what topics hold: `scan` judges it, and `replay` sends on what a quarantine has kept.

mod findings;
mod kafka;
mod pulsar;
mod replay;

use std::sync::atomic::AtomicU64;

use tokio_util::sync::CancellationToken;

pub use self::kafka::KafkaTopics;
pub use self::pulsar::PulsarTopics;
pub use findings::Findings;
pub use replay::{Quarantine, Replay, Replayed};

/// What a scan or a replay has done so far, for others to watch.
#[derive(Debug, Default)]
pub struct Progress {
    pub read: AtomicU64,
    /// Invalid messages in a scan; in a replay, those that pass.
    pub found: AtomicU64,
    /// Cancel it to end early, with the figures so far.
    pub stop: CancellationToken,
}

/// A client's text with its control characters escaped, so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) })
        .collect()
}

/// A rule whose contract is missing refuses everything, which is no finding about the messages.
fn require_contract(policy: &crate::policy::TopicPolicy) -> anyhow::Result<()> {
    match &policy.contract {
        Some(contract) if contract.schema.is_none() => {
            anyhow::bail!("the contract {:?} is neither in the configuration nor in the store", contract.name)
        }
        _ => Ok(()),
    }
}
