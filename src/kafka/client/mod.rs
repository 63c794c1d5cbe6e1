//! A small Kafka client, for the proxy's own role and for the commands.

mod connection;
mod fetch;
mod sasl;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, anyhow};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;
use tokio::time::{Instant, sleep, timeout};

pub use connection::Connection;
pub use fetch::Fetched;
pub use sasl::{Mechanism, Sasl};

use super::codec::batch::{Compression, Message, encode_batch};
use crate::net::ClientTls;

const PATIENCE: Duration = Duration::from_secs(10);
/// Past this size a batch is compressed, since the broker's limit counts compressed bytes.
const LARGE_BATCH: usize = 512 << 10;
const MAX_IDLE_CONNECTIONS: usize = 64;

/// How to reach a cluster, and as whom.
#[derive(Debug, Clone, Default)]
pub struct Access {
    /// The `host:port` of some of its brokers.
    pub brokers: Vec<String>,
    pub tls: Option<ClientTls>,
    pub sasl: Option<Sasl>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the broker answers {error}{}{message}", if message.is_empty() { "" } else { ": " })]
    Broker { error: ResponseError, message: String },
    /// The broker cannot be reached, or understood.
    #[error("{0:#}")]
    Connection(anyhow::Error),
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Connection(error)
    }
}

impl Error {
    fn check(code: i16, message: Option<&str>) -> Result<(), Self> {
        let failure = |error| Err(Self::Broker { error, message: message.unwrap_or_default().into() });
        ResponseError::try_from_code(code).map_or(Ok(()), failure)
    }
}

type Partition = (String, i32);

/// A connection to a partition's leader. One that fails is dropped, and the leader is looked up again.
struct Leader {
    partition: Partition,
    address: String,
    connection: Connection,
}

pub struct Client {
    access: Access,
    patience: Duration,
    leaders: Mutex<HashMap<Partition, String>>,
    /// Each with its address.
    idle: Mutex<Vec<(String, Connection)>>,
}

impl Client {
    pub fn new(access: Access) -> Self {
        Self { access, patience: PATIENCE, leaders: Mutex::default(), idle: Mutex::default() }
    }

    /// Sets how long each call keeps trying.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Each broker's node id, host and port. Tries once.
    pub async fn brokers(&self) -> Result<Vec<(i32, String, i32)>, Error> {
        let metadata = timeout(self.patience, self.metadata(None, false)).await.context(SILENT)??;
        Ok(metadata.brokers.iter().map(|one| (one.node_id.0, one.host.to_string(), one.port)).collect())
    }

    /// How many partitions a topic has. With `create`, a broker that makes topics on first use makes it.
    pub async fn partitions(&self, topic: &str, create: bool) -> Result<i32, Error> {
        persist(self.patience, || async {
            let metadata = self.metadata(Some(topic), create).await?;
            let count = metadata.topics.first().map(|topic| topic.partitions.len() as i32);
            Ok(count.filter(|&count| count > 0).context("the topic has no partition")?)
        })
        .await
    }

    /// Stores messages as one batch, and gives the offset of the first. A retry may store them twice.
    pub async fn produce(&self, topic: &str, partition: i32, messages: &[Message]) -> Result<i64, Error> {
        let large = messages.iter().map(Message::bytes).sum::<usize>() > LARGE_BATCH;
        let batch = encode_batch(messages, if large { Compression::Lz4 } else { Compression::None });
        persist(self.patience, || async {
            let mut leader = self.leader(topic, partition).await?;
            leader.connection.send_batch(topic, partition, batch.clone()).await?;
            let offset = leader.connection.receipt().await?;
            self.put_back(leader);
            Ok(offset)
        })
        .await
    }

    /// A connection for the caller alone.
    pub async fn connect_to_leader(&self, topic: &str, partition: i32) -> Result<Connection, Error> {
        persist(self.patience, || async { Ok(self.leader(topic, partition).await?.connection) }).await
    }

    async fn leader(&self, topic: &str, index: i32) -> Result<Leader, Error> {
        let partition = (topic.to_owned(), index);
        let known = self.leaders.lock().unwrap().remove(&partition);
        let address = match known {
            Some(address) => address,
            None => leader_address(&self.metadata(Some(topic), false).await?, index)?,
        };
        Ok(Leader { connection: self.connection(&address).await?, partition, address })
    }

    fn put_back(&self, Leader { partition, address, connection }: Leader) {
        self.leaders.lock().unwrap().insert(partition, address.clone());
        self.keep(address, connection);
    }

    async fn connection(&self, address: &str) -> Result<Connection, Error> {
        let idle = self.idle.lock().unwrap().extract_if(.., |(to, _)| to == address).next();
        match idle {
            Some((_, connection)) => Ok(connection),
            None => Connection::open(address, &self.access).await,
        }
    }

    fn keep(&self, address: String, connection: Connection) {
        let mut idle = self.idle.lock().unwrap();
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.remove(0);
        }
        idle.push((address, connection));
    }

    async fn metadata(&self, topic: Option<&str>, create: bool) -> Result<MetadataResponse, Error> {
        let topics = topic.map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
        let request = MetadataRequest::default()
            .with_topics(Some(Vec::from_iter(topics)))
            .with_allow_auto_topic_creation(create);
        let mut failure = anyhow!("no broker is named").into();
        for address in in_random_order(&self.access.brokers) {
            let ask = async {
                let mut connection = self.connection(address).await?;
                let response = connection.call(&request).await?;
                self.keep(address.clone(), connection);
                Ok(response)
            };
            match ask.await {
                Ok(response) => {
                    response.topics.iter().try_for_each(|found| Error::check(found.error_code, topic))?;
                    return Ok(response);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

const SILENT: &str = "the broker does not answer";

pub(super) fn in_random_order(addresses: &[String]) -> Vec<&String> {
    let mut addresses = Vec::from_iter(addresses);
    fastrand::shuffle(&mut addresses);
    addresses
}

pub(super) fn join_address(host: &str, port: i32) -> String {
    if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}

fn leader_address(metadata: &MetadataResponse, index: i32) -> anyhow::Result<String> {
    let mut partitions = metadata.topics.iter().flat_map(|topic| &topic.partitions);
    let partition = partitions.find(|partition| partition.partition_index == index);
    let leader = partition.with_context(|| format!("the topic has no partition {index}"))?.leader_id;
    let broker = metadata.brokers.iter().find(|broker| broker.node_id == leader);
    let broker = broker.with_context(|| format!("partition {index} has no leader"))?;
    Ok(join_address(&broker.host, broker.port))
}

fn topic_name(name: &str) -> TopicName {
    StrBytes::from_string(name.into()).into()
}

/// Tries again after each failure that may pass, until `patience` is spent.
async fn persist<T, F>(patience: Duration, attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let (deadline, mut pause) = (Instant::now() + patience, Duration::from_millis(20));
    loop {
        match tokio::time::timeout_at(deadline, attempt()).await.context(SILENT)? {
            Err(Error::Broker { error, message }) if !error.is_retriable() => {
                return Err(Error::Broker { error, message });
            }
            Err(_) if Instant::now() + 2 * pause < deadline => sleep(pause).await,
            outcome => return outcome,
        }
        pause = (pause * 2).min(Duration::from_millis(500));
    }
}
