//! Versioned entries at `/contexts/{context}/schemas`, as CDAP Wrangler serves them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::Caller;
use super::body::{Ignored, refuse_stray_compatibility};
use super::failure::Failure;
use super::registry::Registry;
use crate::registry::store::{Entry, EntryId, EntryType};
use crate::schema::compat::Strategy;

type Shared = State<Arc<Registry>>;
type Answer = Result<Json<Value>, Failure>;

const IN_THE_QUERY: &str = "in the query of the entry's PUT";

pub fn routes() -> Router<Arc<Registry>> {
    Router::new()
        .route("/contexts/{context}/schemas", get(list).put(put))
        .route("/contexts/{context}/schemas/{id}", get(describe).post(upload).delete(delete))
        .route("/contexts/{context}/schemas/{id}/versions", get(versions))
        .route("/contexts/{context}/schemas/{id}/versions/{version}", get(describe).delete(delete))
}

#[derive(Deserialize)]
struct Target {
    context: String,
    id: String,
    version: Option<i64>,
}

impl Target {
    fn split(self) -> (EntryId, Option<i64>) {
        (EntryId { context: self.context, id: self.id }, self.version)
    }
}

#[derive(Deserialize)]
struct Description {
    id: String,
    name: String,
    #[serde(default)]
    description: String,
    r#type: String,
    #[serde(default)]
    message: String,
    compatibility: Option<Strategy>,
    #[serde(flatten)]
    ignored: Ignored,
}

fn success<T: Serialize>(values: &[T]) -> Answer {
    Ok(Json(json!({ "message": "Success", "count": values.len(), "values": values, "truncated": false })))
}

async fn list(State(registry): Shared, Path(context): Path<String>) -> Answer {
    success(&registry.store.entries(&context).await?)
}

async fn put(
    State(registry): Shared,
    Path(context): Path<String>,
    Query(described): Query<Description>,
    Caller(caller): Caller,
) -> Answer {
    let Description { id, name, description, r#type, message, compatibility, ignored } = described;
    refuse_stray_compatibility(ignored.keys(), IN_THE_QUERY)?;
    // Wrangler takes `protobuf-desc`, and shows it as `PROTOBUF_DESC`.
    let r#type: EntryType = serde_json::from_value(r#type.to_ascii_lowercase().replace('_', "-").into())
        .map_err(|error| Failure::invalid(format!("type: {error}")))?;
    let entry = Entry { context, id, name, description, r#type, message, created: 0, updated: 0 };
    registry.store.put_entry(entry, compatibility, &caller).await?;
    success::<()>(&[])
}

async fn upload(
    State(registry): Shared,
    Path(id): Path<EntryId>,
    Query(query): Query<Ignored>,
    Caller(caller): Caller,
    body: Bytes,
) -> Answer {
    refuse_stray_compatibility(query.keys(), IN_THE_QUERY)?;
    if body.is_empty() {
        return Err(Failure::invalid("the request's body must be the schema's specification"));
    }
    let version = registry.store.upload_specification(&id, body.into(), &caller).await?;
    registry.changed().await;
    success(&[json!({ "namespace": id.context, "id": id.id, "version": version })])
}

async fn describe(State(registry): Shared, Path(target): Path<Target>) -> Answer {
    let (id, version) = target.split();
    let (entry, versions) = registry.store.entry(&id).await?;
    let mut described = json!(entry);
    if let Some(version) = version.or(versions.last().copied()) {
        described["specification"] = hex::encode(registry.store.specification(&id, version).await?).into();
        described["version"] = version.into();
        described["current"] = versions.last().copied().into();
    }
    described["versions"] = versions.into();
    success(&[described])
}

async fn versions(State(registry): Shared, Path(id): Path<EntryId>) -> Answer {
    success(&registry.store.entry(&id).await?.1)
}

async fn delete(State(registry): Shared, Path(target): Path<Target>, Caller(caller): Caller) -> Answer {
    let (id, version) = target.split();
    registry.store.delete_entry(&id, version, &registry.bound(), &caller).await?;
    registry.changed().await;
    success::<()>(&[])
}
