//! `schemagate demo`.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, Flags};
use crate::loadgen::broker::{Broker, Storage};
use crate::loadgen::demo::{self, Demo};
use crate::net;
use crate::registry::store::{Location, Store};
use crate::server::Server;
use crate::telemetry::Telemetry;

pub(super) const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the sample messages
    #[arg(long)]
    once: bool,
    /// Where Pulsar clients connect [default: 127.0.0.1:6651, or a free port]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Where to serve the web page, metrics and the registry APIs [default: 127.0.0.1:9650, or a free port]
    #[arg(long, value_name = "ADDR")]
    admin: Option<SocketAddr>,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = net::runtime()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            biased;
            stopped = stopped() => stopped,
            ended = run(args) => ended,
        }
    });
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn run(args: Args) -> anyhow::Result<()> {
    let usual = |port| {
        Some(SocketAddr::new(ANY_PORT.ip(), port)).filter(|&usual| !args.once && net::bind(usual).is_ok())
    };
    let choose = |given: Option<SocketAddr>, port| given.or_else(|| usual(port)).unwrap_or(ANY_PORT);
    let store = Store::new(Location::Memory);
    let broker = Broker::serve(net::bind(ANY_PORT)?, Storage::Keep, Arc::new(store.clone()))?;
    let mut config = config(&broker, choose(args.listen, 6651), choose(args.admin, 9650))?;
    (config.admin.store, config.admin.own_topic_schemas) = (store, true);
    (config.policy.topic_rules, config.contracts) = (demo::topic_rules()?, demo::contracts()?);
    let proxy = Server::start(config).await?;
    let (url, telemetry) = (url_of(&proxy)?, &proxy.services.telemetry);

    let demo = Demo::prepare(&broker, &url).await?;
    say("Sending through schemagate to a stand-in Pulsar broker, which would store anything.\n")?;
    say(&demo.play(&broker, telemetry).await?)?;
    if args.once {
        return Ok(());
    }
    say(&invitation(&url, reachable(proxy.admin_address)))?;
    tokio::select! {
        ended = demo.trickle() => Ok(ended?),
        ended = show_visitors_violations(telemetry) => ended,
    }
}

fn invitation(url: &str, page: SocketAddr) -> String {
    format!(
        r#"
The demo stays up, with light traffic, until you press Ctrl-C.
  The web page:  http://{page}/
  Service URL:   {url}

Any Pulsar client can connect. With `pip install pulsar-client`:
  import pulsar
  producer = pulsar.Client("{url}").create_producer("signups")
  producer.send(b'{{"email": "eve@example.com", "age": 30}}')   # stored
  producer.send(b'{{"email": "eve@example.com"}}')              # refused; the cause appears below
"#
    )
}

/// Some clients drop a refusal's text, so those of others than the demo's own are printed.
async fn show_visitors_violations(telemetry: &Telemetry) -> anyhow::Result<()> {
    let mut shown_until = SystemTime::UNIX_EPOCH;
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let causes = telemetry.causes();
        for cause in causes.iter().rev().filter(|cause| cause.last_seen > shown_until) {
            if !cause.origin.client.starts_with("schemagate") {
                let parts = [cause.origin.topic.as_str(), &cause.path, &cause.message];
                let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
                say(&format!("  invalid   {}", crate::loadgen::rollout::printable(&parts.join(": "))))?;
            }
        }
        shown_until = causes.first().map_or(shown_until, |latest| latest.last_seen);
    }
}

fn say(text: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{text}")
}

/// A proxy in front of `broker`, which touches no disk.
pub(super) fn config(broker: &Broker, listen: SocketAddr, admin: SocketAddr) -> anyhow::Result<Config> {
    let mut flags = Flags::default();
    (flags.pulsar.pulsar, flags.pulsar.listen) = (Some(broker.url()), Some(listen));
    flags.admin.admin = Some(admin);
    let mut config = Config::load(&flags)?;
    config.admin.store = Store::new(Location::Memory);
    Ok(config)
}

pub(super) fn url_of(proxy: &Server) -> anyhow::Result<String> {
    Ok(format!("pulsar://{}", reachable(proxy.pulsar_address.context("the proxy has no Pulsar port")?)))
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(ANY_PORT.ip());
    }
    address
}

/// Returns on SIGINT or SIGTERM.
pub(super) async fn stopped() -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
