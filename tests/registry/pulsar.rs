//! Pulsar's schemas API on the store, and as a gateway: here to another proxy's store, behind a redirect.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::Redirect;
use schemagate::policy::Topic;
use schemagate::pulsar::Cluster;
use schemagate::registry::store::{Location, Store};
use schemagate::schema::pulsar::PulsarSchema;
use serde_json::{Value, json};

use crate::support::{Proxy, Site, record_of, send};

const TOPIC: &str = "/admin/v2/schemas/shop/prod/orders";
const NAMESPACE_STRATEGY: &str = "/admin/v2/namespaces/shop/prod/schemaCompatibilityStrategy";
const TOPIC_STRATEGY: &str = "/admin/v2/persistent/shop/prod/orders/schemaCompatibilityStrategy";

fn avro(kind: &str) -> Value {
    json!({ "type": "AVRO", "schema": record_of(kind), "properties": {} })
}

async fn own(site: &Site, text: &str) -> Proxy {
    let mut config = site.config(text).unwrap();
    (config.admin.store, config.admin.own_topic_schemas) = (Store::new(Location::Memory), true);
    Proxy::start(config).await
}

/// Redirects every call to `target`. Gives its URL, and the credentials that it has been shown.
async fn redirector(target: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, shown) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let seen = shown.clone();
    let redirect = async move |request: Request| {
        let credentials =
            request.headers().iter().filter(|(_, value)| value.to_str().unwrap().contains("secret"));
        seen.lock().unwrap().extend(credentials.map(|(_, value)| value.to_str().unwrap().to_owned()));
        Redirect::temporary(&format!("{target}{}", request.uri()))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(redirect)).into_future());
    (url, shown)
}

async fn exercise(proxy: &Proxy) {
    let at = |rest| format!("{TOPIC}/{rest}");
    assert_eq!(proxy.get(&at("schema")).await.is(404), json!({ "reason": "Schema not found" }));
    assert_eq!(proxy.get(&at("metadata")).await.is(200), Value::Null);
    for _ in 0..2 {
        assert_eq!(
            proxy.post(&at("schema"), avro("int")).await.is(200),
            json!({ "version": { "version": 0 } })
        );
    }
    proxy.post(&at("schema"), avro("long")).await.says(409, "amount");
    proxy.post(&at("compatibility"), avro("long")).await.says(409, "amount");
    proxy.post(&at("schema"), avro("lung")).await.says(422, "lung");

    assert_eq!(proxy.get(NAMESPACE_STRATEGY).await.is(200), "UNDEFINED");
    proxy.put(NAMESPACE_STRATEGY, json!("SIDEWAYS")).await.is(400);
    proxy.post(NAMESPACE_STRATEGY, json!("BACKWARD")).await.is(204);
    proxy.put(TOPIC_STRATEGY, json!("FORWARD")).await.is(204);
    proxy.post(&at("schema"), avro("long")).await.is(409);
    proxy.delete(TOPIC_STRATEGY).await.is(204);
    assert_eq!(proxy.get(TOPIC_STRATEGY).await.is(200), Value::Null);
    proxy.post(&at("compatibility"), avro("long")).await.says(202, "BACKWARD");
    proxy.post(&format!("{TOPIC}-partition-3/schema"), avro("long")).await.is(200);

    assert_eq!(proxy.get(&at("schema/0")).await.is(200)["data"], record_of("int"));
    assert_eq!(proxy.get(&at("schema/latest")).await.is(200)["version"], 1);
    assert_eq!(proxy.get(&at("metadata")).await.is(200)["info"]["version"], 1);
    assert_eq!(proxy.post(&at("version"), avro("int")).await.is(200), json!({ "version": 0 }));
    assert_eq!(proxy.delete(&at("schema")).await.is(200), json!({ "version": 2 }));
    assert_eq!(proxy.get(&at("schemas")).await.is(200), json!({ "getSchemaResponses": [] }));
    assert_eq!(proxy.post(&at("schema"), avro("string")).await.is(200)["version"]["version"], 3);
    assert_eq!(proxy.delete(&at("schema?force=true")).await.is(200), json!({ "version": -1 }));
    assert_eq!(proxy.post(&at("schema"), avro("int")).await.is(200)["version"]["version"], 0);

    proxy.post("/admin/v2/schemas/shop/prod/a+b%2Bc%3F/schema", avro("int")).await.is(200);
    proxy.get("/admin/v2/schemas/shop/prod/a%20b%2Bc%3F/schema").await.is(200);
    let changes = proxy.get("/changes").await.is(200);
    let uploads = changes["changes"].as_array().unwrap().iter().filter(|change| change["action"] == "upload");
    assert_eq!(uploads.map(|change| change["version"].clone()).collect::<Value>(), json!([0, 1, 3, 0, 0]));
    assert!(changes.to_string().contains("shop/prod/a b+c?"));
}

