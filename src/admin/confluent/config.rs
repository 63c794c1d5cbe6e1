//! Compatibility levels, of one subject or of all.

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Options, Refusal};
use crate::admin::access::Caller;
use crate::admin::body;
use crate::registry::store::{DEFAULT_SUBJECT_STRATEGY, Error, Key, Store};
use crate::schema::compat::Strategy;

pub fn routes() -> Router<Store> {
    Router::new()
        .route("/config", get(read).put(set).delete(remove))
        .route("/config/{subject}", get(read).put(set).delete(remove))
        .route("/mode", get(Json(json!({ "mode": "READWRITE" }))))
}

#[derive(Deserialize)]
struct Scope {
    /// Empty for all subjects.
    #[serde(default)]
    subject: String,
}

fn level(strategy: Strategy) -> Value {
    if strategy == Strategy::AlwaysCompatible { "NONE".into() } else { json!(strategy) }
}

async fn read(
    State(store): State<Store>,
    Path(scope): Path<Scope>,
    Query(options): Query<Options>,
) -> Answer {
    let strategy = match store.strategy(&Key::subject(&scope.subject)?).await? {
        Some(strategy) => strategy,
        None if scope.subject.is_empty() || options.default_to_global => {
            store.strategy(&Key::subject("")?).await?.unwrap_or(DEFAULT_SUBJECT_STRATEGY)
        }
        None => {
            let message = format!("Subject '{}' has no compatibility level of its own.", scope.subject);
            return Err(Error::Confluent { code: 40408, message }.into());
        }
    };
    Ok(Json(json!({ "compatibilityLevel": level(strategy) })))
}

async fn set(
    State(store): State<Store>,
    Path(scope): Path<Scope>,
    Caller(caller): Caller,
    request: Bytes,
) -> Answer {
    let request: Value = body::json(&request)?;
    let name = request["compatibility"].as_str().unwrap_or_default().to_ascii_uppercase();
    let strategy = match (name.as_str(), serde_json::from_value(json!(name))) {
        ("NONE", _) => Strategy::AlwaysCompatible,
        (_, Ok(Strategy::AlwaysIncompatible) | Err(_)) => {
            let levels = "NONE, BACKWARD, FORWARD, FULL, or one of the last three with _TRANSITIVE";
            return Err(Refusal::unprocessable(42203, format!("`compatibility` must be {levels}")));
        }
        (_, Ok(strategy)) => strategy,
    };
    store.set_strategy(&Key::subject(&scope.subject)?, Some(strategy), &caller).await?;
    Ok(Json(json!({ "compatibility": level(strategy) })))
}

async fn remove(State(store): State<Store>, Path(scope): Path<Scope>, Caller(caller): Caller) -> Answer {
    let key = Key::subject(&scope.subject)?;
    let before = read(State(store.clone()), Path(scope), Query(Options::default())).await?;
    store.set_strategy(&key, None, &caller).await?;
    Ok(before)
}
