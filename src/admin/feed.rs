//! What the store holds and how it came to: `/contracts` and `/changes`.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::registry::Registry;

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;

pub fn routes() -> Router<Arc<Registry>> {
    Router::new().route("/changes", get(changes)).route("/contracts", get(contracts))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Page {
    #[serde(default)]
    cursor: i64,
    limit: Option<u32>,
}

async fn changes(
    State(registry): State<Arc<Registry>>,
    Query(page): Query<Page>,
) -> Result<Json<Value>, Failure> {
    let limit = page.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let mut changes = registry.store.changes(page.cursor, i64::from(limit) + 1).await?;
    let more = changes.len() > limit as usize;
    changes.truncate(limit as usize);
    let cursor = changes.last().map_or(page.cursor, |last| last.cursor);
    Ok(Json(json!({ "changes": changes, "cursor": cursor, "more": more })))
}

async fn contracts(State(registry): State<Arc<Registry>>) -> Result<Json<Value>, Failure> {
    let bound = registry.bound();
    let contracts = registry.store.contracts().await?.into_iter().map(|(name, (format, versions))| {
        let is_bound = bound.iter().any(|reference| reference.split('@').next() == Some(&name));
        json!({ "contract": name, "type": format, "versions": versions, "bound": is_bound })
    });
    Ok(Json(contracts.collect()))
}
