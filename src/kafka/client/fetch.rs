//! Reads what a partition has committed.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Context;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest};

use super::{Client, Error, persist, topic_name};
use crate::kafka::codec::batch::{Batch, Message};

const READ_COMMITTED: i8 = 1;
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;
const FETCH_BYTES: i32 = 1 << 20;
const MAX_BATCH: usize = 256 << 20;

#[derive(Debug, Default)]
pub struct Fetched {
    /// Each with its offset.
    pub messages: Vec<(i64, Message)>,
    /// The offset to fetch next, which may move on with no message.
    pub next: i64,
}

impl Client {
    /// From the first offset up to the first that is not committed.
    pub async fn offsets(&self, topic: &str, partition: i32) -> Result<Range<i64>, Error> {
        Ok(self.offset(topic, partition, EARLIEST).await?..self.offset(topic, partition, LATEST).await?)
    }

    /// Some of the committed messages from `offset` on. At the end it waits briefly for more.
    pub async fn fetch(&self, topic: &str, partition: i32, offset: i64) -> Result<Fetched, Error> {
        let wanted = FetchPartition::default().with_partition(partition).with_fetch_offset(offset);
        let partitions = vec![wanted.with_partition_max_bytes(FETCH_BYTES)];
        let request = FetchRequest::default()
            .with_max_wait_ms(200)
            .with_min_bytes(1)
            .with_isolation_level(READ_COMMITTED)
            .with_topics(vec![
                FetchTopic::default().with_topic(topic_name(topic)).with_partitions(partitions),
            ]);
        let data = persist(self.patience, || async {
            let mut leader = self.leader(topic, partition).await?;
            let response = leader.connection.call(&request).await?;
            Error::check(response.error_code, None)?;
            let data = response.responses.into_iter().flat_map(|topic| topic.partitions).next();
            let data = data.context("the broker's response names no partition")?;
            Error::check(data.error_code, None)?;
            self.put_back(leader);
            Ok(data)
        });
        Ok(committed(data.await?, offset)?)
    }

    async fn offset(&self, topic: &str, partition: i32, time: i64) -> Result<i64, Error> {
        let wanted = ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(time);
        let wanted = ListOffsetsTopic::default().with_name(topic_name(topic)).with_partitions(vec![wanted]);
        let request = ListOffsetsRequest::default()
            .with_replica_id((-1).into())
            .with_isolation_level(READ_COMMITTED)
            .with_topics(vec![wanted]);
        persist(self.patience, || async {
            let mut leader = self.leader(topic, partition).await?;
            let response = leader.connection.call(&request).await?;
            let found = response.topics.first().and_then(|topic| topic.partitions.first());
            let found = found.context("the broker's response names no partition")?;
            Error::check(found.error_code, None)?;
            self.put_back(leader);
            Ok(found.offset)
        })
        .await
    }
}

fn committed(data: PartitionData, from: i64) -> anyhow::Result<Fetched> {
    let mut aborts = data.aborted_transactions.unwrap_or_default();
    aborts.sort_by_key(|abort| std::cmp::Reverse(abort.first_offset));
    let mut aborting = HashSet::new();
    let mut fetched = Fetched { messages: Vec::new(), next: from };
    let mut rest = data.records.as_deref().unwrap_or_default();
    while let Some((batch, after)) = Batch::first(rest)? {
        (rest, fetched.next) = (after, fetched.next.max(batch.next_offset()));
        while let Some(abort) = aborts.pop_if(|abort| abort.first_offset < batch.next_offset()) {
            aborting.insert(Some(abort.producer_id.0));
        }
        if batch.is_control() {
            aborting.remove(&batch.producer_id());
        } else if !(batch.is_transactional() && aborting.contains(&batch.producer_id())) {
            let read = batch.open(MAX_BATCH, |mut records| {
                while let Some(record) = records.read()? {
                    let offset = batch.base_offset() + i64::from(record.offset_delta);
                    fetched.messages.extend((offset >= from).then(|| (offset, record.to_message())));
                }
                Ok(())
            });
            read.with_context(|| format!("cannot read the batch at offset {}", batch.base_offset()))?;
        }
    }
    Ok(fetched)
}
