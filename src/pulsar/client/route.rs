//! The way to a broker, as a look-up tells it.

use std::io;

use super::Error;
use crate::net::Stream;
use crate::pulsar::ServiceUrl;
use crate::pulsar::codec::Body;
use crate::pulsar::codec::numbers::{connect, lookup_answer, lookup_response};
use crate::pulsar::settings::host_and_port;
use crate::wire::proto::Writer;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Route {
    /// Whichever broker the service URL leads to.
    Any,
    /// The broker at this `host:port`.
    Direct(String),
    /// The broker at this `host:port`, behind a proxy at the service URL.
    Proxied(String),
}

impl Route {
    pub fn broker(&self) -> Option<&str> {
        match self {
            Self::Any => None,
            Self::Direct(broker) | Self::Proxied(broker) => Some(broker),
        }
    }

    /// Dials the broker, or else the service URL's hosts in turn, from a random one.
    pub(in crate::pulsar) async fn dial<'a, F>(
        &'a self,
        url: &'a ServiceUrl,
        dial: impl Fn(&'a str) -> F,
    ) -> io::Result<Stream>
    where
        F: Future<Output = io::Result<Stream>>,
    {
        let hosts = if let Self::Direct(broker) = self { std::slice::from_ref(broker) } else { &url.hosts };
        let (before, from) = hosts.split_at(fastrand::usize(..hosts.len()));
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for host in from.iter().chain(before) {
            outcome = dial(host).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Adds the target to a `Connect`, where a proxy must be told it.
    pub(in crate::pulsar) fn named_in(&self, connect: Writer) -> Writer {
        if let Self::Proxied(broker) = self {
            connect.bytes(connect::PROXY_TO_BROKER, broker)
        } else {
            connect
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Owner(Route),
    /// A redirect, and whether to ask as `authoritative`.
    AskThere(Route, bool),
}

impl Answer {
    pub fn read(response: Body<'_>, tls: bool) -> Result<Self, Error> {
        let answer = response.number(lookup_response::RESPONSE).unwrap_or(0) as u32;
        if answer == lookup_answer::FAILED {
            let code = response.number(lookup_response::CODE).unwrap_or(0) as u32;
            return Err(Error::Refused { code, message: response.text(lookup_response::MESSAGE) });
        }
        let (field, port, kind) =
            if tls { (lookup_response::TLS_URL, 6651, "TLS") } else { (lookup_response::URL, 6650, "plain") };
        let broker = host_and_port(&response.text(field), port)
            .ok_or_else(|| Error::Transport(format!("the topic's broker advertises no {kind} address")))?;
        let proxied = response.flag(lookup_response::THROUGH_SERVICE_URL);
        let route = if proxied { Route::Proxied(broker) } else { Route::Direct(broker) };
        Ok(match answer {
            lookup_answer::CONNECT => Self::Owner(route),
            _ => Self::AskThere(route, response.flag(lookup_response::AUTHORITATIVE)),
        })
    }
}
