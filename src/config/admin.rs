//! The `[admin]` and `[store]` tables and their flags.

use std::net::SocketAddr;
use std::path::Path;

use serde::Deserialize;

use crate::admin::Settings;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    listen: Option<SocketAddr>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSection {}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "admin-flags")]
pub struct Flags {
    /// Where to serve metrics, probes, the registry APIs and the web page [default: 127.0.0.1:9650]
    #[arg(long, env = "SCHEMAGATE_ADMIN", value_name = "ADDR")]
    pub admin: Option<SocketAddr>,
}

/// Paths in the sections are relative to `folder`.
pub fn settings(
    section: Section,
    _store: StoreSection,
    flags: &Flags,
    _folder: &Path,
) -> anyhow::Result<Settings> {
    Ok(Settings { listen: flags.admin.or(section.listen).unwrap_or(([127, 0, 0, 1], 9650).into()) })
}
