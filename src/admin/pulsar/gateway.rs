//! The schemas API in front of a broker, which stays the source of truth and judges the caller.

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::broker::{Answer, Broker, Identity};
use super::call::{Call, Operation};
use crate::admin::failure::Failure;
use crate::registry::store::{Action, Store, check_topic_schema};
use crate::schema::compat::Strategy;
use crate::telemetry::log::may_log;

pub async fn answer(
    broker: &Broker,
    store: &Store,
    operation: Operation,
    call: &Call,
) -> Result<Response, Failure> {
    let (identity, target) = (Identity::Caller(&call.headers), &call.target);
    let _turn = match operation {
        Operation::Upload => Some(broker.upload_turn(&target.topic()).await),
        _ => None,
    };
    let mut known_versions = Vec::new();
    if matches!(operation, Operation::Upload | Operation::Test) {
        let listed = broker.get(identity, &target.schemas_path("schemas")).await?;
        if !listed.status.is_success() {
            return Ok(listed.into_response());
        }
        known_versions = check(broker, call, &listed).await?;
    }
    let (method, path) = request(operation, call);
    let answer = broker.send(identity, method, &path, call.body.clone()).await?;
    if let Some((action, version)) = change(operation, &answer, &known_versions)
        && let Err(error) = async { store.note(action, &target.key()?, version, &call.caller).await }.await
        && may_log()
    {
        tracing::warn!(%error, "the broker made a change that is missing from /changes");
    }
    Ok(answer.into_response())
}

/// Our checks, on top of the broker's. Gives the numbers of the versions that the topic has.
async fn check(broker: &Broker, call: &Call, listed: &Answer) -> Result<Vec<i64>, Failure> {
    let history = listed.history().ok_or_else(|| {
        Failure::new(StatusCode::BAD_GATEWAY, "the admin URL does not answer as a Pulsar broker")
    })?;
    let (schema, versions) = (call.schema().await?, history.iter().map(|old| old.version).collect());
    // Its definition is in another registry, so there is nothing to read.
    if schema.type_name() == "EXTERNAL" {
        return Ok(versions);
    }
    let strategy = match history.last() {
        Some(latest) => {
            broker.strategy(Identity::Caller(&call.headers), &call.target, &latest.schema).await?
        }
        None => None,
    };
    check_topic_schema(strategy.unwrap_or(Strategy::AlwaysCompatible), history, schema).await?;
    Ok(versions)
}

fn request(operation: Operation, call: &Call) -> (Method, String) {
    let (schemas, strategy) = (|rest: &str| call.target.schemas_path(rest), call.target.strategy_path());
    match (operation, call.version) {
        (Operation::Get, Some(version)) => (Method::GET, schemas(&format!("schema/{version}"))),
        (Operation::Get, None) => (Method::GET, schemas("schema")),
        (Operation::List, _) => (Method::GET, schemas("schemas")),
        (Operation::Metadata, _) => (Method::GET, schemas("metadata")),
        (Operation::Upload, _) => (Method::POST, schemas("schema")),
        (Operation::Delete, _) => (Method::DELETE, schemas(&format!("schema?force={}", call.flag("force")))),
        (Operation::Test, _) => (Method::POST, schemas("compatibility")),
        (Operation::FindVersion, _) => (Method::POST, schemas("version")),
        (Operation::GetStrategy, _) => (Method::GET, format!("{strategy}?applied={}", call.flag("applied"))),
        (Operation::SetStrategy, _) => (Method::PUT, strategy),
        (Operation::RemoveStrategy, _) => (Method::DELETE, strategy),
    }
}

fn change(operation: Operation, answer: &Answer, known_versions: &[i64]) -> Option<(Action, Option<i64>)> {
    match operation {
        _ if !answer.status.is_success() => None,
        Operation::Upload => {
            let version = answer.json::<Value>()?["version"]["version"].as_i64()?;
            (!known_versions.contains(&version)).then_some((Action::Upload, Some(version)))
        }
        Operation::Delete => Some((Action::Delete, None)),
        Operation::SetStrategy | Operation::RemoveStrategy => Some((Action::Strategy, None)),
        _ => None,
    }
}
