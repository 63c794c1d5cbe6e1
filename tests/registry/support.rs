//! A proxy in this process, and a client for its admin port.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use schemagate::config::{Config, Flags};
use schemagate::net::{ClientTlsFiles, http_client};
use schemagate::policy::{Gate, Topic, TopicSchema, Verdict};
use schemagate::server::Server;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::openapi;

pub const BOOK: &str = "message Book {required string title = 1; required int32 price = 2;}";
pub const LOOSE_BOOK: &str = "message Book {required string title = 1; optional int32 price = 2;}";
/// A `Book` with a title and no price.
pub const TITLE_ONLY: &[u8] = b"\x0a\x01x";

/// An Avro record with these fields.
pub fn record(fields: Value) -> String {
    json!({ "type": "record", "name": "Order", "fields": fields }).to_string()
}

pub fn record_of(kind: &str) -> String {
    record(json!([{ "name": "amount", "type": kind }]))
}

pub fn binding(contract: &str) -> String {
    format!("[[topic]]\nmatch = \"{}\"\ncontract = \"{contract}\"\n", topic_of(contract))
}

fn topic_of(contract: &str) -> String {
    contract.replace(['/', '@'], "-")
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait)
        .await
        .unwrap_or_else(|_| panic!("waited for {what}"));
}

/// A folder with a configuration file, whose broker is a port that hangs up.
pub struct Site {
    folder: TempDir,
    broker: SocketAddr,
}

impl Site {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let broker = listener.local_addr().unwrap();
        std::thread::spawn(move || listener.incoming().for_each(drop));
        Self { folder: TempDir::new().unwrap(), broker }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn broker_url(&self) -> String {
        format!("pulsar://{}", self.broker)
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// `text` starts inside `[admin]`.
    pub fn config(&self, text: &str) -> anyhow::Result<Config> {
        let text = format!("[store]\ndata_dir = 'data'\n[admin]\nlisten = '127.0.0.1:0'\n{text}");
        let mut flags = Flags { config: Some(self.file("schemagate.toml", text)), ..Flags::default() };
        flags.pulsar.pulsar = Some(self.broker_url());
        flags.pulsar.listen = "127.0.0.1:0".parse().ok();
        Config::load(&flags)
    }

    pub async fn start(&self, text: &str) -> Proxy {
        Proxy::start(self.config(text).unwrap()).await
    }
}

pub struct Proxy {
    pub server: Server,
    api: Api,
}

impl Proxy {
    pub async fn start(config: Config) -> Self {
        let server = Server::start(config).await.unwrap();
        Self { api: Api::new(server.admin_address), server }
    }

    /// Whether the topic that [`binding`] binds to this contract lets the payload through.
    pub fn passes(&self, contract: &str, payload: &[u8]) -> bool {
        let policy = self.server.services.rulebook.for_topic(&Topic::pulsar(&topic_of(contract)));
        matches!(Gate::new(&policy, &TopicSchema::None).judge(Some(payload)), Verdict::Valid)
    }
}

impl Deref for Proxy {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub client: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// Text that is not JSON is a string, and no body is null.
    pub body: Value,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn says(self, status: u16, words: &str) {
        let body = self.is(status).to_string();
        assert!(body.contains(words), "{body}");
    }
}

impl Api {
    pub fn new(address: SocketAddr) -> Self {
        static CLIENT_TLS: std::sync::OnceLock<rustls::ClientConfig> = std::sync::OnceLock::new();
        let tls = CLIENT_TLS.get_or_init(|| ClientTlsFiles::default().read().unwrap());
        let client = reqwest::Client::builder().tls_backend_preconfigured(tls.clone()).no_proxy();
        Self { url: format!("http://127.0.0.1:{}", address.port()), client: client.build().unwrap() }
    }

    pub fn trusting(address: SocketAddr, authority: PathBuf) -> Self {
        let client = http_client(&ClientTlsFiles { ca_file: Some(authority), ..ClientTlsFiles::default() });
        Self { url: format!("https://{address}"), client: client.unwrap() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Reply {
        send(self.request("GET", path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        send(self.request("DELETE", path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        send(self.request("POST", path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        send(self.request("PUT", path).json(&body)).await
    }

    pub async fn post_bytes(&self, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        send(self.request("POST", path).body(body.into())).await
    }

    /// Creates the entry `shop/{id}`.
    pub async fn entry(&self, id: &str, kind: &str) -> String {
        send(self.request("PUT", &format!("/contexts/shop/schemas?id={id}&name=Name&type={kind}")))
            .await
            .is(200);
        format!("/contexts/shop/schemas/{id}")
    }
}

pub async fn send(request: RequestBuilder) -> Reply {
    try_send(request).await.unwrap()
}

pub async fn try_send(request: RequestBuilder) -> reqwest::Result<Reply> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, path) = (request.method().as_str().to_lowercase(), request.url().path().to_owned());
    let response = client.execute(request).await?;
    let kind = response.headers().get("content-type").map(|kind| kind.to_str().unwrap().to_owned());
    let kind = kind.unwrap_or_default().split(';').next().unwrap().to_owned();
    let (status, text) = (response.status().as_u16(), response.text().await?);
    let body = match kind.as_str() {
        _ if text.is_empty() => Value::Null,
        "application/json" => serde_json::from_str(&text).unwrap(),
        _ => text.into(),
    };
    let reply = Reply { status, body };
    openapi::check(&method, &path, &kind, &reply);
    Ok(reply)
}
