//! The `[admin]` and `[store]` tables and their flags.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use url::Url;

use crate::admin::{Imports, Settings, Tokens};
use crate::net::{Secret, ServerTls, ServerTlsFiles};
use crate::registry::store::{Location, Store};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    listen: Option<SocketAddr>,
    token_file: Option<PathBuf>,
    confluent_token_file: Option<PathBuf>,
    hosts: Vec<String>,
    import_folders: Vec<PathBuf>,
    import_hosts: Vec<String>,
    tls: Option<ServerTlsFiles>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSection {
    data_dir: Option<PathBuf>,
    url: Option<String>,
    url_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "admin-flags")]
pub struct Flags {
    /// Where to serve metrics, probes, the registry APIs and the web page [default: 127.0.0.1:9650]
    #[arg(long, env = "SCHEMAGATE_ADMIN", value_name = "ADDR", value_parser = super::listen_address)]
    pub admin: Option<SocketAddr>,
    /// A file with the token that guards the admin port's APIs
    #[arg(long, env = "SCHEMAGATE_ADMIN_TOKEN_FILE", value_name = "FILE")]
    pub admin_token_file: Option<PathBuf>,
    /// A file with a token that opens only /confluent, for Kafka clients
    #[arg(long, env = "SCHEMAGATE_CONFLUENT_TOKEN_FILE", value_name = "FILE")]
    pub confluent_token_file: Option<PathBuf>,
    /// Where stored schemas are kept, made at the first upload [default: ~/.local/share/schemagate]
    #[arg(long, env = "SCHEMAGATE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Keep stored schemas in PostgreSQL instead, such as postgres://user@host/database
    #[arg(long, env = "SCHEMAGATE_STORE_URL", value_name = "URL", hide_env_values = true)]
    pub store_url: Option<String>,
    /// A file with that URL, which may then hold a password
    #[arg(long, env = "SCHEMAGATE_STORE_URL_FILE", value_name = "FILE")]
    pub store_url_file: Option<PathBuf>,
}

/// Paths in the sections are relative to `folder`.
pub fn settings(
    section: Section,
    store: StoreSection,
    flags: &Flags,
    folder: &Path,
) -> anyhow::Result<Settings> {
    let secret = |flag, key| path(flag, key, folder).map(Secret::load).transpose();
    let tokens = Tokens {
        admin: secret(&flags.admin_token_file, section.token_file)?,
        confluent: secret(&flags.confluent_token_file, section.confluent_token_file)?,
    };
    tokens.check()?;
    for host in section.hosts.iter().chain(&section.import_hosts) {
        ensure!(
            host.parse::<axum::http::uri::Authority>().is_ok() && !host.contains(['*', '@']),
            "{host:?} in [admin] is not a host, such as \"schemas.internal\" or \"schemas.internal:8080\""
        );
    }
    Ok(Settings {
        listen: flags.admin.or(section.listen).unwrap_or(([127, 0, 0, 1], 9650).into()),
        tls: section.tls.map(|files| ServerTls::load(files.relative_to(folder))).transpose()?,
        tokens,
        hosts: section.hosts,
        imports: Imports {
            folders: section.import_folders.iter().map(|inner| folder.join(inner)).collect(),
            hosts: section.import_hosts,
        },
        store: Store::new(location(store, flags, folder)?),
        own_topic_schemas: false,
    })
}

fn path(flag: &Option<PathBuf>, key: Option<PathBuf>, folder: &Path) -> Option<PathBuf> {
    flag.clone().or_else(|| Some(folder.join(key?)))
}

/// A URL beats a folder, which an image or a unit file may well have set.
fn location(section: StoreSection, flags: &Flags, folder: &Path) -> anyhow::Result<Location> {
    let urls = match (&flags.store_url, &flags.store_url_file) {
        (None, None) => (section.url, section.url_file.map(|file| folder.join(file))),
        (url, file) => (url.clone(), file.clone()),
    };
    Ok(match urls {
        (Some(_), Some(_)) => bail!("give the store's URL or a file that holds it, not both"),
        (None, Some(file)) => Location::Postgres(postgres_url(&Secret::load(file)?.expose())?),
        (Some(text), None) => {
            let url = postgres_url(&text)?;
            ensure!(
                url.password().is_none() && url.query_pairs().all(|(key, _)| key != "password"),
                "a store URL with a password belongs in a file: use --store-url-file, or url_file in [store]"
            );
            Location::Postgres(url)
        }
        (None, None) => {
            Location::Folder(path(&flags.data_dir, section.data_dir, folder).unwrap_or_else(default_data_dir))
        }
    })
}

fn postgres_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
    url.context("the store's URL must be like postgres://user@host:5432/database")
}

fn default_data_dir() -> PathBuf {
    let data_home = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = data_home.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    base.unwrap_or_else(|| "/var/lib".into()).join("schemagate")
}
