//! From a client's `Connect` to the broker's `Connected`, with the client as itself.

use std::net::SocketAddr;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use tokio::time::timeout;

use crate::net::{Accepted, ClientTls, Link, LinkError, dial_for};
use crate::pulsar::client::{Client, Error, Route, coordinator_topic, credentials};
use crate::pulsar::codec::numbers::*;
use crate::pulsar::codec::{Body, Command, DEFAULT_MAX_MESSAGE_SIZE, FRAME_PADDING, Malformed, frame};
use crate::pulsar::session::Peer;
use crate::pulsar::{Access, Cluster, Dialect, Settings};
use crate::telemetry::log::clip;
use crate::wire::Outbox;
use crate::wire::proto::Writer;

/// Room for a Kerberos ticket, and little for a stranger.
const MAX_HANDSHAKE_FRAME: usize = 128 * 1024;
/// The later features, from Pulsar 5 on, hand brokers' addresses to clients.
const LAST_SAFE_FEATURE: u32 = 7;
/// What a broker's error to a `Connect` has in place of a request id.
const NO_REQUEST: u64 = u64::MAX;

const NOT_PULSAR: &str = "expected a Pulsar client's Connect";
const NOT_A_PROXY: &str =
    "the broker does not let the proxy vouch for a client's certificate: is our role in its proxyRoles?";

pub struct Established {
    pub client: Link,
    pub broker: Link,
    pub peer: Peer,
    pub identity: Identity,
    /// The client's first request, if it had to be read to find the broker.
    pub first_frame: Option<Bytes>,
}

/// Who the client is to a broker.
pub struct Identity {
    connect: Writer,
    /// The client is known by its certificate, so the proxy vouches for it with its own credentials.
    vouched: bool,
}

impl Identity {
    fn new(request: Body<'_>, principal: Option<&str>, settings: &Settings) -> Result<Self, Malformed> {
        use connect::*;
        let features = safe_features(request, FEATURES)?;
        let principal = principal.filter(|_| request.bytes(AUTH_METHOD_NAME) == Some(b"tls"));
        let connect = match principal {
            Some(principal) => {
                let own = request.keeping(|field| [CLIENT_VERSION, PROTOCOL_VERSION].contains(&field));
                // The certificate vouches where there is one, so that the token's role need not be a proxy's.
                let has_certificate =
                    settings.access.tls.as_ref().is_some_and(|tls| tls.files().cert_file.is_some());
                let token = settings.access.token.clone().filter(|_| !has_certificate);
                credentials(own, &Access { token, ..settings.access.clone() })
                    .bytes(ORIGINAL_PRINCIPAL, principal)
            }
            None => request.without(&[PROXY_TO_BROKER, FEATURES]),
        };
        Ok(Self { connect: connect.bytes_if(FEATURES, features), vouched: principal.is_some() })
    }

    /// Takes the new credentials from an `AuthResponse`.
    pub fn refresh(&mut self, response: &[u8]) {
        let refreshed = || {
            let data = Command::parse(response).ok()?.body().ok()?.child(auth_response::RESPONSE).ok()??;
            let connect = Body::parse(self.connect.as_ref()).ok()?.without(&[connect::AUTH_DATA]);
            Some(connect.bytes(connect::AUTH_DATA, data.bytes(auth_data::DATA)?))
        };
        if let Some(connect) = refreshed().filter(|_| !self.vouched) {
            self.connect = connect;
        }
    }

    pub fn client(&self, cluster: &Cluster) -> Client {
        let settings = &cluster.settings;
        let access = Access {
            url: settings.access.url.clone(),
            tls: self.tls(settings).cloned(),
            token: None,
            principal: None,
        };
        Client::on_behalf(access, self.connect.clone())
    }

