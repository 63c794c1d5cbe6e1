//! `schemagate validate`: the proxy's validators and rules, on files.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Read, StdoutLock, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail};

use crate::config::schema_file;
use crate::policy::rules::{BoundRules, Rule};
use crate::schema::Format;
use crate::validate::{Strictness, Validator, Violation};

/// Well above any broker's largest message; input with no end stops here.
const MAX_PAYLOAD_MIB: u64 = 256;
const BUFFER_BYTES: usize = 256 * 1024;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if every payload is valid, 1 if some are invalid, and 2 if the schema \
                        or the call is unusable.")]
pub struct Args {
    /// The schema file
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    #[command(flatten)]
    reading: SchemaArgs,
    /// Also refuse undeclared fields and loose forms, and assert JSON Schema's `format`
    #[arg(long)]
    strict: bool,
    /// A CEL expression that must hold of each payload, known as `this`; may be repeated
    #[arg(long = "rule", value_name = "EXPRESSION")]
    rules: Vec<String>,
    /// Take each line that is not blank as a payload
    #[arg(long)]
    lines: bool,
    #[arg(long, value_enum, default_value_t = Output::Text)]
    output: Output,
    /// Files that hold the payloads; `-`, or none, is standard input
    #[arg(value_name = "PAYLOAD")]
    payloads: Vec<PathBuf>,
}

/// How to read a schema file.
#[derive(clap::Args)]
pub struct SchemaArgs {
    /// The kind of schema [default: what the file's extension or content shows]
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    pub format: Option<Format>,
    /// The Protobuf message that payloads are [default: the file's first]
    #[arg(long, value_name = "NAME")]
    pub message: Option<String>,
}

impl SchemaArgs {
    pub fn format_of(&self, path: &Path) -> anyhow::Result<Format> {
        let format = match self.format {
            Some(format) => format,
            None => schema_file::infer_format(path)?.with_context(|| {
                format!("cannot tell what kind of schema {} is: give --type", path.display())
            })?,
        };
        if self.message.is_some() && format != Format::Protobuf {
            bail!("--message applies only to --type protobuf");
        }
        Ok(format)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    /// A line for each invalid payload, then the totals
    Text,
    /// An object for each payload, one a line
    Json,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let mut run = Run::new(&args)?;
    if args.payloads.is_empty() && io::stdin().is_terminal() {
        bail!("no payloads: name their files, or pipe them in");
    }
    let standard_input = [PathBuf::from("-")];
    let paths = if args.payloads.is_empty() { &standard_input[..] } else { &args.payloads };
    let outcome = paths.iter().try_for_each(|path| run.check_file(path, args.lines));
    match outcome.and_then(|()| Ok(run.finish()?)) {
        Ok(()) => Ok(ExitCode::from(u8::from(run.invalid > 0))),
        // The reader has seen enough. The rest is unchecked, so this is never a success.
        Err(error) if is_closed_pipe(&error) => {
            Ok(ExitCode::from(if run.invalid > 0 { 1 } else { super::UNUSABLE }))
        }
        Err(error) => Err(error),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

struct Run {
    validator: Arc<Validator>,
    rules: Option<BoundRules>,
    output: Output,
    out: BufWriter<StdoutLock<'static>>,
    /// The name of the file being read, in the output's format.
    file: String,
    valid: u64,
    invalid: u64,
}

impl Run {
    fn new(args: &Args) -> anyhow::Result<Self> {
        let format = args.reading.format_of(&args.schema)?;
        let schema = schema_file::load(&args.schema, format, args.reading.message.as_deref())?;
        let strictness = if args.strict { Strictness::Strict } else { Strictness::Lenient };
        let rules = args.rules.iter().map(|rule| Rule::compile(rule)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            validator: schema.validator(strictness).with_context(|| args.schema.display().to_string())?,
            rules: (!rules.is_empty()).then(|| BoundRules::new(&rules, Some(schema.definition()))),
            output: args.output,
            out: BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock()),
            file: String::new(),
            valid: 0,
            invalid: 0,
        })
    }

    fn check_file(&mut self, path: &Path, by_line: bool) -> anyhow::Result<()> {
        let (name, input): (_, Box<dyn Read>) = if path == Path::new("-") {
            ("stdin".into(), Box::new(io::stdin()))
        } else {
            let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            (path.to_string_lossy(), Box::new(file))
        };
        self.file = match self.output {
            Output::Text => name.to_string(),
            Output::Json => serde_json::to_string(&name)?,
        };
        if by_line {
            return self.check_lines(BufReader::with_capacity(BUFFER_BYTES, input), &name);
        }
        let mut payload = Vec::new();
        read_capped(input, |input| input.read_to_end(&mut payload))
            .with_context(|| format!("cannot read {name}"))?;
        Ok(self.check(&payload, None)?)
    }

    /// Lines are checked where they lie in the buffer. Only one that crosses its end is copied.
    fn check_lines(&mut self, mut input: impl BufRead, name: &str) -> anyhow::Result<()> {
        let mut number = 0;
        let mut crossing = Vec::new();
        loop {
            // The next read may wait, and what is known by now should not.
            self.out.flush()?;
            crossing.clear();
            read_capped(&mut input, |input| input.read_until(b'\n', &mut crossing))
                .with_context(|| format!("cannot read line {} of {name}", number + 1))?;
            number += 1;
            self.check_line(&crossing, number)?;
            if !crossing.ends_with(b"\n") {
                return Ok(());
            }
            self.out.flush()?;
            let buffer = input.fill_buf().with_context(|| format!("cannot read {name}"))?;
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', buffer) {
                number += 1;
                self.check_line(&buffer[start..end], number)?;
                start = end + 1;
            }
            input.consume(start);
        }
    }

