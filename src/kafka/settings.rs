//! What the Kafka front end is told at start.

use std::net::SocketAddr;

use url::Url;

use super::check::Naming;
use super::client::Access;
use crate::net::{ClientTls, ClientTlsFiles, ListenerOptions, Secret};

#[derive(Debug, Clone)]
pub struct Settings {
    /// The bootstrap address. The brokers' ports follow its port.
    pub listen: SocketAddr,
    pub listener: ListenerOptions,
    /// The host at which clients reach the proxy.
    pub advertised_host: String,
    /// The port at which they reach the bootstrap port, if it is another.
    pub advertised_port: Option<u16>,
    /// The node id whose port comes first.
    pub first_node_id: i32,
    /// Brokers whose ports are open from the start: the node id, host and port of each.
    pub nodes: Vec<(i32, String, i32)>,
    /// The proxy's own role.
    pub access: Access,
    /// For the connections of clients, which must not show the proxy's certificate.
    pub anonymous_tls: Option<ClientTls>,
    pub registry: RegistrySettings,
}

#[derive(Debug, Clone, Default)]
pub struct RegistrySettings {
    /// `None` for the proxy's own registry.
    pub url: Option<Url>,
    pub credentials: Option<Credentials>,
    pub tls: ClientTlsFiles,
    pub naming: Naming,
}

#[derive(Debug, Clone)]
pub enum Credentials {
    Basic { username: String, password: Secret },
    Bearer(Secret),
}

impl Settings {
    /// Whether schemas come from the proxy's own registry, at `/confluent`.
    pub fn uses_own_registry(&self) -> bool {
        self.registry.url.is_none()
    }

    /// Reads certificates and secrets again.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.listener.tls.iter().try_for_each(|tls| tls.reload())?;
        self.access.tls.iter().chain(&self.anonymous_tls).try_for_each(ClientTls::reload)?;
        self.access.sasl.iter().try_for_each(|sasl| sasl.password.reload())?;
        match &self.registry.credentials {
            Some(Credentials::Basic { password: secret, .. } | Credentials::Bearer(secret)) => {
                secret.reload()
            }
            None => Ok(()),
        }
    }
}
