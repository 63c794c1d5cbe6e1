//! `schemagate check`.

use std::process::ExitCode;

use crate::config::{Config, Flags};

#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.required(true)))]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub fn main(Args { flags }: Args) -> anyhow::Result<ExitCode> {
    let config = Config::load(&flags)?;
    for name in config.policy.contracts().filter(|name| !config.contracts.contains_key(*name)) {
        println!(
            "note: no [contract] table defines {name:?}, so the registry must hold it; that is not checked here"
        );
    }
    if config.pulsar.is_none() && config.kafka.is_none() {
        println!("note: no broker is named, so `run` will need --pulsar or --kafka");
    }
    config.notes().for_each(|note| println!("note: {note}"));
    let counted = |count, thing| format!("{count} {thing}{}", if count == 1 { "" } else { "s" });
    let rules = counted(config.policy.topic_rules.len(), "topic rule");
    println!("ok: {rules}, {} from files", counted(config.contracts.len(), "contract"));
    Ok(ExitCode::SUCCESS)
}
