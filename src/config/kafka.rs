//! The `[kafka]` table and its flags.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use url::{Host, Url};

use crate::kafka::check::{IdWidth, Naming, Strategy};
use crate::kafka::client::{Access, Mechanism, Sasl};
use crate::kafka::{Credentials, RegistrySettings, Settings};
use crate::net::{ClientTls, ClientTlsFiles, ListenerOptions, Secret, ServerTls, ServerTlsFiles};
use crate::policy::Pattern;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    listen: Option<SocketAddr>,
    broker: Option<String>,
    advertise: Option<String>,
    first_node_id: i32,
    nodes: BTreeMap<String, String>,
    proxy_protocol: bool,
    tls: Option<ServerTlsFiles>,
    broker_tls: Option<ClientTlsFiles>,
    sasl: Option<SaslSection>,
    registry: RegistrySection,
    subject: Vec<SubjectSection>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct SaslSection {
    mechanism: Mechanism,
    username: String,
    password_file: PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RegistrySection {
    url: Option<String>,
    username: Option<String>,
    password_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
    tls: ClientTlsFiles,
    id_bytes: IdWidth,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct SubjectSection {
    r#match: String,
    #[serde(default)]
    key: Strategy,
    #[serde(default)]
    value: Strategy,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "kafka-flags")]
pub struct Flags {
    /// The Kafka cluster's bootstrap servers, separated by commas
    #[arg(long, env = "SCHEMAGATE_KAFKA", value_name = "HOST:PORT")]
    pub kafka: Option<String>,
    /// Where Kafka clients bootstrap; broker N is served N + 1 ports further [default: 127.0.0.1:9192]
    #[arg(long, env = "SCHEMAGATE_KAFKA_LISTEN", value_name = "ADDR", value_parser = super::listen_address)]
    pub kafka_listen: Option<SocketAddr>,
    /// The name by which Kafka clients reach the proxy [default: that of --kafka-listen]
    #[arg(long, env = "SCHEMAGATE_KAFKA_ADVERTISE", value_name = "HOST[:PORT]")]
    pub kafka_advertise: Option<String>,
    /// A Confluent-compatible schema registry [default: the proxy's own, at /confluent]
    #[arg(long, env = "SCHEMAGATE_REGISTRY", value_name = "URL")]
    pub registry: Option<String>,
}

/// `None` if no Kafka broker is named. Paths in `section` are relative to `folder`.
pub fn settings(section: Section, flags: &Flags, folder: &Path) -> anyhow::Result<Option<Settings>> {
    let Some(brokers) = flags.kafka.as_ref().or(section.broker.as_ref()) else {
        ensure!(
            section == Section::default() && flags.kafka_listen.is_none() && flags.registry.is_none(),
            "the Kafka settings need a broker: give --kafka, or kafka.broker in the file"
        );
        return Ok(None);
    };
    let brokers = brokers.split(',').map(|one| broker_address(one).map(|_| one.trim().to_owned()));
    // Not 9092, which a broker on the same host has.
    let listen = flags.kafka_listen.or(section.listen).unwrap_or(([127, 0, 0, 1], 9192).into());
    let (advertised_host, advertised_port) =
        advertised(flags.kafka_advertise.as_deref().or(section.advertise.as_deref()), listen)?;
    let broker_files = section.broker_tls.map(|files| files.relative_to(folder));
    let sasl = |SaslSection { mechanism, username, password_file }| {
        Secret::load(folder.join(password_file)).map(|password| Sasl { mechanism, username, password })
    };
    Ok(Some(Settings {
        listen,
        listener: ListenerOptions {
            tls: section.tls.map(|files| ServerTls::load(files.relative_to(folder))).transpose()?,
            proxy_protocol: section.proxy_protocol,
        },
        advertised_host,
        advertised_port,
        first_node_id: section.first_node_id,
        nodes: section.nodes.iter().map(node).collect::<Result<_, _>>()?,
        anonymous_tls: broker_files.as_ref().map(|files| ClientTls::load(files.anonymous())).transpose()?,
        access: Access {
            brokers: brokers.collect::<Result<_, _>>()?,
            tls: broker_files.map(ClientTls::load).transpose()?,
            sasl: section.sasl.map(sasl).transpose()?,
        },
        registry: registry(section.registry, &section.subject, flags, folder)?,
    }))
}

fn registry(
    section: RegistrySection,
    subjects: &[SubjectSection],
    flags: &Flags,
    folder: &Path,
) -> anyhow::Result<RegistrySettings> {
    let url = flags.registry.as_deref().or(section.url.as_deref()).map(registry_url).transpose()?;
    let secret = |file: PathBuf| Secret::load(folder.join(file));
    let credentials = match (section.username, section.password_file, section.token_file) {
        (None, None, None) => None,
        (None, None, Some(file)) => Some(Credentials::Bearer(secret(file)?)),
        (Some(username), Some(file), None) => Some(Credentials::Basic { username, password: secret(file)? }),
        _ => bail!("[kafka.registry] takes either username and password_file, or token_file"),
    };
    let tls = section.tls.relative_to(folder);
    if tls != ClientTlsFiles::default() {
        ensure!(
            url.as_ref().is_some_and(|url| url.scheme() == "https"),
            "[kafka.registry.tls] needs an https:// URL"
        );
        tls.read()?;
    }
    ensure!(url.is_some() || credentials.is_none(), "the registry's credentials need its URL");
    let strategies = subjects.iter().map(|one| (Pattern::new(&one.r#match), [one.key, one.value])).collect();
    Ok(RegistrySettings { url, credentials, tls, naming: Naming { id_width: section.id_bytes, strategies } })
}

/// Errors leave the text out, since it may hold a password.
fn registry_url(text: &str) -> anyhow::Result<Url> {
    let plain =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
    let url = Url::parse(text).ok().filter(plain).filter(|_| !text.contains(','));
    let url = url.context("the registry's URL must be one like http://registry:8081")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "give the registry's credentials as username and password_file in [kafka.registry], not in its URL"
    );
    Ok(url)
}

fn advertised(text: Option<&str>, listen: SocketAddr) -> anyhow::Result<(String, Option<u16>)> {
    let Some(text) = text else {
        ensure!(
            !listen.ip().is_unspecified(),
            "with a Kafka listener on {listen}, --kafka-advertise must give the host that clients reach it by"
        );
        return Ok((listen.ip().to_string(), None));
    };
    host_and_port(text).with_context(|| format!("the advertised address {text:?} must be HOST or HOST:PORT"))
}

fn node((id, address): (&String, &String)) -> anyhow::Result<(i32, String, i32)> {
    let id = id.parse().with_context(|| format!("{id:?} in [kafka.nodes] is no node id"))?;
    broker_address(address).map(|(host, port)| (id, host, port.into()))
}

fn broker_address(text: &str) -> anyhow::Result<(String, u16)> {
    let address = host_and_port(text).and_then(|(host, port)| Some((host, port?)));
    address.with_context(|| format!("the Kafka broker {text:?} must be HOST:PORT"))
}

fn host_and_port(text: &str) -> Option<(String, Option<u16>)> {
    let url = Url::parse(&format!("kafka://{}", text.trim())).ok();
    let url = url.filter(|url| url.path().is_empty() && url.username().is_empty())?;
    let host = match url.host()? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Some((host, url.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> anyhow::Result<Settings> {
        Ok(settings(toml::from_str(text)?, &Flags::default(), Path::new(""))?.unwrap())
    }

    #[test]
    fn addresses_are_read_as_clients_write_them() {
        let settings =
            load("broker = 'a:9092, [::1]:9093'\nadvertise = 'gate:7000'\nnodes.3 = '[::1]:9093'").unwrap();
        assert_eq!(settings.access.brokers, ["a:9092", "[::1]:9093"]);
        assert_eq!((&*settings.advertised_host, settings.advertised_port), ("gate", Some(7000)));
        assert_eq!(settings.nodes, [(3, "::1".into(), 9093)]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("listen = '127.0.0.1:1'", "need a broker"),
            ("broker = 'PLAINTEXT://a:1'", "must be HOST:PORT"),
            ("broker = 'a'", "must be HOST:PORT"),
            ("broker = 'a:1'\nlisten = '0.0.0.0:9192'", "--kafka-advertise"),
            ("broker = 'a:1'\nregistry.url = 'registry:8081'", "like http://"),
            ("broker = 'a:1'\nregistry.url = 'http://me:hunter2@r'", "not in its URL"),
            ("broker = 'a:1'\nregistry.username = 'me'", "password_file"),
            ("broker = 'a:1'\nregistry.id_bytes = 5", "4 or 8"),
        ] {
            let error = format!("{:#}", load(text).unwrap_err());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
