//! The load client's Kafka connections, each to one partition's leader.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use kafka_protocol::ResponseError;
use prost::encoding::encode_varint;

use super::drive::{Answer, Wire};
use super::pool::{Pool, Shape};
use super::{AT_ONCE, Codec, Crew, Plan};
use crate::kafka::client::{Access, Client, Connection, Error};
use crate::kafka::{Compression, Message, encode_batch};
use crate::loadgen::workload::Workload;
use crate::policy::ERROR_PREFIX;
use crate::schema::Definition;

/// As many as Kafka's own producers keep in flight.
const IN_FLIGHT: usize = 5;

pub struct Setup {
    client: Client,
    pool: Arc<Pool<Bytes>>,
}

impl Setup {
    pub fn new(
        access: Access,
        schema_id: Option<u32>,
        plan: &Plan,
        workload: &Workload,
    ) -> anyhow::Result<Self> {
        ensure!(
            plan.consumers + plan.idle_producers == 0,
            "consumers and idle producers are for Pulsar alone"
        );
        let prefix = schema_id.map(|id| confluent_prefix(id, workload)).unwrap_or_default();
        let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
        let compression = match plan.codec {
            Codec::None => Compression::None,
            Codec::Lz4 => Compression::Lz4,
            Codec::Zlib => Compression::Gzip,
            Codec::Zstd => Compression::Zstd,
            Codec::Snappy => Compression::Snappy,
        };
        let record = |payload: &Bytes| Message {
            timestamp,
            value: Some([&prefix[..], payload].concat().into()),
            ..Message::default()
        };
        let pack =
            |batch: &[Bytes]| Ok(encode_batch(&batch.iter().map(record).collect::<Vec<_>>(), compression));
        Ok(Self { client: Client::new(access), pool: Pool::new(plan, workload, pack)?.into() })
    }

    /// Every partition gets a connection, even if that is more than the plan's.
    pub async fn connect(&self, plan: &Plan) -> anyhow::Result<Crew<Partition>> {
        let mut partitions = Vec::new();
        for topic in &plan.topics {
            let count = self
                .client
                .partitions(topic, true)
                .await
                .with_context(|| format!("cannot look up {topic}"))?;
            partitions.extend((0..count).map(|index| (topic.clone(), index)));
        }
        let open = |(topic, index): (String, i32)| async move {
            let connection = self.client.connect_to_leader(&topic, index).await?;
            anyhow::Ok(Partition { connection, topic, index, pool: self.pool.clone() })
        };
        let wanted = partitions.iter().cloned().cycle().take(partitions.len().max(plan.connections));
        let senders = stream::iter(wanted).map(open).buffered(AT_ONCE).try_collect().await?;
        let shape = Shape { in_flight: plan.in_flight.unwrap_or(IN_FLIGHT), ..self.pool.shape };
        Ok(Crew { senders, others: Vec::new(), shape })
    }
}

/// A zero, the schema's id, and for Protobuf the message's place in its file.
fn confluent_prefix(id: u32, workload: &Workload) -> Vec<u8> {
    let mut prefix = [&[0], &id.to_be_bytes()[..]].concat();
    if let Some(Definition::Protobuf(root)) =
        workload.schema.as_ref().map(|schema| schema.compiled.definition())
    {
        // A descriptor's path has a field number before each index.
        let indexes: Vec<_> = root.path().iter().skip(1).step_by(2).map(|&index| index as u64).collect();
        [indexes.len() as u64]
            .into_iter()
            .chain(indexes)
            .for_each(|number| encode_varint(2 * number, &mut prefix));
    }
    prefix
}

pub struct Partition {
    connection: Connection,
    topic: String,
    index: i32,
    pool: Arc<Pool<Bytes>>,
}

impl Wire for Partition {
    fn lanes(&self) -> usize {
        1
    }

    async fn send(&mut self, _lane: usize, number: u64) -> anyhow::Result<()> {
        Ok(self.connection.send_batch(&self.topic, self.index, self.pool.get(number).clone()).await?)
    }

    async fn exchange(&mut self, answers: &mut Vec<Answer>) -> anyhow::Result<()> {
        let refused = match self.connection.receipt().await {
            Err(Error::Broker { error: ResponseError::InvalidRecord, message })
                if message.starts_with(ERROR_PREFIX) =>
            {
                true
            }
            receipt => receipt.map(|_| false).context("a send has failed")?,
        };
        answers.push(Answer { lane: 0, refused });
        Ok(())
    }
}
