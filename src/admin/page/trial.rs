//! `POST /api/try`: the verdict that a payload would get. Nothing is sent, counted or kept.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::topic::registered;
use super::{Failure, Page};
use crate::admin::body;
use crate::net::Limits;
use crate::policy::{Gate, TopicSchema, Verdict};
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
    let topic = page.topic(&target.topic)?;
    let policy = page.services.rulebook.for_topic(&topic);
    let (label, schema) = match page.cluster.as_ref().filter(|_| topic.is_pulsar()) {
        Some(cluster) => {
            let registered = registered(cluster, &topic, target.version).await.map_err(unavailable)?;
            (registered.label(), registered.schema.clone())
        }
        None => (None, TopicSchema::None),
    };
    let verdict = page.services.pool.run(|| Gate::new(&policy, &schema).judge(Some(&payload))).await;
    let (result, violation) = match verdict {
        Verdict::Valid => ("valid", None),
        Verdict::Unchecked => ("unchecked", None),
        Verdict::Invalid(violation) => ("invalid", Some(violation)),
    };
    Ok(Json(json!({
        "topic": topic.as_str(),
        "mode": policy.mode,
        "schema": label,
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
