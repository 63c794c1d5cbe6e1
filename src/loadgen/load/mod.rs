//! The load client. All packing is done before the clock starts, so a send costs little more than its write.

mod drive;
mod kafka;
mod pace;
mod pool;
mod pulsar;
mod report;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use report::Report;

use self::drive::{Tally, Wire};
use self::pace::Pace;
use self::pool::Shape;
use super::workload::Workload;

/// How long sends may go unanswered before the run fails.
const PATIENCE: Duration = Duration::from_secs(30);
/// Look-ups and connections that are under way together.
const AT_ONCE: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Codec {
    None,
    Lz4,
    /// gzip, for Kafka
    #[value(alias = "gzip")]
    Zlib,
    Zstd,
    Snappy,
}

pub enum Target {
    /// With `declare`, producers register the workload's schema.
    Pulsar { access: crate::pulsar::Access, declare: bool },
    /// With `schema_id`, values are framed as Confluent's serializers frame them.
    Kafka { access: crate::kafka::client::Access, schema_id: Option<u32> },
}

pub struct Plan {
    pub topics: Vec<String>,
    pub connections: usize,
    /// Messages in one send; 1 is no batch.
    pub batch: usize,
    pub codec: Codec,
    /// Messages a second, over all connections; `None` is as fast as they are answered.
    pub rate: Option<f64>,
    /// Unanswered sends on one connection.
    pub in_flight: Option<usize>,
    /// The share of messages that are invalid, from 0 to 1.
    pub invalid: f64,
    /// Whether a send with an invalid message must be refused, or else accepted.
    pub expect_refusals: bool,
    pub duration: Option<Duration>,
    pub messages: Option<u64>,
    pub consumers: usize,
    pub idle_producers: usize,
    pub idle_connections: usize,
}

/// What a run has done so far, for others to watch.
#[derive(Debug, Default)]
pub struct Progress {
    pub answered: AtomicU64,
    pub refused: AtomicU64,
    pub consumed: AtomicU64,
    pub consumed_bytes: AtomicU64,
    /// Cancel it to stop sending. The run ends once what was sent is answered.
    pub stop: CancellationToken,
}

/// The open connections of a run.
struct Crew<W> {
    senders: Vec<W>,
    /// Consumers and idle producers. Each goes on until it fails.
    others: Vec<BoxFuture<'static, anyhow::Result<()>>>,
    shape: Shape,
}

pub async fn run(
    target: Target,
    plan: &Plan,
    workload: &Workload,
    progress: &Arc<Progress>,
) -> anyhow::Result<Report> {
    match target {
        Target::Kafka { access, schema_id } => {
            let setup = kafka::Setup::new(access, schema_id, plan, workload)?;
            conduct(setup.connect(plan), plan, progress).await
        }
        Target::Pulsar { access, declare } => {
            let setup = pulsar::Setup::new(access, declare, plan, workload)?;
            conduct(setup.connect(plan, progress), plan, progress).await
        }
    }
}

async fn conduct<W: Wire>(
    connect: impl Future<Output = anyhow::Result<Crew<W>>>,
    plan: &Plan,
    progress: &Arc<Progress>,
) -> anyhow::Result<Report> {
    let began = Instant::now();
    let Crew { senders, others, shape } = connect.await?;
    let (setup, mut others) = (began.elapsed(), JoinSet::from_iter(others));
    let pace = Pace::start(plan, senders.len(), progress.stop.clone());
    let drive = |(index, wire)| drive::drive(wire, pace.turns(index), shape, progress.clone());
    let mut senders: JoinSet<_> = senders.into_iter().enumerate().map(drive).collect();
    let finish = async {
        let mut total = Tally::default();
        while let Some(tally) = senders.join_next().await {
            total.merge(&tally??);
        }
        pace.wait_out().await;
        anyhow::Ok(total)
    };
    let total = tokio::select! {
        total = finish => total?,
        Some(ended) = others.join_next() => return Err(ended?.err().unwrap_or(anyhow::anyhow!("a client has stopped"))),
        stalled = watch(progress, PATIENCE + pace.interval()) => return stalled,
    };
    Ok(Report::new(&total, &shape, progress, setup, pace.elapsed()))
}

/// Ends only with an error, once nothing has been answered for a whole `patience`.
async fn watch(progress: &Progress, patience: Duration) -> anyhow::Result<Report> {
    loop {
        let before = progress.answered.load(Relaxed);
        tokio::time::sleep(patience).await;
        ensure!(progress.answered.load(Relaxed) > before, "no send has been answered for {patience:.0?}");
    }
}
