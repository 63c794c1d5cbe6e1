//! Accepts clients up to the limit, and hands each to a task of its own.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::{ServerTls, Services, Stream, proxy_protocol};
use crate::telemetry::Protocol;
use crate::telemetry::log::may_log;

/// Room for every client of a replica that has just gone.
const BACKLOG: u32 = 4096;

#[derive(Debug, Clone, Default)]
pub struct ListenerOptions {
    pub tls: Option<ServerTls>,
    /// Every connection must start with a PROXY protocol header.
    pub proxy_protocol: bool,
}

/// A client that is past the PROXY header and the TLS handshake.
#[derive(Debug)]
pub struct Accepted {
    pub stream: Stream,
    pub address: SocketAddr,
    /// The common name of its verified certificate.
    pub principal: Option<String>,
}

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Fails if one of these `host:port` is the listener's own address, since each client would then loop.
pub async fn ensure_elsewhere(brokers: &[String], listen: SocketAddr) -> anyhow::Result<()> {
    const PATIENCE: Duration = Duration::from_secs(1);
    // Connecting sends nothing: it only asks the system which address it would send from.
    let is_local = |to: SocketAddr| {
        let socket = std::net::UdpSocket::bind((listen.ip(), 0))?;
        socket.connect(to)?;
        io::Result::Ok(to.ip().is_loopback() || socket.local_addr()?.ip().to_canonical() == to.ip())
    };
    let is_ours =
        |to: SocketAddr| to == listen || listen.ip().is_unspecified() && is_local(to).unwrap_or(false);
    for broker in brokers.iter().filter(|broker| broker.ends_with(&format!(":{}", listen.port()))) {
        let mut addresses = timeout(PATIENCE, lookup_host(broker)).await.into_iter().flatten().flatten();
        ensure!(!addresses.any(is_ours), "the broker {broker} is the proxy's own listener, {listen}");
    }
    Ok(())
}

pub struct Listener {
    pub socket: TcpListener,
    pub protocol: Protocol,
    pub options: ListenerOptions,
    pub services: Arc<Services>,
}

impl Listener {
    /// Serves until the drain begins. An error from `handle` is logged as why its connection closed.
    pub async fn serve<F>(self, handle: impl Fn(Accepted) -> F + Clone + Send + 'static)
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let Self { socket, protocol, options, services } = self;
        while let Some(accepted) = services.draining.run_until_cancelled(socket.accept()).await {
            let (client, mut address) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    // Out of file descriptors, most likely: the client waits in the backlog meanwhile.
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(250)).await;
                    continue;
                }
            };
            let Ok(slot) = services.connection_slots.clone().try_acquire_owned() else {
                services.telemetry.series.of(protocol).refused.increment(1);
                if may_log() {
                    tracing::warn!(%address, "refused a connection: limits.connections is reached");
                }
                continue;
            };
            let (handle, options, shared) = (handle.clone(), options.clone(), services.clone());
            services.tasks.spawn(async move {
                let series = shared.telemetry.series.of(protocol);
                series.accepted.increment(1);
                series.connections.increment(1);
                let greeting =
                    timeout(shared.limits.handshake_timeout, greet(client, &mut address, &options));
                let outcome = match Box::pin(greeting).await {
                    Ok(Ok(client)) => handle(client).await,
                    Ok(Err(error)) if is_probe(&error) => Ok(()),
                    Ok(Err(error)) => Err(error.into()),
                    Err(_) => Err(anyhow::anyhow!("no handshake within limits.handshake_timeout")),
                };
                series.connections.decrement(1);
                drop(slot);
                if let Err(error) = outcome {
                    series.failed.increment(1);
                    if may_log() {
                        tracing::warn!(%address, cause = format!("{error:#}"), "closed a connection");
                    }
                }
            });
        }
    }
}

async fn greet(
    mut socket: TcpStream,
    address: &mut SocketAddr,
    options: &ListenerOptions,
) -> io::Result<Accepted> {
    socket.set_nodelay(true)?;
    if options.proxy_protocol {
        *address = proxy_protocol::read_source(&mut socket).await?.unwrap_or(*address);
    }
    let (stream, principal) = match &options.tls {
        None => (Stream::Plain(socket), None),
        Some(tls) => {
            let (stream, principal) = tls.accept(socket).await.map_err(|error| {
                io::Error::new(error.kind(), format!("the TLS handshake, which this port requires: {error}"))
            })?;
            (Stream::Tls(Box::new(stream.into())), principal)
        }
    };
    Ok(Accepted { stream, address: *address, principal })
}

/// A load balancer's health check connects and leaves.
fn is_probe(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset)
}
