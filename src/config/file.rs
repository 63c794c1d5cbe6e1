//! The shape of the configuration file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::topics::{ContractSection, TopicSection};
use super::{admin, kafka, pulsar};
use crate::net::Limits;
use crate::policy::Mode;
use crate::telemetry::log;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub mode: Option<Mode>,
    #[serde(with = "humantime_serde")]
    pub schema_refresh: Option<Duration>,
    pub pulsar: pulsar::Section,
    pub kafka: kafka::Section,
    pub admin: admin::Section,
    pub store: admin::StoreSection,
    pub log: LogSection,
    pub limits: Limits,
    pub contract: BTreeMap<String, Spanned<ContractSection>>,
    pub topic: Vec<Spanned<TopicSection>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSection {
    pub format: log::Format,
    pub level: log::Level,
}

/// A file's text, which can say where in it a fault lies.
#[derive(Default)]
pub struct Located {
    path: PathBuf,
    text: String,
}

impl Located {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), text })
    }

    /// The parser's own errors quote the line, which may hold a password.
    pub fn parse<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))
    }

    pub fn error(&self, span: Range<usize>, cause: impl Display) -> anyhow::Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        anyhow!("{}:{line}: {cause:#}", self.path.display())
    }
}
