//! Runs a session's jobs beside its connection.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::handshake::Identity;
use crate::policy::{ERROR_PREFIX, Topic};
use crate::pulsar::client::{Client, Error, Route, persist};
use crate::pulsar::codec::numbers::code;
use crate::pulsar::codec::{Body, Message, TxnId};
use crate::pulsar::session::{Done, Job, Outcome};
use crate::pulsar::{Cluster, Compatibility};
use crate::registry::Freshness;
use crate::schema::pulsar::PulsarSchema;
use crate::telemetry::log::{clip, may_log};
use crate::wire::Lease;

pub struct Jobs {
    running: FuturesUnordered<BoxFuture<'static, Done>>,
    cluster: Arc<Cluster>,
    identity: Identity,
    /// Connections with the client's own rights, for redirects and aborts.
    as_client: Option<Arc<Client>>,
    compatibility: Option<Arc<dyn Compatibility>>,
}

impl Jobs {
    pub fn new(
        cluster: Arc<Cluster>,
        identity: Identity,
        compatibility: Option<Arc<dyn Compatibility>>,
    ) -> Self {
        Self { running: FuturesUnordered::new(), cluster, identity, as_client: None, compatibility }
    }

    pub fn start(&mut self, job: Job) {
        let cluster = self.cluster.clone();
        let patience = cluster.services.limits.registry_timeout;
        let running: BoxFuture<'static, Done> = match job {
            Job::Fetch(ticket, key) => Box::pin(async move {
                let fetched = cluster.schemas.get_patiently(&key, Freshness::Now, patience).await;
                Done::Producer(ticket, Outcome::Fetched(key.version, fetched))
            }),
            Job::Quarantine { ticket, topic, messages, lease } => {
                // A task of its own, which outlives this connection and which the drain waits for.
                let write = self.cluster.services.tasks.spawn(quarantine(cluster, topic, messages, lease));
                let Some(ticket) = ticket else { return };
                Box::pin(async move {
                    let written =
                        write.await.unwrap_or_else(|error| Err(Error::Transport(error.to_string())));
                    Done::Producer(ticket, Outcome::Finished(written))
                })
            }
            Job::Abort(ticket, txn) => {
                let client = self.as_client();
                Box::pin(async move {
                    Done::Producer(ticket, Outcome::Finished(abort(&client, txn, patience).await))
                })
            }
            Job::Vet { topic_name, schema, after } => {
                let (client, compatibility) = (self.as_client(), self.compatibility.clone());
                Box::pin(async move {
                    Done::Vetted(after, vet(compatibility, &client, &topic_name, &schema).await)
                })
            }
            Job::Follow { request_id, request, route, authoritative } => {
                let client = self.as_client();
                Box::pin(async move {
                    let owner = follow(&client, &cluster, &request, route, authoritative).await;
                    Done::Followed { request_id, owner }
                })
            }
            Job::Reauthenticate(response) => {
                self.as_client = None;
                return self.identity.refresh(&response);
            }
        };
        self.running.push(running);
    }

    #[inline]
    pub fn next_done(&mut self, cx: &mut Context<'_>) -> Option<Done> {
        if self.running.is_empty() {
            return None;
        }
        if let Poll::Ready(done) = self.running.poll_next_unpin(cx) { done } else { None }
    }

    pub async fn next(&mut self) -> Option<Done> {
        self.running.next().await
    }

    pub fn close_unused_connections(&mut self) {
        self.as_client.take_if(|client| Arc::strong_count(client) == 1);
    }

    fn as_client(&mut self) -> Arc<Client> {
        self.as_client.get_or_insert_with(|| self.identity.client(&self.cluster).into()).clone()
    }
}

async fn quarantine(
    cluster: Arc<Cluster>,
    topic: Topic,
    messages: Vec<Message>,
    _lease: Lease,
) -> Result<(), Error> {
    let written =
        cluster.quarantine.write(&topic, &messages, cluster.services.limits.quarantine_timeout).await;
    let series = &cluster.services.telemetry.series;
    if written.is_ok() { &series.quarantined } else { &series.quarantine_errors }
        .increment(messages.len() as u64);
    if let Err(error) = &written
        && may_log()
    {
        tracing::warn!(
            topic = topic.as_str(),
            cause = clip(&error.to_string()),
            "cannot write to the quarantine"
        );
    }
    written
}

async fn abort(client: &Client, txn: TxnId, patience: std::time::Duration) -> Result<(), Error> {
    let outcome = persist(patience, || client.abort(txn)).await;
    if let Err(error) = &outcome
        && may_log()
    {
        tracing::warn!(cause = clip(&error.to_string()), "cannot abort the transaction of a refused send");
    }
    // No later try would do better, and the producer must hear of its send.
    if outcome == Err(Error::Challenged) { Ok(()) } else { outcome }
}

async fn vet(
    compatibility: Option<Arc<dyn Compatibility>>,
    client: &Client,
    topic_name: &str,
    schema: &PulsarSchema,
) -> Result<(), Error> {
    let Some(compatibility) = compatibility else { return Ok(()) };
    let Err(cause) = compatibility.check(&Topic::pulsar(topic_name), schema).await else { return Ok(()) };
    // The cause names the topic's fields, so the broker must first show that this client may know them.
    client.locate(topic_name).await?;
    let message = format!("{ERROR_PREFIX}: the schema is incompatible with that of its topic: {cause}");
    Err(Error::Refused { code: code::INCOMPATIBLE_SCHEMA, message })
}

async fn follow(
    client: &Client,
    cluster: &Cluster,
    request: &[u8],
    route: Route,
    authoritative: bool,
) -> Result<Route, Error> {
    let request = Body::parse(request)?;
    match client.follow(request, route.clone(), authoritative).await {
        // The first broker has authorised this look-up.
        Err(Error::Challenged) => cluster.client.follow(request, route, authoritative).await,
        owner => owner,
    }
}
