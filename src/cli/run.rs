//! `schemagate run`.

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

use crate::config::{Config, Flags};
use crate::net;
use crate::server::Server;
use crate::telemetry::log;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub fn main(Args { flags }: Args) -> anyhow::Result<ExitCode> {
    let config = Config::load(&flags)?;
    log::start(config.log_format, config.log_level);
    // Each client takes two descriptors, and the usual soft limit is 1,024.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let runtime = net::runtime()?;
    let outcome = runtime.block_on(serve(config, &flags));
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn serve(config: Config, flags: &Flags) -> anyhow::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let server = Server::start(config).await?;
    loop {
        tokio::select! {
            _ = hangup.recv() => server.reload(Config::load(flags)).await,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }
    tokio::select! {
        () = server.drain() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopped");
    Ok(())
}
