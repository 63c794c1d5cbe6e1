//! Start-up and reads with 10,000 stored schemas: `cargo bench --bench registry`.
//!
//! It runs the real binary on SQLite, with 100 of the schemas bound by rules, and reads over HTTP.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use schemagate::net::{ClientTlsFiles, http_client};
use schemagate::registry::store::{Location, NamedUpload, Store};
use schemagate::schema::{Format, Source};
use serde_json::{Value, json};

/// Half are named schemas, and half are subjects.
const SCHEMAS: usize = 10_000;
const BOUND: usize = 100;
const STARTS: usize = 5;
const READS: usize = 2_000;

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run(folder.path()))
}

async fn run(folder: &Path) -> anyhow::Result<()> {
    println!("{:<28}{:>10}{:>10}{:>10}", "milliseconds", "median", "p99", "max");
    report("durable write", fill(&Store::new(Location::Folder(folder.into()))).await?);

    let silent_broker = TcpListener::bind("127.0.0.1:0")?;
    let mut config = format!("[pulsar]\nbroker = 'pulsar://{}'\n", silent_broker.local_addr()?);
    config.extend((0..BOUND).map(|index| format!("[[topic]]\nmatch = 't{index}'\ncontract = 's{index}'\n")));
    std::fs::write(folder.join("schemagate.toml"), config)?;
    let starts = (0..STARTS).map(|_| Ok(Proxy::start(folder)?.start_up));
    report("start-up", starts.collect::<anyhow::Result<_>>()?);

    let (proxy, client) = (Proxy::start(folder)?, http_client(&ClientTlsFiles::default())?);
    let mut random = fastrand::Rng::with_seed(1);
    for (name, path, reads) in [
        ("/live, for scale", "/live", READS),
        ("named schema", "/schemas/avro/s{}", READS),
        ("schema by id", "/confluent/schemas/ids/{}", READS),
        ("subject's latest version", "/confluent/subjects/s{}/versions/latest", READS),
        ("page of 100 changes", "/changes?cursor={}", READS / 10),
        ("list of 5,000 names", "/schemas/avro", READS / 100),
    ] {
        let mut times = Vec::new();
        for _ in 0..reads {
            let path = path.replace("{}", &random.usize(1..SCHEMAS / 2).to_string());
            let began = Instant::now();
            client
                .get(format!("http://{}{path}", proxy.address))
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await?;
            times.push(began.elapsed());
        }
        report(name, times);
    }
    Ok(())
}

async fn fill(store: &Store) -> anyhow::Result<Vec<Duration>> {
    let mut times = Vec::new();
    for index in 0..SCHEMAS {
        let fields =
            (0..20).map(|field| json!({ "name": format!("field{field}"), "type": ["null", "string"] }));
        let schema =
            json!({ "type": "record", "name": format!("R{index}"), "fields": fields.collect::<Value>() });
        let (name, schema, began) = (format!("s{}", index / 2), schema.to_string(), Instant::now());
        if index % 2 == 0 {
            let source = Source::new(Format::Avro, &name, schema);
            let upload = NamedUpload { source, label: String::new(), strategy: None, may_update: false };
            store.upload_named(&name, upload, "bench").await?;
        } else {
            store.register(&name, serde_json::from_value(json!({ "schema": schema }))?, "bench").await?;
        }
        times.push(began.elapsed());
    }
    Ok(times)
}

struct Proxy {
    child: Child,
    address: String,
    /// Until every port is open, with the bound contracts compiled.
    start_up: Duration,
}

impl Proxy {
    fn start(folder: &Path) -> anyhow::Result<Self> {
        let began = Instant::now();
        let mut child = Command::new(env!("CARGO_BIN_EXE_schemagate"))
            .args("run --config schemagate.toml --data-dir . --log-format json".split(' '))
            .args("--listen 127.0.0.1:0 --admin 127.0.0.1:0".split(' '))
            .current_dir(folder)
            .stderr(Stdio::piped())
            .spawn()?;
        let log = BufReader::new(child.stderr.as_mut().context("no log")?).lines().map_while(Result::ok);
        let mut events = log.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        let listening = events.find(|event| event["port"] == "admin").context("the proxy did not start")?;
        let address = listening["address"].as_str().context("no address")?.into();
        Ok(Self { child, address, start_up: began.elapsed() })
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let [median, p99, max] =
        [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100].as_secs_f64() * 1e3);
    println!("{name:<28}{median:>10.2}{p99:>10.2}{max:>10.2}");
}
