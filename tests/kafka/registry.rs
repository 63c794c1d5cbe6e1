//! A registry's answers, and its silences.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, Uri};
use bytes::Bytes;
use schemagate::kafka::{Message, RegistrySettings, Schemas};
use schemagate::net::{Limits, Services};
use schemagate::policy::{Topic, Verdict};
use schemagate::registry::Unavailable;
use serde_json::{Value, json};

use crate::rig::framed;

/// Answers a path with its status and body, and any other as Confluent's registry would.
#[derive(Clone, Default)]
struct Registry(Arc<Mutex<HashMap<String, (u16, Value)>>>);

impl Registry {
    /// With the JSON Schema of an integer as id 1, under `t-value`.
    fn start() -> (Self, Arc<Schemas>) {
        let registry = Self::default();
        registry.set("/subjects/t-value/versions", 200, json!([1]));
        registry.schema(1, json!({"schemaType": "JSON", "schema": r#"{"type": "integer"}"#}), "t-value");
        let routes = registry.clone();
        let router = Router::new().fallback(move |uri: Uri| async move {
            let found = routes.0.lock().unwrap().get(uri.path()).cloned();
            let (status, body) = found.unwrap_or((404, json!({"error_code": 40403})));
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        });
        let limits = Limits { registry_timeout: Duration::from_secs(1), ..Limits::default() };
        let services = Services::new(limits, Duration::from_secs(3600));
        (registry, Schemas::new(RegistrySettings::default(), services, Some(router)).unwrap())
    }

    fn set(&self, path: &str, status: u16, body: Value) {
        self.0.lock().unwrap().insert(path.into(), (status, body));
    }

    fn schema(&self, id: u32, document: Value, subject: &str) {
        self.set(&format!("/schemas/ids/{id}"), 200, document);
        self.set(&format!("/schemas/ids/{id}/versions"), 200, json!([{"subject": subject, "version": 1}]));
    }
}

async fn passes(schemas: &Arc<Schemas>, value: Option<Bytes>) -> Result<bool, Unavailable> {
    let message = Message { value, ..Message::default() };
    Ok(schemas.inspector(&Topic::kafka("t")).judge(&message).await? == Verdict::Valid)
}

#[tokio::test(start_paused = true)]
async fn only_a_registrys_own_404_says_that_there_is_no_subject() {
    for (status, body) in
        [(404, json!({"error_code": 0})), (401, json!({})), (503, json!({})), (200, json!("<html>"))]
    {
        let (registry, schemas) = Registry::start();
        registry.set("/subjects/t-value/versions", status, body);
        assert!(passes(&schemas, framed(1, "1")).await.is_err(), "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_answer_refuses_nothing_while_the_registry_is_down() {
    let (registry, schemas) = Registry::start();
    let document = json!({"schema": r#""null""#});
    registry.schema(2, document.clone(), "other-value");
    assert_eq!(passes(&schemas, framed(2, "")).await, Ok(false));
    tokio::time::advance(Duration::from_millis(1)).await;
    registry.set("/schemas/ids/2", 503, json!({}));
    assert!(passes(&schemas, framed(2, "")).await.is_err());
    registry.schema(2, document, ":.context:t-value");
    assert_eq!(passes(&schemas, framed(2, "")).await, Ok(true));
}

#[tokio::test(start_paused = true)]
async fn a_guid_is_followed_to_its_id_and_is_unknown_to_a_registry_without_guids() {
    let (registry, schemas) = Registry::start();
    let path = |byte| format!("/schemas/guids/{}", uuid::Uuid::from_bytes([byte; 16]));
    let value = |byte| Some([&[1][..], &[byte; 16], b"5"].concat().into());
    registry.set(&path(7), 200, json!({"schemaType": "JSON", "schema": "{}"}));
    registry.set(&(path(7) + "/ids"), 200, json!([{"context": ".", "id": 1}]));
    registry.set(&path(8), 404, json!({"error_code": 0}));
    assert_eq!((passes(&schemas, value(7)).await, passes(&schemas, value(8)).await), (Ok(true), Ok(false)));
}

#[tokio::test(start_paused = true)]
async fn references_are_followed_through_each_other_even_in_a_circle() {
    let (registry, schemas) = Registry::start();
    let document = |schema: Value, name: &str| {
        let references = json!([{"name": name, "subject": format!("lib/{name}"), "version": 3}]);
        json!({"schemaType": "JSON", "schema": schema.to_string(), "references": references})
    };
    registry.schema(2, document(json!({"$ref": "a"}), "a"), "t-value");
    registry.set("/subjects/lib%2Fa/versions/3", 200, document(json!({"items": {"$ref": "b"}}), "b"));
    registry.set(
        "/subjects/lib%2Fb/versions/3",
        200,
        document(json!({"type": "array", "items": {"$ref": "a"}}), "a"),
    );
    assert_eq!(passes(&schemas, framed(2, "[[]]")).await, Ok(true));
    assert_eq!(passes(&schemas, framed(2, "[1]")).await, Ok(false));
}

#[tokio::test(start_paused = true)]
async fn a_value_with_no_id_is_tried_against_the_latest_version() {
    let (registry, schemas) = Registry::start();
    registry.set("/subjects/t-value/versions/1", 200, json!({"id": 1, "schemaType": "JSON", "schema": "{}"}));
    let mut inspector = schemas.inspector(&Topic::kafka("t"));
    assert_eq!(inspector.try_value(b"5").await, Ok(Verdict::Valid));
    assert!(matches!(inspector.try_value(b"[]").await, Ok(Verdict::Invalid(_))));
    assert_eq!(inspector.schema().as_deref(), Some("JSON id 1"));
}
