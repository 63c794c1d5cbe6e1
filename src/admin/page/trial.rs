//! `POST /api/try`: the verdict that a payload would get. Nothing is sent, counted or kept.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::topic::registered;
use super::{Page, Problem};
use crate::net::Limits;
use crate::policy::{Gate, TopicSchema, Verdict};

/// With [`MAX_BYTES`], bounds the memory that trials take outside the budget.
pub const AT_ONCE: usize = 2;
/// Above what either broker accepts by default.
const MAX_BYTES: usize = 8 << 20;

#[derive(Deserialize)]
pub struct Target {
    topic: String,
    /// The latest if not given.
    version: Option<i64>,
}

pub fn max_bytes(limits: &Limits) -> usize {
    limits.message_size.min(MAX_BYTES)
}

pub async fn post(
    State(page): State<Arc<Page>>,
    Query(target): Query<Target>,
    body: Body,
) -> Result<Json<Value>, Problem> {
    let _turn = page.trials.acquire().await;
    let payload = read(body, &page.services.limits).await?;
    let topic = page.topic(&target.topic)?;
    let policy = page.services.rulebook.for_topic(&topic);
    let (label, schema) = match page.cluster.as_ref().filter(|_| topic.is_pulsar()) {
        Some(cluster) => {
            let registered = registered(cluster, &topic, target.version).await?;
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

async fn read(body: Body, limits: &Limits) -> Result<Bytes, Problem> {
    let most = max_bytes(limits);
    timeout(limits.stall_timeout, to_bytes(body, most))
        .await
        .map_err(|_| Problem(StatusCode::REQUEST_TIMEOUT, "the payload took too long to arrive".into()))?
        .map_err(|_| {
            Problem(StatusCode::PAYLOAD_TOO_LARGE, format!("a payload may have at most {most} bytes"))
        })
}
