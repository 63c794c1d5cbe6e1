//! `schemagate bench`.

mod messages;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::RangedU64ValueParser;
use indicatif::HumanCount;

use super::demo::{self, ANY_PORT};
use super::scan::{Output, stop_on_signal, with_progress};
use crate::kafka;
use crate::loadgen::broker::{Broker, Storage};
use crate::loadgen::load::{self, Codec, Plan, Progress, Target};
use crate::net::{self, ClientTls, ClientTlsFiles, Secret};
use crate::policy::{Mode, TopicRule};
use crate::pulsar::Access;
use crate::server::Server;

const DEFAULT_DURATION: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if every verdict is right, 1 if some are wrong, and 2 if the run fails."
)]
pub struct Args {
    /// A proxy or a broker, as pulsar://HOST:PORT or kafka://HOST:PORT, or with +ssl after the scheme
    /// [default: a proxy and a sink in this process]
    url: Option<String>,
    /// Run a broker that stores nothing on this address. With no URL, do only that, until stopped
    #[arg(long, value_name = "ADDR")]
    sink: Option<SocketAddr>,
    /// A file with the token to present to Pulsar
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// For Kafka, frame each value with this id from its registry [default: no framing]
    #[arg(long, value_name = "ID")]
    schema_id: Option<u32>,
    /// The authorities that TLS trusts [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The mode that the proxy has for the topics. Under `enforce` an invalid message must be refused
    #[arg(long, default_value_t, ignore_case = true)]
    mode: Mode,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    messages: messages::Args,
    #[command(flatten)]
    load: LoadArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
struct LoadArgs {
    /// [default: one named after the schema]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Spread the load over this many topics, numbered after --topic
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from(1))]
    topics: usize,
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from(1))]
    connections: usize,
    /// Messages in each send; 1 is no batch
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = from(1))]
    batch: usize,
    #[arg(long, value_enum, default_value_t = Codec::None, ignore_case = true)]
    codec: Codec,
    /// Messages a second in all [default: as fast as they are answered]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Unanswered sends on each connection [default: about 1 MiB of them; for Kafka, 5]
    #[arg(long, value_name = "N", value_parser = from(1))]
    in_flight: Option<usize>,
    /// Such as 30s or 5m [default: 10s, unless --count is given]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Stop after this many messages, rounded up to whole batches
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Pulsar consumers that read the topics meanwhile, each on its own connection
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = from(0))]
    consumers: usize,
    /// Pulsar producers that stay open and send nothing
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = from(0))]
    idle_producers: usize,
    /// The connections that the idle producers are spread over
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from(1))]
    idle_connections: usize,
    /// Threads that send
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = from(1).range(..=1024))]
    threads: usize,
}

fn from(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=100_000)
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let needed = args.load.count.unwrap_or(u64::MAX);
    if let Some(folder) = &args.messages.export {
        args.messages
            .workload(needed)?
            .export(folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    rlimit::increase_nofile_limit(u64::MAX)?;
    if let (None, Some(address)) = (&args.url, args.sink) {
        return runtime(args.load.threads)?.block_on(serve_sink(address));
    }
    let workload = args.messages.workload(needed)?;
    // The sink and the proxy have threads of their own, so that the client's timing is its own.
    let servers = net::runtime()?;
    let (url, _running) = servers.block_on(start_servers(&args))?;
    let (target, plan, progress) = (args.target(&url)?, args.plan(), Arc::new(Progress::default()));
    let report = runtime(args.load.threads)?.block_on(async {
        tokio::spawn(stop_on_signal(progress.stop.clone()));
        with_progress(load::run(target, &plan, &workload, &progress), &progress.answered, || {
            format!("{} refused", HumanCount(progress.refused.load(Relaxed)))
        })
        .await
    })?;
    args.output.print(&report)?;
    Ok(ExitCode::from(u8::from(report.wrong_verdicts() > 0)))
}

fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    match threads {
        1 => tokio::runtime::Builder::new_current_thread().enable_all().build(),
        _ => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}

async fn serve_sink(address: SocketAddr) -> anyhow::Result<ExitCode> {
    let sink = Broker::start(address, Storage::Sink)?;
    eprintln!("The sink is at {}", sink.url());
    demo::stopped().await?;
    Ok(ExitCode::SUCCESS)
}

/// The URL to send to, and what must be kept for as long as the run lasts.
async fn start_servers(args: &Args) -> anyhow::Result<(String, (Option<Broker>, Option<Server>))> {
    if let Some(url) = &args.url {
        let sink = args.sink.map(|address| Broker::start(address, Storage::Sink)).transpose()?;
        return Ok((url.clone(), (sink, None)));
    }
    let sink = Broker::start(ANY_PORT, Storage::Sink)?;
    let mut config = demo::config(&sink, ANY_PORT, ANY_PORT)?;
    let quarantine = (args.mode == Mode::Divert).then(|| "bench-rejected".into());
    config.policy.topic_rules = vec![TopicRule { mode: Some(args.mode), quarantine, ..TopicRule::new("*") }];
    let proxy = Server::start(config).await?;
    Ok((demo::url_of(&proxy)?, (Some(sink), Some(proxy))))
}

impl Args {
    fn target(&self, url: &str) -> anyhow::Result<Target> {
        let (scheme, brokers) =
            url.split_once("://").context("the URL must start with pulsar:// or kafka://")?;
        let (scheme, files) = (
            scheme.to_ascii_lowercase(),
            ClientTlsFiles { ca_file: self.ca_file.clone(), ..Default::default() },
        );
        let tls = scheme.ends_with("+ssl").then(|| ClientTls::load(files)).transpose()?;
        ensure!(tls.is_some() || self.ca_file.is_none(), "--ca-file needs a URL with +ssl");
        if scheme.trim_end_matches("+ssl") == "kafka" {
            ensure!(self.token_file.is_none(), "--token-file is for Pulsar");
            let brokers = brokers.trim_end_matches('/').split(',').map(str::to_owned).collect();
            let access = kafka::client::Access { brokers, tls, sasl: None };
            return Ok(Target::Kafka { access, schema_id: self.schema_id });
        }
        ensure!(self.schema_id.is_none(), "--schema-id is for Kafka");
        let token = self.token_file.clone().map(Secret::load).transpose()?;
        let access = Access { url: url.parse()?, tls, token, principal: None };
        Ok(Target::Pulsar { access, declare: !self.messages.schemaless })
    }

    fn plan(&self) -> Plan {
        let load = &self.load;
        let topic = load.topic.clone().unwrap_or_else(|| format!("bench-{}", self.messages.name()));
        Plan {
            topics: match load.topics {
                1 => vec![topic],
                count => (0..count).map(|index| format!("{topic}-{index}")).collect(),
            },
            connections: load.connections,
            batch: load.batch,
            codec: load.codec,
            rate: load.rate.map(f64::from),
            in_flight: load.in_flight,
            invalid: self.messages.invalid,
            expect_refusals: self.mode == Mode::Enforce,
            duration: load.duration.or(load.count.is_none().then_some(DEFAULT_DURATION)),
            messages: load.count,
            consumers: load.consumers,
            idle_producers: load.idle_producers,
            idle_connections: load.idle_connections,
        }
    }
}
