//! `POST /api/try`: the verdict that a payload would get. Nothing is sent, counted or kept.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::topic::registered;
use super::{Failure, Home, Page};
use crate::admin::body;
use crate::net::Limits;
use crate::policy::{Gate, Verdict};
use crate::registry::Unavailable;

#[derive(Deserialize)]
pub struct Target {
    topic: String,
    /// The latest if not given.
    version: Option<i64>,
}

pub fn max_bytes(limits: &Limits) -> usize {
    limits.message_size.min(body::MAX_BYTES)
}

pub async fn post(
    State(page): State<Arc<Page>>,
    Query(target): Query<Target>,
    payload: Bytes,
) -> Result<Json<Value>, Failure> {
    let most = max_bytes(&page.services.limits);
    if payload.len() > most {
        return Err(Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a payload may have at most {most} bytes"),
        ));
    }
    let (topic, home) = page.find(&target.topic)?;
    let policy = page.services.rulebook.for_topic(&topic);
    let (verdict, schema) = match (home, target.version) {
        (Home::Pulsar(cluster), version) => {
            let registered = registered(cluster, &topic, version).await.map_err(unavailable)?;
            let judge = || Gate::new(&policy, &registered.schema).judge(Some(&payload));
            (page.services.pool.run(judge).await, registered.label())
        }
        (Home::Kafka(schemas), None) => {
            let mut inspector = schemas.inspector(&topic);
            (inspector.try_value(&payload).await.map_err(unavailable)?, inspector.schema())
        }
        (Home::Kafka(_), Some(_)) => {
            return Err(Failure::invalid(
                "leave the version out: a Kafka value starts with its schema's id, or else is held to the latest",
            ));
        }
    };
    let (result, violation) = match verdict {
        Verdict::Valid => ("valid", None),
        Verdict::Unchecked => ("unchecked", None),
        Verdict::Invalid(violation) => ("invalid", Some(violation)),
    };
    Ok(Json(json!({
        "topic": topic.as_str(),
        "mode": policy.mode,
        "schema": schema,
        "contract": policy.contract.map(|contract| contract.name),
        "bytes": payload.len(),
        "result": result,
        "violation": violation.map(|violation| {
            json!({ "reason": violation.reason.label(), "path": violation.path, "message": violation.message })
        }),
    })))
}

fn unavailable(cause: Unavailable) -> Failure {
    Failure::new(StatusCode::BAD_GATEWAY, format!("the topic's schema cannot be read: {cause}"))
}
