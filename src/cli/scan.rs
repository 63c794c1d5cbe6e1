//! `schemagate scan`, and what it shares with `replay` and `bench`.

mod cluster;
mod output;

use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use indicatif::HumanCount;

pub(super) use cluster::{ClusterArgs, Topics, block_on};
pub(super) use output::{Output, progress_until_signal, stop_on_signal, with_progress};

use crate::loadgen::rollout::Findings;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing would be refused, 1 if something would, and 2 if a topic \
                        cannot be read.")]
pub struct Args {
    /// The topics to read. With both kinds of broker configured, a name with no slash is Kafka's
    #[arg(required = true, value_name = "TOPIC")]
    topics: Vec<String>,
    /// Stop after about this many messages of each topic
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    block_on(async move {
        let (clusters, progress) = (args.cluster.connect().await?, progress_until_signal());
        let limit = args.limit.unwrap_or(u64::MAX);
        for topic in &args.topics {
            let mut findings = Findings::default();
            let scan = async {
                match clusters.of(topic)? {
                    Topics::Kafka(topics) => topics.scan(topic, limit, &progress, &mut findings).await,
                    Topics::Pulsar(mut topics) => topics.scan(topic, limit, &progress, &mut findings).await,
                }
            };
            let invalid = || format!("{} invalid", HumanCount(progress.found.load(Relaxed)));
            let outcome = with_progress(scan, &progress.read, invalid).await;
            if outcome.is_ok() || findings.messages > 0 {
                args.output.print(&findings)?;
            }
            outcome.with_context(|| format!("cannot scan {topic}"))?;
            anyhow::ensure!(!progress.stop.is_cancelled(), "the scan was interrupted");
        }
        Ok(ExitCode::from(u8::from(progress.found.load(Relaxed) > 0)))
    })
}
