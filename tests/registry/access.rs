//! Tokens, origins, hosts and the port's limits.

use reqwest::RequestBuilder;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Api, BOOK, Proxy, Site, send};

const TOKENS: &str = "token_file = 'admin'\nconfluent_token_file = 'kafka'\n";
const APIS: [&str; 6] = [
    "/schemas/avro",
    "/contexts/shop/schemas",
    "/changes",
    "/contracts",
    "/openapi.json",
    "/confluent/subjects",
];
const PUBLIC: [&str; 3] = ["/metrics", "/live", "/ready"];

fn site() -> Site {
    let site = Site::new();
    site.file("admin", "admin-secret\r\n");
    site.file("kafka", "kafka-secret");
    site
}

async fn statuses<const N: usize>(
    api: &Api,
    paths: [&str; N],
    dress: impl Fn(RequestBuilder) -> RequestBuilder,
) -> [u16; N] {
    let mut statuses = [0; N];
    for (status, path) in statuses.iter_mut().zip(paths) {
        *status = send(dress(api.request("GET", path))).await.status;
    }
    statuses
}

#[tokio::test]
async fn each_token_opens_its_own_apis() {
    let site = site();
    let proxy = site.start(TOKENS).await;
    assert_eq!(statuses(&proxy, PUBLIC, |plain| plain).await, [200; 3]);
    assert_eq!(statuses(&proxy, APIS, |plain| plain).await, [401; 6]);
    assert_eq!(
        statuses(&proxy, ["/api/overview", "/admin/v2/schemas/a/b/c/schema"], |plain| plain).await,
        [401; 2]
    );
    assert_eq!(statuses(&proxy, APIS, |call| call.bearer_auth("admin-secre")).await, [401; 6]);
    assert_eq!(statuses(&proxy, APIS, |call| call.bearer_auth("admin-secret")).await, [200; 6]);
    assert_eq!(
        statuses(&proxy, APIS, |call| call.header("schemagate-token", "admin-secret")).await,
        [200; 6]
    );
    let confluent_only = [403, 403, 403, 403, 403, 200];
    assert_eq!(statuses(&proxy, APIS, |call| call.bearer_auth("kafka-secret")).await, confluent_only);
    assert_eq!(
        statuses(&proxy, APIS, |call| call.basic_auth("any", Some("kafka-secret"))).await,
        confluent_only
    );

    let upload = proxy.request("PUT", "/schemas/protobuf/book").json(&json!({ "content": BOOK }));
    send(upload.bearer_auth("admin-secret")).await.is(200);
    for id in [0, 1] {
        send(proxy.request("GET", &format!("/confluent/schemas/ids/{id}")).bearer_auth("kafka-secret"))
            .await
            .is(404);
    }
    send(proxy.request("GET", "/changes").bearer_auth("admin-secret")).await.says(200, "admin@127.0.0.1");

    site.file("admin", "rotated");
    proxy.server.reload(site.config(TOKENS)).await;
    assert_eq!(statuses(&proxy, APIS, |call| call.bearer_auth("admin-secret")).await, [401; 6]);
    assert_eq!(statuses(&proxy, APIS, |call| call.bearer_auth("rotated")).await, [200; 6]);
    assert!(site.config("token_file = 'admin'\nconfluent_token_file = 'admin'").is_err());
}

#[tokio::test]
async fn beyond_loopback_only_a_token_opens_an_api() {
    let site = site();
    for (text, confluent) in [("", 403), ("confluent_token_file = 'kafka'", 200)] {
        let mut config = site.config(text).unwrap();
        config.admin.listen = "0.0.0.0:0".parse().unwrap();
        let proxy = Proxy::start(config).await;
        assert_eq!(statuses(&proxy, PUBLIC, |call| call.header("host", "pod.example")).await, [200; 3]);
        let shown = statuses(&proxy, APIS, |call| call.bearer_auth("kafka-secret")).await;
        assert_eq!(shown, [403, 403, 403, 403, 403, confluent]);
        assert_eq!(statuses(&proxy, ["/", "/api/overview"], |plain| plain).await, [403; 2]);
        proxy.get("/changes").await.says(403, "--admin-token-file");
    }
}

#[tokio::test]
async fn a_page_from_another_origin_can_neither_read_nor_change() {
    let site = site();
    let proxy = site.start("hosts = ['Gate.Example']").await;
    for (name, value, status) in [
        ("origin", proxy.url.as_str(), 200),
        ("origin", "http://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "same-origin", 200),
        ("sec-fetch-site", "same-site", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("host", "localhost:9650", 200),
        ("host", "[::1]:9650", 200),
        ("host", "gate.example:9650", 200),
        ("host", "localhost.other.example", 403),
    ] {
        assert_eq!(
            statuses(&proxy, APIS, |call| call.header(name, value)).await,
            [status; 6],
            "{name}: {value}"
        );
    }
    assert_eq!(statuses(&proxy, PUBLIC, |call| call.header("host", "other.example")).await, [403, 200, 200]);

    let form_post = proxy.request("POST", "/schemas/protobuf").header("origin", "http://other.example");
    send(form_post.body(json!({ "name": "book", "content": BOOK }).to_string())).await.is(403);
    proxy.get("/schemas/protobuf/book").await.is(404);
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_unread() {
    let site = site();
    let proxy = site.start("").await;
    let mut socket = TcpStream::connect(proxy.server.admin_address).await.unwrap();
    let head = "POST /schemas/avro HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 16777217\r\n\r\n";
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("the limit is 16777216"), "{answer}");
}

#[tokio::test]
async fn idle_clients_cannot_fail_the_probes() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let site = site();
    let proxy = site.start("").await;
    let mut idle = Vec::new();
    for _ in 0..520 {
        idle.push(TcpStream::connect(proxy.server.admin_address).await.unwrap());
    }
    proxy.get("/live").await.is(200);
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let site = site();
    let proxy = site.start("").await;
    tokio::time::pause();
    for sent in ["", "GET /live HT", "POST /schemas/avro HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"] {
        let mut socket = TcpStream::connect(proxy.server.admin_address).await.unwrap();
        socket.write_all(sent.as_bytes()).await.unwrap();
        let mut answer = String::new();
        let _closed_or_reset = socket.read_to_string(&mut answer).await;
        assert!(answer.is_empty() || answer.starts_with("HTTP/1.1 408"), "{answer}");
    }
}

#[tokio::test]
async fn a_drain_fails_readiness_alone() {
    let site = site();
    let proxy = site.start("").await;
    proxy.server.drain().await;
    assert_eq!(statuses(&proxy, PUBLIC, |plain| plain).await, [200, 200, 503]);
    proxy.get("/changes").await.is(200);
}

#[tokio::test]
async fn the_port_speaks_tls() {
    let site = site();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = site.file("cert.pem", issued.cert.pem());
    site.file("key.pem", issued.signing_key.serialize_pem());
    let proxy = site.start("[admin.tls]\ncert_file = 'cert.pem'\nkey_file = 'key.pem'").await;
    Api::trusting(proxy.server.admin_address, certificate).get("/changes").await.is(200);
}
