//! The figures of a run.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indicatif::HumanCount;
use serde::Serialize;

use super::Progress;
use super::drive::Tally;
use super::pool::Shape;

#[derive(Debug, Serialize)]
pub struct Report {
    pub seconds: f64,
    /// Before the clock started: connections, look-ups, and the producers with their schemas.
    pub setup_seconds: f64,
    pub sends: u64,
    pub messages: u64,
    pub mean_message_bytes: f64,
    pub messages_per_second: f64,
    /// Of payloads, before compression.
    pub bytes_per_second: f64,
    pub invalid: u64,
    /// Messages, the valid ones of refused batches too.
    pub refused: u64,
    /// Sends.
    pub wrongly_accepted: u64,
    pub wrongly_refused: u64,
    pub latency_us: Latency,
    pub consumed: u64,
    /// As they were delivered.
    pub consumed_bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
}

impl Report {
    pub(super) fn new(
        tally: &Tally,
        shape: &Shape,
        progress: &Progress,
        setup: Duration,
        elapsed: Duration,
    ) -> Self {
        let (seconds, messages) = (elapsed.as_secs_f64(), tally.answered * shape.batch as u64);
        let [p50, p90, p99, p999, max] = [0.5, 0.9, 0.99, 0.999, 1.0]
            .map(|quantile| tally.latency.value_at_quantile(quantile) as f64 / 1e3);
        Self {
            seconds,
            setup_seconds: setup.as_secs_f64(),
            sends: tally.answered,
            messages,
            mean_message_bytes: shape.mean_payload,
            messages_per_second: messages as f64 / seconds,
            bytes_per_second: messages as f64 * shape.mean_payload / seconds,
            invalid: tally.spoiled * shape.invalid_per_spoiled as u64,
            refused: tally.refused * shape.batch as u64,
            wrongly_accepted: tally.wrongly_accepted,
            wrongly_refused: tally.wrongly_refused,
            latency_us: Latency { p50, p90, p99, p999, max },
            consumed: progress.consumed.load(Relaxed),
            consumed_bytes: progress.consumed_bytes.load(Relaxed),
        }
    }

    pub fn wrong_verdicts(&self) -> u64 {
        self.wrongly_accepted + self.wrongly_refused
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, value: fmt::Arguments<'_>| writeln!(f, "{name:<16}{value}");
        let flow = |messages: f64, bytes: f64| {
            format!("{} messages/s, {:.1} MB/s", HumanCount(messages as u64), bytes / 1e6)
        };
        let (messages, sends, size) =
            (HumanCount(self.messages), HumanCount(self.sends), self.mean_message_bytes);
        row(
            "Sent",
            format_args!(
                "{messages} messages of {size:.0} bytes, in {sends} sends, in {:.2} s",
                self.seconds
            ),
        )?;
        row("Throughput", format_args!("{}", flow(self.messages_per_second, self.bytes_per_second)))?;
        let Latency { p50, p90, p99, p999, max } = self.latency_us;
        row(
            "Latency, µs",
            format_args!("p50 {p50:.0}, p90 {p90:.0}, p99 {p99:.0}, p99.9 {p999:.0}, max {max:.0}"),
        )?;
        if self.consumed > 0 {
            let consumed =
                flow(self.consumed as f64 / self.seconds, self.consumed_bytes as f64 / self.seconds);
            row("Consumed", format_args!("{consumed}"))?;
        }
        row("Invalid", format_args!("{} messages", HumanCount(self.invalid)))?;
        row("Refused", format_args!("{} messages, counting whole batches", HumanCount(self.refused)))?;
        let (accepted, refused) = (self.wrongly_accepted, self.wrongly_refused);
        match self.wrong_verdicts() {
            0 => row("Wrong verdicts", format_args!("0")),
            _ => row(
                "Wrong verdicts",
                format_args!("{accepted} sends wrongly accepted, {refused} wrongly refused"),
            ),
        }
    }
}
