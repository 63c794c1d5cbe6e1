//! The work that follows a verdict: copies to a quarantine topic, and audits that had to wait.

use tokio::time::timeout;

use super::check::Judgement;
use super::session::{Audit, Copies, Job, warn_of_framing};
use super::{Cluster, Message};
use crate::policy::Mode;
use crate::telemetry::log::may_log;

/// Well within the megabyte that a broker takes by default.
const BATCH_BYTES: usize = 256 << 10;

impl Cluster {
    pub(super) async fn work(&self, job: Job) {
        match job {
            Job::Quarantine(copies) => _ = self.quarantine(&copies).await,
            Job::Audit(audit) => self.audit(audit).await,
        }
    }

    /// Tells whether every copy is stored, some perhaps twice.
    pub(super) async fn quarantine(&self, copies: &Copies) -> bool {
        let (topic, series) = (copies.topic.as_str(), &self.services.telemetry.series);
        let mut left = &copies.messages[..];
        let write = async {
            let partition = copies.partition.rem_euclid(self.client.partitions(topic, true).await?);
            while !left.is_empty() {
                let (batch, rest) = left.split_at(batch_length(left));
                self.client.produce(topic, partition, batch).await?;
                series.quarantined.increment(batch.len() as u64);
                left = rest;
            }
            anyhow::Ok(())
        };
        let outcome = timeout(self.services.limits.quarantine_timeout, write).await;
        if let Err(error) =
            outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("limits.quarantine_timeout has passed")))
        {
            series.quarantine_errors.increment(left.len() as u64);
            if may_log() {
                tracing::warn!(quarantine = topic, cause = format!("{error:#}"), "cannot quarantine");
            }
        }
        left.is_empty()
    }

    async fn audit(&self, audit: Audit) {
        let Audit { origin, partition, records, stats, .. } = &audit;
        let mut inspector = self.schemas.inspector(&origin.topic);
        let Ok(judgement) = inspector.judge_batch(records).await else {
            return stats.add(Judgement::unchecked(records).counts(false));
        };
        let checker = inspector.checker();
        if let Some(setup) = checker.new_setup() {
            stats.set_setup(setup);
        }
        if checker.overlooks_framing(records) {
            warn_of_framing(origin);
        }
        stats.add(judgement.counts(false));
        judgement.report(&self.services.telemetry, stats, origin, Mode::Audit);
        let Some(topic) = checker.policy().quarantine.clone().filter(|_| !judgement.findings.is_empty())
        else {
            return;
        };
        let copy =
            || Copies::new(&self.services, topic, (origin, *partition), Mode::Audit, &judgement, records);
        if let Some(copies) = self.services.pool.run(copy).await {
            self.quarantine(&copies).await;
        }
    }
}

/// How many of these make one batch: at least one.
fn batch_length(messages: &[Message]) -> usize {
    let mut bytes = 0;
    let fits = |message: &&Message| {
        bytes += message.bytes();
        bytes <= BATCH_BYTES
    };
    messages.iter().take_while(fits).count().max(1)
}