    /// Only a vouched-for client's connection shows our certificate, or any client could pass for us.
    fn tls<'a>(&self, settings: &'a Settings) -> Option<&'a ClientTls> {
        if self.vouched { settings.access.tls.as_ref() } else { settings.anonymous_tls.as_ref() }
    }

    async fn dial(&self, route: &Route, address: SocketAddr, cluster: &Cluster) -> anyhow::Result<Link> {
        let settings = &cluster.settings;
        let source = settings.broker_proxy_protocol.then_some(address);
        let stream =
            route.dial(&settings.access.url, |host| dial_for(source, host, self.tls(settings))).await?;
        let mut broker = Link::new(stream, cluster.services.transit.clone());
        broker
            .send(frame(kind::CONNECT, route.named_in(self.connect.clone())))
            .await
            .context("the broker")?;
        Ok(broker)
    }
}

fn safe_features(body: Body<'_>, field: u32) -> Result<Option<Writer>, Malformed> {
    Ok(body.child(field)?.map(|features| features.keeping(|feature| feature <= LAST_SAFE_FEATURE)))
}

/// `None` if the broker has refused the client, and told it so.
pub async fn run(
    accepted: Accepted,
    cluster: &Cluster,
    vet_schemas: bool,
) -> anyhow::Result<Option<Established>> {
    let address = accepted.address;
    let greeting = timeout(cluster.services.limits.handshake_timeout, greet(accepted, cluster, vet_schemas));
    let greeted = greeting.await.map_err(|_| anyhow!("no handshake within limits.handshake_timeout"))??;
    let Some((mut established, unknown_target)) = greeted else { return Ok(None) };
    if let Some(target) = unknown_target {
        let found = find_target(&mut established, &target, address, cluster);
        let found = cluster
            .services
            .draining
            .run_until_cancelled(timeout(cluster.services.limits.idle_timeout, found));
        found.await.ok_or(LinkError::Closed)?.context("the client is silent past limits.idle_timeout")??;
    }
    Ok(Some(established))
}

/// Also gives the client's target, if that is not known to be a broker and so has not been dialled.
async fn greet(
    accepted: Accepted,
    cluster: &Cluster,
    vet_schemas: bool,
) -> anyhow::Result<Option<(Established, Option<String>)>> {
    let Accepted { stream, address, principal } = accepted;
    let mut client = Link::new(stream, cluster.services.strangers.clone());
    let first = client.frame(MAX_HANDSHAKE_FRAME).await.context(NOT_PULSAR)?;
    let request = Command::parse(&first).context(NOT_PULSAR)?;
    ensure!(request.kind == kind::CONNECT, "expected Connect, found command {}", request.kind);
    let request = request.body()?;
    let identity = Identity::new(request, principal.as_deref(), &cluster.settings)?;
    let target = request.text(connect::PROXY_TO_BROKER);
    let route = cluster.brokers.route_to(&target);
    let mut broker = match identity.dial(route.as_ref().unwrap_or(&Route::Any), address, cluster).await {
        Ok(broker) => broker,
        Err(error) => {
            let _ = client
                .send(Command::error(
                    NO_REQUEST,
                    code::SERVICE_NOT_READY,
                    "the proxy cannot reach the broker",
                ))
                .await;
            return Err(error);
        }
    };
    let answer = authenticate(&mut client, &mut broker).await;
    let answer = if identity.vouched { answer.context(NOT_A_PROXY) } else { answer }?;
    let answer = match Command::parse(&answer)? {
        connected if connected.kind == kind::CONNECTED => connected.body()?,
        _ => {
            client.send(answer).await?;
            client.finish(&mut Outbox::default()).await;
            ensure!(!identity.vouched, NOT_A_PROXY);
            return Ok(None);
        }
    };
    let brokers_limit =
        answer.number(connected::MAX_MESSAGE_SIZE).map_or(DEFAULT_MAX_MESSAGE_SIZE, |size| size as usize);
    let max_message_size = brokers_limit.min(cluster.services.limits.frame_size);
    let connected = answer
        .without(&[connected::MAX_MESSAGE_SIZE, connected::FEATURES])
        .varint(connected::MAX_MESSAGE_SIZE, max_message_size as u64)
        .bytes_if(connected::FEATURES, safe_features(answer, connected::FEATURES)?);
    client.send(frame(kind::CONNECTED, connected)).await?;
    client.draw_on(cluster.services.transit.clone());
    let client_version = clip(&request.text(connect::CLIENT_VERSION)).to_owned();
    let dialect = Dialect::of(&client_version, &cluster.settings.dialects);
    let peer =
        Peer { address, client_version, dialect, frame_limit: max_message_size + FRAME_PADDING, vet_schemas };
    Ok(Some((
        Established { client, broker, peer, identity, first_frame: None },
        route.is_none().then_some(target),
    )))
}

