//! How the Pulsar front end is set up.

use std::net::SocketAddr;
use std::str::FromStr;

use anyhow::Context;
use wildmatch::WildMatch;

use super::Dialect;
use crate::net::{ClientTls, ListenerOptions, Secret};

#[derive(Debug, Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    pub listener: ListenerOptions,
    /// How the proxy reaches the cluster as itself.
    pub access: Access,
    /// TLS without the proxy's certificate, for clients that bring their own credentials.
    pub anonymous_tls: Option<ClientTls>,
    pub admin_url: Option<url::Url>,
    /// Patterns of `host:port` that may be dialled before any look-up has named them.
    pub allow_brokers: Vec<WildMatch>,
    /// Tell brokers each client's address in a PROXY protocol header.
    pub broker_proxy_protocol: bool,
    /// Overrides by `client_version`; the first match wins.
    pub dialects: Vec<(WildMatch, Dialect)>,
}

impl Settings {
    /// Reads certificates and the token again.
    pub fn reload(&self) -> anyhow::Result<()> {
        self.listener.tls.iter().try_for_each(|tls| tls.reload())?;
        self.access.tls.iter().chain(&self.anonymous_tls).try_for_each(ClientTls::reload)?;
        self.access.token.iter().try_for_each(Secret::reload)
    }
}

/// A cluster's address, and who to be there.
#[derive(Debug, Clone)]
pub struct Access {
    pub url: ServiceUrl,
    /// Set exactly if the URL is `pulsar+ssl://`.
    pub tls: Option<ClientTls>,
    pub token: Option<Secret>,
    /// The role to act for, which the broker demands of a role in its `proxyRoles`.
    pub principal: Option<String>,
}

/// `pulsar://a:6650,b:6650`, as clients write it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServiceUrl {
    pub tls: bool,
    /// Each as `host:port`, in lower case. Never empty.
    pub hosts: Vec<String>,
}

impl FromStr for ServiceUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let parse = || {
            let (scheme, hosts) = text.split_once("://")?;
            let (tls, port) = match scheme.to_ascii_lowercase().as_str() {
                "pulsar" => (false, 6650),
                "pulsar+ssl" => (true, 6651),
                _ => return None,
            };
            let hosts =
                hosts.trim_end_matches('/').split([',', ';']).map(|host| host_and_port(host.trim(), port));
            Some(Self { tls, hosts: hosts.collect::<Option<_>>()? })
        };
        parse()
            .with_context(|| format!("{text:?} is not like pulsar://host:6650 or pulsar+ssl://a:6651,b:6651"))
    }
}

/// One spelling of a broker's address, given with or without a scheme.
pub(super) fn host_and_port(address: &str, default_port: u16) -> Option<String> {
    let address = address.split_once("://").map_or(address, |(_, address)| address);
    let url = url::Url::parse(&format!("pulsar://{address}")).ok()?;
    let bare = url.username().is_empty()
        && matches!(url.path(), "" | "/")
        && url.query().or(url.fragment()).is_none();
    let host = url.host_str().filter(|_| bare)?.to_ascii_lowercase();
    Some(format!("{host}:{}", url.port().unwrap_or(default_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn service_urls_read_as_clients_read_them() {
        let url: ServiceUrl = "pulsar+ssl://A,b:7,[::1]:8/".parse().unwrap();
        assert_eq!(url, ServiceUrl { tls: true, hosts: ["a:6651", "b:7", "[::1]:8"].map(Into::into).into() });
        for wrong in ["http://a:8080", "a:6650", "pulsar://", "pulsar://a:x", "pulsar://a,", "pulsar://u@a"] {
            assert!(wrong.parse::<ServiceUrl>().is_err(), "{wrong}");
        }
    }
}
