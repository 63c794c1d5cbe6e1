//! `schemagate replay`.

use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use indicatif::HumanCount;

use super::scan::{ClusterArgs, Output, Topics, block_on, progress_until_signal, with_progress};
use crate::loadgen::rollout::{Replay, Replayed};
use crate::policy::Pattern;

#[derive(clap::Args)]
#[command(
    after_help = "What is sent is recorded in the quarantine topic, so a second replay does not send it \
                        again. Exits with 0 once all has been read, and 2 on a failure."
)]
pub struct Args {
    /// The quarantine topic. With both kinds of broker configured, a name with no slash is Kafka's
    quarantine: String,
    /// Report what would be sent, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Only messages from the topics that match; may be repeated
    #[arg(long = "topic", value_name = "PATTERN")]
    topics: Vec<String>,
    /// Also send to topics whose rule does not name this quarantine, or that have nothing to check against
    #[arg(long)]
    force: bool,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    block_on(async move {
        let (clusters, progress) = (args.cluster.connect().await?, progress_until_signal());
        let Args { quarantine, dry_run, force, .. } = args;
        let only: Vec<_> = args.topics.iter().map(|pattern| Pattern::new(pattern)).collect();
        let replay = Replay {
            rulebook: &clusters.services.rulebook,
            progress: &progress,
            only: &only,
            dry_run,
            force,
        };
        let mut report = Replayed::default();
        let work = async {
            match clusters.of(&quarantine)? {
                Topics::Kafka(topics) => {
                    replay.run(&mut topics.quarantine(&quarantine).await?, &mut report).await
                }
                Topics::Pulsar(topics) => {
                    replay.run(&mut topics.quarantine(&quarantine, dry_run).await?, &mut report).await
                }
            }
        };
        let passed = || format!("{} pass", HumanCount(progress.found.load(Relaxed)));
        let outcome = with_progress(work, &progress.read, passed).await;
        if outcome.is_ok() || report.replayed > 0 {
            args.output.print(&report)?;
        }
        outcome.with_context(|| format!("cannot replay {quarantine}"))?;
        anyhow::ensure!(report.complete, "the replay was interrupted; another will go on from here");
        Ok(ExitCode::SUCCESS)
    })
}
