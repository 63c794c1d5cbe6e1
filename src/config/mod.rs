//! Flags, the environment and the file, turned into each module's own settings.
//!
//! A flag beats the environment, which beats the file.

pub mod admin;
mod file;
pub mod kafka;
pub mod pulsar;
pub mod schema_file;
mod topics;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use self::file::{File, Located};
use crate::net::Limits;
use crate::policy::{Mode, Policy};
use crate::telemetry::log;
use crate::validate::Compiled;

const DEFAULT_SCHEMA_REFRESH: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "config-flags")]
pub struct Flags {
    /// The configuration file (TOML)
    #[arg(long, env = "SCHEMAGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The mode of topics whose rule sets none [default: enforce]
    #[arg(long, env = "SCHEMAGATE_MODE", ignore_case = true)]
    pub mode: Option<Mode>,
    #[command(flatten)]
    pub pulsar: pulsar::Flags,
    #[command(flatten)]
    pub kafka: kafka::Flags,
    #[command(flatten)]
    pub admin: admin::Flags,
    /// [default: text]
    #[arg(long, env = "SCHEMAGATE_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    pub log_format: Option<log::Format>,
    /// [default: info]
    #[arg(long, env = "SCHEMAGATE_LOG_LEVEL", value_name = "LEVEL", ignore_case = true)]
    pub log_level: Option<log::Level>,
}

pub struct Config {
    pub policy: Policy,
    /// The contracts from files, by name.
    pub contracts: HashMap<String, Arc<Compiled>>,
    pub schema_refresh: Duration,
    pub limits: Limits,
    pub log_format: log::Format,
    pub log_level: log::Level,
    pub pulsar: Option<crate::pulsar::Settings>,
    pub kafka: Option<crate::kafka::Settings>,
    pub admin: crate::admin::Settings,
    /// The file's keys and their values, to tell what a reload has changed.
    pub written: Written,
}

#[derive(Debug, Clone, Default)]
pub struct Written(toml::Table);

impl Config {
    /// Reads every file that the configuration names, and compiles every contract and rule.
    pub fn load(flags: &Flags) -> anyhow::Result<Self> {
        let text = flags.config.as_deref().map(Located::read).transpose()?.unwrap_or_default();
        let file: File = text.parse()?;
        let folder = flags.config.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let schema_refresh = file.schema_refresh.unwrap_or(DEFAULT_SCHEMA_REFRESH);
        ensure!(schema_refresh >= Duration::from_millis(100), "schema_refresh must be at least 100ms");
        file.limits.check()?;
        let pulsar = pulsar::settings(file.pulsar, &flags.pulsar, folder)?;
        let kafka = kafka::settings(file.kafka, &flags.kafka, folder)?;
        if kafka.is_some() && pulsar.is_none() {
            topics::ensure_kafka_names(&file.topic, &text)?;
        }
        Ok(Self {
            policy: topics::policy(flags.mode.or(file.mode).unwrap_or_default(), file.topic, &text)?,
            contracts: topics::contracts(file.contract, folder, &text)?,
            schema_refresh,
            limits: file.limits,
            log_format: flags.log_format.unwrap_or(file.log.format),
            log_level: flags.log_level.unwrap_or(file.log.level),
            pulsar,
            kafka,
            admin: admin::settings(file.admin, file.store, &flags.admin, folder)?,
            written: Written(text.parse()?),
        })
    }

    /// What is allowed, but seldom meant.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let rules = &self.policy.topic_rules;
        rules.iter().enumerate().filter_map(|(index, rule)| {
            let earlier = rules[..index].iter().find(|earlier| earlier.pattern.covers(&rule.pattern))?;
            let [earlier, later] = [earlier, rule].map(|rule| rule.pattern.as_str());
            Some(format!("the rule for {later:?} never applies, since {earlier:?} matches first"))
        })
    }
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "expected IP:PORT, such as 127.0.0.1:6651 or 0.0.0.0:6651")
}

impl Written {
    /// The keys that differ in `newer` and that only a restart applies.
    pub fn needing_restart(&self, newer: &Self) -> Vec<String> {
        const RELOADED: [&str; 3] = ["mode", "topic", "contract"];
        let mut keys = differing_keys(&self.0, &newer.0);
        keys.retain(|key| !RELOADED.contains(&key.split('.').next().unwrap_or_default()));
        keys
    }
}

fn differing_keys(old: &toml::Table, new: &toml::Table) -> Vec<String> {
    let empty = toml::Table::new();
    let keys: std::collections::BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let mut differing = Vec::new();
    for key in keys.into_iter().filter(|&key| old.get(key) != new.get(key)) {
        match [old, new].map(|table| table.get(key).map_or(Some(&empty), toml::Value::as_table)) {
            [Some(old), Some(new)] => {
                differing.extend(differing_keys(old, new).iter().map(|inner| format!("{key}.{inner}")))
            }
            _ => differing.push(key.clone()),
        }
    }
    differing
}
