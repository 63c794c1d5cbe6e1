//! One running proxy: its front ends and its admin port, from start to drain.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use crate::admin::{self, Admin};
use crate::config::{Config, Written};
use crate::net::{Services, ensure_elsewhere};
use crate::{kafka, pulsar};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

pub struct Server {
    pub services: Arc<Services>,
    pub admin: Admin,
    pub admin_address: SocketAddr,
    pub pulsar_address: Option<SocketAddr>,
    pub kafka_address: Option<SocketAddr>,
    started_with: StartedWith,
}

struct StartedWith {
    written: Written,
    pulsar: Option<pulsar::Settings>,
    kafka: Option<kafka::Settings>,
    admin: admin::Settings,
}

impl Server {
    /// Returns once every port is open. No broker needs to be up.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        log_notes(&config);
        let Config { policy, contracts, schema_refresh, limits, pulsar, kafka, admin, written, .. } = config;
        ensure!(
            pulsar.is_some() || kafka.is_some(),
            "name a broker with --pulsar or --kafka, or in the file that --config names"
        );
        if let Some(settings) = &pulsar {
            ensure_elsewhere(&settings.access.url.hosts, settings.listen).await?;
        }
        if let Some(settings) = &kafka {
            ensure_elsewhere(&settings.access.brokers, settings.listen).await?;
        }
        let started_with =
            StartedWith { written, pulsar: pulsar.clone(), kafka: kafka.clone(), admin: admin.clone() };
        let services = Services::new(limits, schema_refresh);
        services.rulebook.configure(policy, contracts);
        let admin = Admin::open(admin, services.clone()).await?;

        let cluster = pulsar.map(|settings| pulsar::Cluster::new(settings, services.clone()));
        let pulsar_address = cluster
            .as_ref()
            .map(|cluster| pulsar::start(cluster, admin.compatibility(cluster)))
            .transpose()
            .context("for Pulsar clients (--listen)")?;
        let (kafka_address, kafka_schemas) = match kafka {
            Some(settings) => {
                let own_registry = settings.uses_own_registry().then(|| admin.confluent_api());
                let for_page =
                    kafka::Schemas::new(settings.registry.clone(), services.clone(), own_registry.clone())?;
                (
                    Some(
                        kafka::start(settings, services.clone(), own_registry)
                            .await
                            .context("for Kafka clients (--kafka-listen)")?,
                    ),
                    Some(for_page),
                )
            }
            None => (None, None),
        };
        let admin_address = admin.serve(cluster, kafka_schemas).context("for the admin port (--admin)")?;
        for (port, address) in
            [("pulsar", pulsar_address), ("kafka", kafka_address), ("admin", Some(admin_address))]
        {
            address.inspect(|address| tracing::info!(port, %address, "listening"));
        }
        tokio::spawn(keep_up(services.clone()));
        Ok(Self { services, admin, admin_address, pulsar_address, kafka_address, started_with })
    }

    /// Swaps in new rules and contracts, and reads certificates and secrets again. An error keeps the old rules.
    pub async fn reload(&self, config: anyhow::Result<Config>) {
        let series = &self.services.telemetry.series;
        match self.try_reload(config).await {
            Ok(()) => {
                series.reloads.increment(1);
                tracing::info!("reloaded the configuration");
            }
            Err(error) => {
                series.reload_errors.increment(1);
                tracing::error!(cause = format!("{error:#}"), "kept the old configuration");
            }
        }
    }

    async fn try_reload(&self, config: anyhow::Result<Config>) -> anyhow::Result<()> {
        let config = config?;
        log_notes(&config);
        let StartedWith { written, pulsar, kafka, admin } = &self.started_with;
        pulsar.iter().try_for_each(pulsar::Settings::reload)?;
        kafka.iter().try_for_each(kafka::Settings::reload)?;
        admin.reload()?;
        // A newly bound contract must be there before its rule is, or its topic would refuse everything meanwhile.
        self.services.rulebook.expect(&config.policy, &config.contracts);
        self.admin.rebind_contracts().await?;
        self.services.rulebook.configure(config.policy, config.contracts);
        let keys = written.needing_restart(&config.written);
        if !keys.is_empty() {
            tracing::warn!(keys = keys.join(", "), "these changes need a restart");
        }
        Ok(())
    }

    /// Fails readiness, lets sends in flight finish, and moves clients off, within `limits.drain_timeout`.
    pub async fn drain(&self) {
        let Services { draining, tasks, limits, .. } = &*self.services;
        tracing::info!("draining");
        draining.cancel();
        tasks.close();
        if tokio::time::timeout(limits.drain_timeout, tasks.wait()).await.is_err() {
            tracing::warn!(
                remaining = tasks.len(),
                "limits.drain_timeout has passed: cutting the remaining connections"
            );
        }
    }
}

fn log_notes(config: &Config) {
    config.notes().for_each(|note| tracing::warn!(note, "see the configuration"));
}

async fn keep_up(services: Arc<Services>) {
    while services.draining.run_until_cancelled(tokio::time::sleep(UPKEEP_INTERVAL)).await.is_some() {
        services.telemetry.upkeep();
    }
}
