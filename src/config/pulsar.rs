//! The `[pulsar]` table and its flags.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::net::{ClientTls, ClientTlsFiles, ListenerOptions, Secret, ServerTls, ServerTlsFiles};
use crate::pulsar::{Access, Dialect, ServiceUrl, Settings};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    listen: Option<SocketAddr>,
    broker: Option<String>,
    admin_url: Option<String>,
    token_file: Option<PathBuf>,
    principal: Option<String>,
    allow_brokers: Vec<String>,
    proxy_protocol: bool,
    broker_proxy_protocol: bool,
    tls: Option<ServerTlsFiles>,
    broker_tls: Option<ClientTlsFiles>,
    client: Vec<ClientSection>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ClientSection {
    r#match: String,
    dialect: Dialect,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "pulsar-flags")]
pub struct Flags {
    /// The Pulsar cluster's service URL, such as pulsar://broker:6650
    #[arg(long, env = "SCHEMAGATE_PULSAR", value_name = "URL")]
    pub pulsar: Option<String>,
    /// Where Pulsar clients connect [default: 127.0.0.1:6651]
    #[arg(long, env = "SCHEMAGATE_LISTEN", value_name = "ADDR", value_parser = super::listen_address)]
    pub listen: Option<SocketAddr>,
    /// The broker's HTTP port, for the schemas API and compatibility checks
    #[arg(long, env = "SCHEMAGATE_PULSAR_ADMIN", value_name = "URL")]
    pub pulsar_admin: Option<String>,
}

/// `None` if no Pulsar broker is named. Paths in `section` are relative to `folder`.
pub fn settings(section: Section, flags: &Flags, folder: &Path) -> anyhow::Result<Option<Settings>> {
    let listen = flags.listen.or(section.listen);
    let Some(broker) = flags.pulsar.as_ref().or(section.broker.as_ref()) else {
        ensure!(
            listen.is_none(),
            "a Pulsar listener needs a broker: give --pulsar, or pulsar.broker in the file"
        );
        return Ok(None);
    };
    let url: ServiceUrl = broker.parse()?;
    ensure!(url.tls || section.broker_tls.is_none(), "[pulsar.broker_tls] needs a pulsar+ssl:// broker URL");
    let broker_files = section.broker_tls.unwrap_or_default().relative_to(folder);
    let load = |files| url.tls.then(|| ClientTls::load(files)).transpose();
    let admin_url = flags.pulsar_admin.as_ref().or(section.admin_url.as_ref());
    Ok(Some(Settings {
        // Not 6650, which a broker on the same host has.
        listen: listen.unwrap_or(([127, 0, 0, 1], 6651).into()),
        listener: ListenerOptions {
            tls: section.tls.map(|files| ServerTls::load(files.relative_to(folder))).transpose()?,
            proxy_protocol: section.proxy_protocol,
        },
        anonymous_tls: load(broker_files.anonymous())?,
        access: Access {
            tls: load(broker_files)?,
            token: section.token_file.map(|file| Secret::load(folder.join(file))).transpose()?,
            principal: section.principal,
            url,
        },
        admin_url: admin_url.map(|url| http_url(url)).transpose()?,
        allow_brokers: section
            .allow_brokers
            .iter()
            .map(|pattern| WildMatch::new_case_insensitive(pattern))
            .collect(),
        broker_proxy_protocol: section.broker_proxy_protocol,
        dialects: section
            .client
            .iter()
            .map(|client| (WildMatch::new(&client.r#match), client.dialect))
            .collect(),
    }))
}

fn http_url(text: &str) -> anyhow::Result<url::Url> {
    let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("the broker's admin URL must be like http://broker:8080")
}