/// Relays challenges and their responses, and gives the broker's last word.
async fn authenticate(client: &mut Link, broker: &mut Link) -> anyhow::Result<Bytes> {
    loop {
        let answer = broker
            .frame(MAX_HANDSHAKE_FRAME)
            .await
            .map_err(|error| anyhow!("the broker's handshake: {error}"))?;
        if Command::parse(&answer)?.kind != kind::AUTH_CHALLENGE {
            return Ok(answer);
        }
        client.send(answer).await?;
        let response = client.frame(MAX_HANDSHAKE_FRAME).await?;
        ensure!(Command::parse(&response)?.kind == kind::AUTH_RESPONSE, "expected AuthResponse");
        broker.send(response).await?;
    }
}

/// Another replica may have answered the client's look-up. So the client waits on any broker until
/// its first request names a topic, and moves to its target once the cluster names that too.
async fn find_target(
    established: &mut Established,
    target: &str,
    address: SocketAddr,
    cluster: &Cluster,
) -> anyhow::Result<()> {
    let request = first_request(established).await?;
    if cluster.brokers.route_to(target).is_none()
        && let Some(topic) = topic_of(&Command::parse(&request)?)?
    {
        let owner = match established.identity.client(cluster).locate(&topic).await {
            Err(Error::Challenged) => cluster.client.locate(&topic).await,
            owner => owner,
        };
        owner.iter().for_each(|route| cluster.brokers.learn(route));
    }
    let route = cluster.brokers.route_to(target);
    let route = route
        .with_context(|| format!("the target {:?} is not one of the cluster's brokers", clip(target)))?;
    let mut broker = established.identity.dial(&route, address, cluster).await?;
    let answer =
        timeout(cluster.services.limits.handshake_timeout, broker.frame(MAX_HANDSHAKE_FRAME)).await??;
    ensure!(
        Command::parse(&answer)?.kind == kind::CONNECTED,
        "the client must connect again to reach {target:?}"
    );
    (established.broker, established.first_frame) = (broker, Some(request));
    Ok(())
}

async fn first_request(established: &mut Established) -> anyhow::Result<Bytes> {
    let Established { client, broker, peer, identity, .. } = established;
    loop {
        tokio::select! {
            frame = broker.frame(MAX_HANDSHAKE_FRAME) => client.send(frame?).await?,
            frame = client.frame(peer.frame_limit) => {
                let frame = frame?;
                match Command::parse(&frame)?.kind {
                    kind::AUTH_RESPONSE => identity.refresh(&frame),
                    kind::PING | kind::PONG => {}
                    _ => return Ok(frame),
                }
                broker.send(frame).await?;
            }
        }
    }
}

/// The topic whose owner a client would send this command to.
fn topic_of(command: &Command<'_>) -> Result<Option<String>, Malformed> {
    let body = command.body()?;
    let coordinator = |field| Some(coordinator_topic(body.number(field).unwrap_or(0)));
    Ok(match command.kind {
        kind::PRODUCER | kind::SUBSCRIBE | kind::LOOKUP | kind::PARTITIONS => {
            Some(body.text(producer::TOPIC))
        }
        kind::GET_SCHEMA | kind::GET_OR_CREATE_SCHEMA => Some(body.text(get_schema::TOPIC)),
        kind::COORDINATOR_CONNECT => coordinator(coordinator_connect::COORDINATOR),
        kind::NEW_TXN => coordinator(new_txn::COORDINATOR),
        kind::END_TXN => coordinator(end_txn::TXN_MOST),
        _ => None,
    })
}
