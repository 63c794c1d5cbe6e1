//! The flags that say what `schemagate bench` sends.

use std::path::{Path, PathBuf};

use anyhow::Context;
use bytes::Bytes;
use clap::ValueEnum;

use crate::cli::validate::SchemaArgs;
use crate::config::schema_file;
use crate::loadgen::samples::{Encoding, Size};
use crate::loadgen::workload::{Schema, Workload};
use crate::schema::Source;

#[derive(clap::Args)]
#[group(id = "messages")]
#[command(next_help_heading = "Messages")]
pub struct Args {
    /// Make messages up from this built-in schema
    #[arg(long, value_name = "SIZE", default_value = "medium", conflicts_with_all = ["schema", "payloads"])]
    sample: Size,
    /// The sample's encoding
    #[arg(long, default_value = "avro", conflicts_with_all = ["schema", "payloads"])]
    encoding: Encoding,
    /// Make messages up from this schema instead
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    reading: SchemaArgs,
    /// The length of a message's outermost arrays, which sets its size
    #[arg(long, value_name = "N", conflicts_with = "payloads")]
    items: Option<usize>,
    /// Send these files, which must be valid, instead of made-up messages
    #[arg(long, value_name = "FILE", num_args = 1..)]
    payloads: Vec<PathBuf>,
    /// Take each line of those files that is not empty as a payload
    #[arg(long, requires = "payloads")]
    lines: bool,
    /// The share of messages to damage, such as 0.02 or 2%
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = share)]
    pub invalid: f64,
    /// Declare no schema to Pulsar, so that the topic's own or a contract applies
    #[arg(long)]
    pub schemaless: bool,
    /// Write the schema and the messages to this folder, and send nothing
    #[arg(long, value_name = "DIR")]
    pub export: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole);
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or("a share is from 0 to 1, or from 0% to 100%")
}

impl Args {
    /// `needed` is the most messages that will be sent.
    pub fn workload(&self, needed: u64) -> anyhow::Result<Workload> {
        anyhow::ensure!(
            self.schema.is_some() || (self.reading.format.is_none() && self.reading.message.is_none()),
            "--type and --message describe the file that --schema names; a sample takes --encoding"
        );
        let schema = self.schema.as_deref().map(|path| self.read_schema(path)).transpose()?;
        let workload = match schema {
            schema if !self.payloads.is_empty() => Workload::given(schema, self.read_payloads()?),
            Some(schema) => Workload::generate(schema, self.items, needed),
            None => Workload::generate(
                Schema::new(self.sample.source(self.encoding))?,
                self.items.or(self.sample.items()),
                needed,
            ),
        }?;
        if self.invalid > 0.0 { workload.with_invalid() } else { Ok(workload) }
    }

    /// A word for the schema, so that runs with different ones do not meet on one topic.
    pub fn name(&self) -> String {
        let Some(file) = self.schema.as_ref().or(self.payloads.first()) else {
            let names = [self.sample.to_possible_value(), self.encoding.to_possible_value()];
            return names.iter().flatten().map(|value| value.get_name()).collect::<Vec<_>>().join("-");
        };
        file.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    }

    fn read_schema(&self, path: &Path) -> anyhow::Result<Schema> {
        let format = self.reading.format_of(path)?;
        let compiled = schema_file::load(path, format, self.reading.message.as_deref())?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Schema { source: Source::new(format, name, read(path)?), compiled })
    }

    fn read_payloads(&self) -> anyhow::Result<Vec<(String, Bytes)>> {
        let mut payloads = Vec::new();
        for path in &self.payloads {
            let content = Bytes::from(read(path)?);
            if !self.lines {
                payloads.push((path.display().to_string(), content));
                continue;
            }
            let text = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content);
            let lines =
                text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
            let numbered = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
            payloads.extend(
                numbered
                    .map(|(number, line)| (format!("{}:{number}", path.display()), content.slice_ref(line))),
            );
        }
        Ok(payloads)
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
