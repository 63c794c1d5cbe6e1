//! A port for each broker. It follows from the node id, so every replica of the proxy agrees on it.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::client::{in_random_order, join_address};
use super::codec::addresses::Directory;
use super::{Cluster, connection};
use crate::net::{Listener, Stream, bind, dial};
use crate::telemetry::Protocol;

/// How long start-up waits to hear of the brokers.
const FIRST_LOOK: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// A cluster that wants a login which the proxy lacks should not be pestered.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Brokers {
    nodes: Mutex<HashMap<i32, Node>>,
}

struct Node {
    /// Where the cluster last said that the broker is.
    address: String,
    advertised_port: u16,
}

impl Directory for Arc<Cluster> {
    /// Opens the broker's port before any client hears of it.
    fn advertise(&self, id: i32, host: &str, port: i32) -> anyhow::Result<(String, u16)> {
        let mut nodes = self.brokers.nodes.lock().unwrap();
        let advertised_port = match nodes.get(&id) {
            Some(node) => node.advertised_port,
            None => self.open_port(id).with_context(|| format!("cannot serve broker {id}"))?,
        };
        nodes.insert(id, Node { address: join_address(host, port), advertised_port });
        Ok((self.settings.advertised_host.clone(), advertised_port))
    }
}

impl Cluster {
    /// Opens the bootstrap port, and the brokers' ports as the cluster names them.
    pub(super) async fn open_ports(self: Arc<Self>) -> anyhow::Result<SocketAddr> {
        let address = self.listen(self.settings.listen.port(), None)?;
        for (id, host, port) in &self.settings.nodes {
            self.advertise(*id, host, *port)?;
        }
        let (looked, first_look) = oneshot::channel();
        let draining = self.services.draining.clone();
        tokio::spawn(draining.run_until_cancelled_owned(self.follow_cluster(looked)));
        let _ = timeout(FIRST_LOOK, first_look).await;
        Ok(address)
    }

    /// Connects on a client's behalf: to one broker, or for the bootstrap port to any.
    pub(super) async fn dial(&self, node: Option<i32>) -> anyhow::Result<Stream> {
        let addresses: Vec<String> = {
            let nodes = self.brokers.nodes.lock().unwrap();
            let known = nodes.iter().filter(|(id, _)| node.is_none_or(|wanted| wanted == **id));
            let named = in_random_order(&self.settings.access.brokers).into_iter().filter(|_| node.is_none());
            named.chain(known.map(|(_, node)| &node.address)).cloned().collect()
        };
        let mut failure = None;
        for address in addresses {
            match dial(&address, self.settings.anonymous_tls.as_ref()).await {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.context("the broker is not known")?.into())
    }

    /// A client may come to a broker's port with an address that it got from another replica.
    async fn follow_cluster(self: Arc<Self>, looked: oneshot::Sender<()>) {
        let (mut looked, mut failures) = (Some(looked), 0);
        loop {
            let look = async {
                let brokers = self.client.brokers().await?;
                brokers.iter().try_for_each(|(id, host, port)| self.advertise(*id, host, *port).map(drop))
            };
            match look.await {
                Ok(()) => failures = 0,
                Err(error) => {
                    failures += 1;
                    if failures == 1 {
                        let cause = format!("{error:#}");
                        tracing::warn!(
                            cause,
                            "cannot list the Kafka brokers: their ports open as clients look them up"
                        );
                    }
                }
            }
            looked.take();
            sleep(if failures == 0 {
                LOOK_EVERY
            } else {
                Duration::from_secs(failures * failures).min(LONGEST_PAUSE)
            })
            .await;
        }
    }

    fn open_port(self: &Arc<Self>, id: i32) -> anyhow::Result<u16> {
        let settings = &self.settings;
        let port_after = |bootstrap: u16| {
            let port = i64::from(bootstrap) + 1 + i64::from(id) - i64::from(settings.first_node_id);
            let port = u16::try_from(port).ok().filter(|&port| port > bootstrap);
            port.context("its node id gives no port: set kafka.first_node_id to the lowest id")
        };
        // A bootstrap port that the system picks has no free ports set aside after it.
        let port = if settings.listen.port() == 0 { 0 } else { port_after(settings.listen.port())? };
        let advertised = settings.advertised_port.map(port_after).transpose()?;
        let address = self.listen(port, Some(id))?;
        tracing::info!(node = id, %address, "serving a Kafka broker");
        Ok(advertised.unwrap_or(address.port()))
    }

    fn listen(self: &Arc<Self>, port: u16, node: Option<i32>) -> anyhow::Result<SocketAddr> {
        let socket = bind(SocketAddr::new(self.settings.listen.ip(), port))?;
        let (address, cluster) = (socket.local_addr()?, self.clone());
        let (options, services) = (self.settings.listener.clone(), self.services.clone());
        let listener = Listener { socket, protocol: Protocol::Kafka, options, services };
        tokio::spawn(listener.serve(move |client| connection::serve(cluster.clone(), node, client)));
        Ok(address)
    }
}
