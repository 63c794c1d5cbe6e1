//! What the store keeps through crashes, races and upgrades, and what it leaves on the disk.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use schemagate::server::Server;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, SqliteConnection};

use crate::support::{Api, BOOK, Site, TITLE_ONLY, binding, record, try_send, until};

/// The real binary, with no configuration file, and with `site` as its home and working directory.
struct Process {
    child: Child,
    api: Api,
}

impl Process {
    fn start(site: &Site) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_schemagate"))
            .args([
                "run",
                "--pulsar",
                &site.broker_url(),
                "--listen",
                "127.0.0.1:0",
                "--admin",
                "127.0.0.1:0",
            ])
            .args(["--log-format", "json"])
            .env_clear()
            .env("HOME", site.path())
            .current_dir(site.path())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut events = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line).expect(&line));
        let listening = events.find(|event| event["port"] == "admin").unwrap();
        std::thread::spawn(move || lines.count());
        Self { child, api: Api::new(listening["address"].as_str().unwrap().parse().unwrap()) }
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn distinct_schema() -> String {
    record(
        json!([{ "name": format!("f{}", uuid::Uuid::from_u128(fastrand::u128(..)).simple()), "type": "int" }]),
    )
}

async fn execute(folder: &Path, sql: String) {
    std::fs::create_dir_all(folder).unwrap();
    let url = format!("sqlite://{}/registry.sqlite?mode=rwc", folder.display());
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    connection.execute(AssertSqlSafe(sql)).await.unwrap();
    connection.close().await.unwrap();
}

#[tokio::test]
async fn kill_9_loses_nothing_that_was_acknowledged() {
    let site = Site::new();
    let acknowledged = Arc::new(Mutex::new(BTreeMap::new()));
    for round in 1..=3 {
        let mut process = Process::start(&site);
        let path = process.api.entry("order", "avro").await;
        let write = |_| {
            let (api, path, acknowledged) = (process.api.clone(), path.clone(), acknowledged.clone());
            tokio::spawn(async move {
                loop {
                    let schema = distinct_schema();
                    let Ok(reply) = try_send(api.request("POST", &path).body(schema.clone())).await else {
                        break;
                    };
                    let version = reply.is(200)["values"][0]["version"].as_i64().unwrap();
                    assert_eq!(acknowledged.lock().unwrap().insert(version, schema), None);
                }
            })
        };
        let writers: Vec<_> = (0..4).map(write).collect();
        until("some uploads", || acknowledged.lock().unwrap().len() >= 15 * round).await;
        process.kill();
        join_all(writers).await.into_iter().for_each(Result::unwrap);
    }

    let process = Process::start(&site);
    let acknowledged = acknowledged.lock().unwrap().clone();
    for (version, schema) in acknowledged {
        let stored =
            process.api.get(&format!("/contexts/shop/schemas/order/versions/{version}")).await.is(200);
        assert_eq!(stored["values"][0]["specification"], hex::encode(schema));
    }
}

#[tokio::test]
async fn concurrent_uploads_through_two_proxies_get_distinct_versions() {
    let site = Site::new();
    let proxies = [site.start("").await, site.start("").await];
    let paths = join_all(proxies.iter().map(|proxy| proxy.entry("order", "avro"))).await;
    let replies =
        join_all((0..24).map(|index| proxies[index % 2].post_bytes(&paths[0], distinct_schema()))).await;
    let version = |body: Value| body["values"][0]["version"].as_i64().unwrap();
    let mut versions: Vec<_> = replies.into_iter().map(|reply| version(reply.is(200))).collect();
    versions.sort_unstable();
    assert_eq!(versions, Vec::from_iter(1..=24));

    let book = json!({ "name": "book", "content": BOOK });
    let creations =
        join_all((0..6).map(|index| proxies[index % 2].post("/schemas/protobuf", book.clone()))).await;
    assert_eq!(creations.iter().filter(|reply| reply.status == 201).count(), 1);
}

#[tokio::test]
async fn nothing_is_created_before_the_first_write() {
    let site = Site::new();
    let process = Process::start(&site);
    for path in ["/schemas/avro", "/changes", "/contracts", "/confluent/subjects"] {
        process.api.get(path).await.is(200);
    }
    assert_eq!(site.path().read_dir().unwrap().count(), 0);
    process.api.put("/schemas/protobuf/book", json!({ "content": BOOK })).await.is(200);
    assert!(site.path().join(".local/share/schemagate/registry.sqlite").exists());
}

#[tokio::test]
async fn a_folder_that_cannot_be_made_fails_only_writes() {
    let site = Site::new();
    site.file("data", "a file in the folder's place");
    let proxy = site.start("").await;
    proxy.get("/schemas/avro").await.is(200);
    proxy.put("/schemas/protobuf/book", json!({ "content": BOOK })).await.says(503, "--data-dir");
}

#[tokio::test]
async fn a_store_of_the_first_format_opens() {
    let site = Site::new();
    execute(&site.path().join("data"), include_str!("format-1.sql").into()).await;
    let proxy = site.start(&["book@v1", "shop/book"].map(binding).concat()).await;
    assert!(proxy.passes("book@v1", b"\x0a\x01x\x10\x01") && !proxy.passes("book@v1", TITLE_ONLY));
    assert!(proxy.passes("shop/book", TITLE_ONLY));
    assert_eq!(proxy.get("/schemas/protobuf/book").await.is(200)["compatibility"], "BACKWARD");
    let registered =
        proxy.post("/confluent/subjects/orders-value/versions", json!({ "schema": "\"long\"" })).await;
    assert_eq!(registered.is(200)["id"], 1);
    assert_eq!(
        proxy.post_bytes("/contexts/shop/schemas/book", BOOK).await.is(200)["values"][0]["version"],
        2
    );
    assert_eq!(proxy.get("/changes").await.is(200)["cursor"], 6);
}

#[tokio::test]
async fn a_store_of_a_newer_format_is_refused() {
    let site = Site::new();
    let newer = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
        VALUES (999, '', 1, x'00', 0);";
    execute(&site.path().join("data"), format!("{}{newer}", include_str!("format-1.sql"))).await;
    let error = Server::start(site.config("").unwrap()).await.err().unwrap();
    assert!(format!("{error:#}").contains("the store has format 999"), "{error:#}");
}

#[tokio::test]
async fn a_store_that_cannot_be_read_stops_only_what_binds_it() {
    let site = Site::new();
    site.file("data/registry.sqlite", "not a database, though it is long enough to be taken for one");
    let error = Server::start(site.config(&binding("book")).unwrap()).await.err().unwrap();
    assert!(format!("{error:#}").contains("registry.sqlite"), "{error:#}");

    let proxy = site.start("").await;
    proxy.server.reload(site.config(&binding("book"))).await;
    proxy.get("/metrics").await.says(200, "schemagate_reload_errors_total 1");
}