    fn check_line(&mut self, mut line: &[u8], number: u64) -> io::Result<()> {
        line = line.strip_suffix(b"\n").unwrap_or(line);
        line = line.strip_suffix(b"\r").unwrap_or(line);
        if number == 1 {
            // The mark belongs to the file, not to its first payload.
            line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        }
        if line.trim_ascii_start().is_empty() { Ok(()) } else { self.check(line, Some(number)) }
    }

    fn check(&mut self, payload: &[u8], line: Option<u64>) -> io::Result<()> {
        let verdict = self
            .validator
            .check(payload)
            .and_then(|()| self.rules.as_ref().map_or(Ok(()), |rules| rules.check(payload)));
        *(if verdict.is_ok() { &mut self.valid } else { &mut self.invalid }) += 1;
        match (self.output, verdict.err(), line) {
            (Output::Json, violation, _) => self.write_json(violation, line),
            (Output::Text, None, _) => Ok(()),
            (Output::Text, Some(violation), None) => writeln!(self.out, "{}: {violation}", self.file),
            (Output::Text, Some(violation), Some(line)) => {
                writeln!(self.out, "{}:{line}: {violation}", self.file)
            }
        }
    }

    fn write_json(&mut self, violation: Option<Violation>, line: Option<u64>) -> io::Result<()> {
        write!(self.out, r#"{{"file":{},"#, self.file)?;
        if let Some(line) = line {
            write!(self.out, r#""line":{line},"#)?;
        }
        let Some(violation) = violation else {
            return writeln!(self.out, r#""valid":true,"reason":null,"path":null,"message":null}}"#);
        };
        let reason = violation.reason.label();
        let path = serde_json::to_string(&violation.path)?;
        let message = serde_json::to_string(&violation.message)?;
        writeln!(self.out, r#""valid":false,"reason":"{reason}","path":{path},"message":{message}}}"#)
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.output == Output::Text {
            writeln!(self.out, "{} valid, {} invalid", self.valid, self.invalid)?;
        }
        self.out.flush()
    }
}

fn read_capped<R: Read>(
    input: R,
    read: impl FnOnce(&mut io::Take<R>) -> io::Result<usize>,
) -> io::Result<()> {
    let mut input = input.take((MAX_PAYLOAD_MIB << 20) + 1);
    read(&mut input)?;
    if input.limit() == 0 {
        return Err(io::Error::other(format!("a payload may be at most {MAX_PAYLOAD_MIB} MiB")));
    }
    Ok(())
}
