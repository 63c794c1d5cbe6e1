//! The load client's Pulsar connections: producers, idle producers and consumers.

mod frames;
mod producers;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Context;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use self::frames::Packed;
use self::producers::{Partition, Producers};
use super::pool::Pool;
use super::{AT_ONCE, Crew, Plan, Progress};
use crate::loadgen::line::{Line, Start};
use crate::loadgen::workload::{Schema, Workload};
use crate::pulsar::Access;
use crate::pulsar::client::Client;
use crate::pulsar::codec::numbers::kind;
use crate::pulsar::codec::{Command, Envelope};
use crate::schema::pulsar::PulsarSchema;

const PERMITS: u32 = 100_000;

pub struct Setup {
    client: Client,
    schema: Option<PulsarSchema>,
    pool: Arc<Pool<Packed>>,
}

impl Setup {
    pub fn new(access: Access, declare: bool, plan: &Plan, workload: &Workload) -> anyhow::Result<Self> {
        Ok(Self {
            client: Client::new(access),
            schema: workload.schema.as_ref().filter(|_| declare).map(Schema::for_pulsar).transpose()?,
            pool: Pool::new(plan, workload, |batch| Packed::new(batch, plan.codec))?.into(),
        })
    }

    pub async fn connect(&self, plan: &Plan, progress: &Arc<Progress>) -> anyhow::Result<Crew<Producers>> {
        let located = stream::iter(&plan.topics).map(|topic| self.locate(topic, plan)).buffered(AT_ONCE);
        let partitions: Vec<Partition> = located.try_concat().await?;
        let senders =
            self.open(&partitions, partitions.len().max(plan.connections), plan.connections).await?;
        let idlers = self.open(&partitions, plan.idle_producers, plan.idle_connections).await?;
        let mut others: Vec<_> = idlers.into_iter().map(|idle| idle.idle().boxed()).collect();
        for partition in partitions.iter().cycle().take(plan.consumers) {
            let line = Line::reader(&self.client, &partition.name, Start::Latest).await;
            let line = line.with_context(|| format!("cannot consume {}", partition.name))?;
            others.push(consume(line, progress.clone()).boxed());
        }
        Ok(Crew { senders, others, shape: self.pool.shape })
    }

    async fn locate(&self, topic: &str, plan: &Plan) -> anyhow::Result<Vec<Partition>> {
        let mut schema = self.schema.clone();
        // Equal definitions would share one compiled form, and many topics would cost less than real ones do.
        if let Some(schema) = schema.as_mut().filter(|_| plan.topics.len() > 1) {
            schema.properties.insert("topic".into(), topic.into());
        }
        let (mut partitions, context) = (Vec::new(), || format!("cannot look up {topic}"));
        for name in self.client.partitions(topic).await.with_context(context)? {
            let route = self.client.locate(&name).await.with_context(context)?;
            partitions.push(Partition { name, route, schema: schema.clone() });
        }
        Ok(partitions)
    }

    /// Deals producers out to the partitions and the connections. A connection is one to each broker.
    async fn open(
        &self,
        partitions: &[Partition],
        producers: usize,
        connections: usize,
    ) -> anyhow::Result<Vec<Producers>> {
        let mut groups = HashMap::<_, Vec<&Partition>>::new();
        for (index, partition) in partitions.iter().cycle().take(producers).enumerate() {
            groups.entry((index % connections, &partition.route)).or_default().push(partition);
        }
        let open = |group| Producers::open(&self.client, group, self.pool.clone());
        stream::iter(groups.into_values()).map(open).buffer_unordered(AT_ONCE).try_collect().await
    }
}

async fn consume(mut line: Line, progress: Arc<Progress>) -> anyhow::Result<()> {
    let mut spent = PERMITS;
    loop {
        if spent >= PERMITS / 2 {
            line.permit(std::mem::take(&mut spent)).await?;
        }
        let frame = line.next(kind::MESSAGE).await?;
        let metadata = Envelope::parse(Command::parse(&frame)?.rest)?.metadata;
        spent = spent.saturating_add(metadata.batch_size.unwrap_or(1));
        progress.consumed.fetch_add(metadata.messages(), Relaxed);
        progress.consumed_bytes.fetch_add(frame.len() as u64, Relaxed);
    }
}
