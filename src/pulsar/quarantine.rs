//! Writes invalid messages to their quarantine topic, as the proxy's own role.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::future::try_join_all;
use tokio::sync::Mutex;

use super::client::{Client, Error, Producer, persist};
use super::codec::Message;
use crate::policy::Topic;

pub struct Quarantine {
    client: Arc<Client>,
    /// One for each quarantine topic that a rule has named.
    producers: DashMap<Topic, Arc<Mutex<Option<Arc<Producer>>>>>,
}

impl Quarantine {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, producers: DashMap::new() }
    }

    /// Succeeds once the broker has stored every message, some perhaps twice.
    pub async fn write(&self, topic: &Topic, messages: &[Message], patience: Duration) -> Result<(), Error> {
        let slot = self.producers.entry(topic.clone()).or_default().clone();
        persist(patience, || async {
            let producer = self.producer(&slot, topic).await?;
            let outcome = send_all(&producer, messages).await;
            if outcome.is_err() {
                slot.lock().await.take_if(|current| Arc::ptr_eq(current, &producer));
            }
            outcome
        })
        .await
    }

    async fn producer(
        &self,
        slot: &Mutex<Option<Arc<Producer>>>,
        topic: &Topic,
    ) -> Result<Arc<Producer>, Error> {
        let mut slot = slot.lock().await;
        if let Some(producer) = &*slot {
            return Ok(producer.clone());
        }
        // One partition at a time keeps this replica's messages in order.
        let partitions = self.client.partitions(topic.as_str()).await?;
        let producer = Producer::open(&self.client, &partitions[fastrand::usize(..partitions.len())]).await?;
        Ok(slot.insert(producer.into()).clone())
    }
}

async fn send_all(producer: &Producer, messages: &[Message]) -> Result<(), Error> {
    let mut receipts = Vec::new();
    for message in messages {
        receipts.push(producer.send(message, None).await?);
    }
    try_join_all(receipts).await.map(drop)
}
