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
            "note: no [contract] table defines {name:?}, so its topics pass nothing until the registry holds it"
        );
    }
    if config.pulsar.is_none() && config.kafka.is_none() {
        println!("note: no broker is named, so `run` will need --pulsar or --kafka");
    }
    println!(
        "ok: {} topic rules, {} contracts from files",
        config.policy.topic_rules.len(),
        config.contracts.len()
    );
    Ok(ExitCode::SUCCESS)
}
