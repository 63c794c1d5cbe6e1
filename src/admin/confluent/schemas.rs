//! Schemas by id and by GUID.

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use super::{Answer, Options};
use crate::registry::store::{Store, SubjectVersion};

pub fn routes() -> Router<Store> {
    Router::new()
        .route("/schemas/types", get(Json(["JSON", "PROTOBUF", "AVRO"])))
        .route("/schemas/ids/{id}", get(by_id))
        .route("/schemas/ids/{id}/schema", get(text))
        .route("/schemas/ids/{id}/subjects", get(subjects))
        .route("/schemas/ids/{id}/versions", get(versions))
        .route("/schemas/guids/{guid}", get(by_guid))
}

fn describe(SubjectVersion { id, guid, schema, .. }: SubjectVersion) -> Answer {
    let mut described = json!(schema);
    described["id"] = id.into();
    described["guid"] = guid.into();
    Ok(Json(described))
}

async fn by_id(State(store): State<Store>, Path(id): Path<i64>, Query(options): Query<Options>) -> Answer {
    describe(options.formatted(&store, store.schema_by_id(id).await?).await?)
}

async fn by_guid(
    State(store): State<Store>,
    Path(guid): Path<String>,
    Query(options): Query<Options>,
) -> Answer {
    describe(options.formatted(&store, store.schema_by_guid(&guid).await?).await?)
}

async fn text(
    State(store): State<Store>,
    Path(id): Path<i64>,
    Query(options): Query<Options>,
) -> Answer<String> {
    Ok(options.formatted(&store, store.schema_by_id(id).await?).await?.schema.schema)
}

async fn subjects(State(store): State<Store>, Path(id): Path<i64>, Query(options): Query<Options>) -> Answer {
    let mut uses = store.uses_of_schema(id, options.deleted).await?;
    uses.dedup_by(|one, other| one.0 == other.0);
    options.page(uses.into_iter().map(|(subject, _)| subject))
}

async fn versions(State(store): State<Store>, Path(id): Path<i64>, Query(options): Query<Options>) -> Answer {
    let uses = store.uses_of_schema(id, options.deleted).await?;
    options.page(uses.iter().map(|(subject, version)| json!({ "subject": subject, "version": version })))
}
