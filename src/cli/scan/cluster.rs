//! The brokers, rules and contracts of a proxy's configuration, with no port opened.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

use crate::admin::Admin;
use crate::config::{Config, Flags};
use crate::loadgen::rollout::{KafkaTopics, PulsarTopics};
use crate::net::{self, Secret, Services};
use crate::{kafka, pulsar};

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
    kafka: Option<(kafka::client::Access, Arc<kafka::Schemas>)>,
}

pub enum Topics {
    Pulsar(PulsarTopics),
    Kafka(Box<KafkaTopics>),
}

impl ClusterArgs {
    pub async fn connect(&self) -> anyhow::Result<Clusters> {
        let mut config = Config::load(&self.flags)?;
        if let (Some(pulsar), Some(file)) = (&mut config.pulsar, &self.token_file) {
            (pulsar.access.token, pulsar.access.principal) = (Some(Secret::load(file.clone())?), None);
        }
        let services = Services::new(config.limits, config.schema_refresh);
        services.rulebook.configure(config.policy, config.contracts);
        let needs_store = !services.rulebook.stored_references().is_empty()
            || config.kafka.as_ref().is_some_and(kafka::Settings::uses_own_registry);
        let admin = if needs_store { Some(Admin::open(config.admin, services.clone()).await?) } else { None };
        let pulsar = config.pulsar.map(|settings| pulsar::Cluster::new(settings, services.clone()));
        let kafka = config.kafka.map(|settings| {
            let own_registry =
                admin.filter(|_| settings.uses_own_registry()).map(|admin| admin.confluent_api());
            anyhow::Ok((
                settings.access,
                kafka::Schemas::new(settings.registry, services.clone(), own_registry)?,
            ))
        });
        Ok(Clusters { kafka: kafka.transpose()?, services, pulsar })
    }
}

impl Clusters {
    pub fn of(&self, topic: &str) -> anyhow::Result<Topics> {
        match (&self.pulsar, &self.kafka) {
            (_, Some((access, schemas))) if !topic.contains('/') => {
                Ok(Topics::Kafka(Box::new(KafkaTopics {
                    client: kafka::client::Client::new(access.clone()),
                    schemas: schemas.clone(),
                    services: self.services.clone(),
                })))
            }
            (Some(cluster), _) => Ok(Topics::Pulsar(PulsarTopics::new(cluster.clone()))),
            (None, Some(_)) => bail!("a Kafka topic's name has no slash"),
            (None, None) => {
                bail!("name a broker with --pulsar or --kafka, or in the file that --config names")
            }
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
