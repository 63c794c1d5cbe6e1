//! The command line.

mod bench;
mod check;
mod compat;
mod demo;
mod replay;
mod run;
mod scan;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// The exit code of a call that could not be carried out, as opposed to one whose answer is no.
const UNUSABLE: u8 = 2;

/// Checks every message against its schema before Pulsar or Kafka stores it
#[derive(Parser)]
#[command(name = "schemagate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the proxy
    Run(Box<run::Args>),
    /// Run the proxy in front of a built-in stand-in broker, with sample traffic
    Demo(demo::Args),
    /// Check payloads against a schema, offline
    Validate(validate::Args),
    /// Read a configuration and compile its contracts, as start-up would
    Check(Box<check::Args>),
    /// Tell whether a change of schema is compatible
    Compat(compat::Args),
    /// Report how much of what a topic holds would be refused
    Scan(Box<scan::Args>),
    /// Send quarantined messages that now pass back to their topic
    Replay(Box<replay::Args>),
    /// Send load, and report throughput, latency and wrong verdicts
    Bench(Box<bench::Args>),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::main(*args),
        Command::Demo(args) => demo::main(args),
        Command::Validate(args) => validate::main(args),
        Command::Check(args) => check::main(*args),
        Command::Compat(args) => compat::main(args),
        Command::Scan(args) => scan::main(*args),
        Command::Replay(args) => replay::main(*args),
        Command::Bench(args) => bench::main(*args),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "schemagate", &mut std::io::stdout());
            Ok(ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}
