//! The `[kafka]` table and its flags.

use std::path::Path;

use serde::Deserialize;

use crate::kafka::Settings;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "kafka-flags")]
pub struct Flags {}

/// `None` if no Kafka broker is named. Paths in `section` are relative to `folder`.
pub fn settings(_section: Section, _flags: &Flags, _folder: &Path) -> anyhow::Result<Option<Settings>> {
    Ok(None)
}
