//! `schemagate compat`: the registry's compatibility check, on files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::validate::SchemaArgs;
use crate::config::schema_file;
use crate::schema::compat::{self, Strategy};

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the change is compatible, 1 if it is not, and 2 if a schema or the \
                        call is unusable.")]
pub struct Args {
    /// The earlier versions, oldest first; only a transitive strategy looks past the last
    #[arg(required = true)]
    old: Vec<PathBuf>,
    /// The version to check
    new: PathBuf,
    #[command(flatten)]
    reading: SchemaArgs,
    /// Who must be able to read whose data
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    strategy: Strategy,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let read = |path: &Path| {
        schema_file::definition(path, args.reading.format_of(path)?, args.reading.message.as_deref())
    };
    let history = args.old.iter().map(|path| Ok((path, read(path)?))).collect::<anyhow::Result<Vec<_>>>()?;
    let new = read(&args.new)?;
    let refusals: Vec<_> = (args.strategy.versions(&history).iter())
        .filter_map(|(path, old)| {
            let refusal = compat::check(args.strategy, &[old], &new).err()?;
            Some(format!("incompatible with {}: {refusal}", path.display()))
        })
        .collect();
    let report = if refusals.is_empty() { "compatible".into() } else { refusals.join("\n") };
    // The exit code is the answer, whether or not anyone still reads.
    let _ = writeln!(std::io::stdout(), "{report}");
    Ok(ExitCode::from(u8::from(!refusals.is_empty())))
}
