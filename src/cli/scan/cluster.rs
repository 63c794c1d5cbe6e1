//! The brokers, rules and contracts of a proxy's configuration, with no port opened.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

use crate::admin::Admin;
use crate::config::{Config, Flags};
use crate::loadgen::rollout::PulsarTopics;
use crate::net::{self, Secret, Services};
use crate::pulsar;

#[derive(clap::Args)]
#[command(next_help_heading = "As for `schemagate run`")]
pub struct ClusterArgs {
    /// A file with a Pulsar token, to use in place of the proxy's own
    #[arg(long, value_name = "FILE", help_heading = None)]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

pub struct Clusters {
    pub services: Arc<Services>,
    pulsar: Option<Arc<pulsar::Cluster>>,
}

pub enum Topics {
    Pulsar(PulsarTopics),
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Clusters> {
        let mut config = Config::load(&self.flags)?;
        if let (Some(pulsar), Some(file)) = (&mut config.pulsar, &self.token_file) {
            (pulsar.access.token, pulsar.access.principal) = (Some(Secret::load(file.clone())?), None);
        }
        let services = Services::new(config.limits, config.schema_refresh);
        services.rulebook.configure(config.policy, config.contracts);
        if !services.rulebook.stored_references().is_empty() {
            Admin::open(config.admin, services.clone()).await?;
        }
        let pulsar = config.pulsar.map(|settings| pulsar::Cluster::new(settings, services.clone()));
        Ok(Clusters { services, pulsar })
    }
}

impl Clusters {
    pub async fn of(&self, _topic: &str) -> anyhow::Result<Topics> {
        match &self.pulsar {
            Some(cluster) => Ok(Topics::Pulsar(PulsarTopics::new(cluster.clone()))),
            None => bail!("name a broker with --pulsar or --kafka, or in the file that --config names"),
        }
    }
}

/// Runs `work` on a stack as deep as those on which the proxy checks payloads.
pub fn block_on<T: Send>(work: impl Future<Output = anyhow::Result<T>> + Send) -> anyhow::Result<T> {
    const STACK_BYTES: usize = 16 << 20;
    let runtime = net::runtime()?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || runtime.block_on(work))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