#[tokio::test]
async fn the_store_answers_as_a_broker() {
    let site = Site::new();
    exercise(&own(&site, "").await).await;
    assert!(!site.path().join("data").exists());
}

#[tokio::test]
async fn the_gateway_answers_as_its_broker() {
    let site = Site::new();
    let (url, _) = redirector(own(&site, "").await.url.clone()).await;
    exercise(&site.start(&format!("[pulsar]\nadmin_url = '{url}'")).await).await;
}

#[tokio::test]
async fn with_no_admin_url_it_names_the_flag() {
    let site = Site::new();
    site.start("").await.post(&format!("{TOPIC}/schema"), avro("int")).await.says(501, "--pulsar-admin");
}

#[tokio::test]
async fn the_broker_gets_only_the_callers_credentials() {
    let site = Site::new();
    for name in ["port", "proxy"] {
        site.file(name, format!("{name}-secret"));
    }
    let (url, shown) = redirector(own(&site, "").await.url.clone()).await;
    let gateway = site
        .start(&format!("token_file = 'port'\n[pulsar]\nadmin_url = '{url}'\ntoken_file = 'proxy'"))
        .await;
    let upload = |kind| gateway.request("POST", &format!("{TOPIC}/schema")).json(&avro(kind));

    send(upload("int").bearer_auth("port-secret")).await.is(200);
    send(upload("long").bearer_auth("port-secret")).await.is(409);
    // This broker lets strangers in, so its word on a caller is worth nothing.
    send(upload("int").bearer_auth("caller-secret")).await.is(401);
    assert_eq!(*shown.lock().unwrap(), [""; 0]);

    send(upload("int").bearer_auth("caller-secret").header("schemagate-token", "port-secret")).await.is(200);
    let mut shown = shown.lock().unwrap().clone();
    shown.dedup();
    assert_eq!(shown, ["Bearer caller-secret"]);
}

#[tokio::test]
async fn a_schema_that_a_client_brings_meets_the_strategy() {
    let site = Site::new();
    let broker = own(&site, "").await;
    broker.post(&format!("{TOPIC}/schema"), avro("int")).await.is(200);
    let config = || site.config(&format!("[pulsar]\nadmin_url = '{}'", broker.url)).unwrap();
    let gateway = Proxy::start(config()).await;
    let cluster = Cluster::new(config().pulsar.unwrap(), gateway.server.services.clone());
    let compatibility = gateway.server.admin.compatibility(&cluster).unwrap();
    let topic = Topic::pulsar("shop/prod/orders");
    let check = async |kind| {
        compatibility
            .check(&topic, &PulsarSchema::from_document(avro(kind).to_string().as_bytes()).unwrap())
            .await
    };

    assert_eq!(check("int").await, Ok(()));
    assert_eq!(check("long").await.unwrap_err().path, "amount");
    broker.put(TOPIC_STRATEGY, json!("BACKWARD")).await.is(204);
    assert_eq!(check("long").await, Ok(()));
}
