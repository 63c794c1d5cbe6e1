//! Subjects, their versions, and tests of compatibility.

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Options, Refusal};
use crate::admin::access::Caller;
use crate::admin::body;
use crate::registry::store::{Error, Store, SubjectSchema, SubjectVersion};

pub fn routes() -> Router<Store> {
    Router::new()
        .route("/subjects", get(list))
        .route("/subjects/{subject}", post(find).delete(delete))
        .route("/subjects/{subject}/versions", get(versions).post(register))
        .route("/subjects/{subject}/versions/{version}", get(version).delete(delete))
        .route("/subjects/{subject}/versions/{version}/schema", get(text))
        .route("/subjects/{subject}/versions/{version}/referencedby", get(referrers))
        .route("/compatibility/subjects/{subject}/versions", post(test))
        .route("/compatibility/subjects/{subject}/versions/{version}", post(test))
}

#[derive(Deserialize)]
struct Target {
    subject: String,
    version: Option<String>,
}

impl Target {
    /// `None` for the latest.
    fn number(&self) -> Answer<Option<i64>> {
        match self.version.as_deref() {
            None | Some("latest" | "-1") => Ok(None),
            Some(text) => text.parse().ok().filter(|&number| number > 0).map(Some).ok_or_else(|| {
                Refusal::unprocessable(
                    42202,
                    format!("the version {text:?} is neither a positive number nor \"latest\""),
                )
            }),
        }
    }
}

fn read_schema(request: &[u8]) -> Answer<SubjectSchema> {
    #[derive(Deserialize)]
    struct Request {
        id: Option<i64>,
        #[serde(flatten)]
        schema: SubjectSchema,
    }
    let Request { id, schema } =
        body::json(request).map_err(|failure| Refusal::unprocessable(42201, failure.message))?;
    match id {
        Some(1..) => {
            Err(Refusal::unprocessable(42205, "this registry chooses the ids: it has no import mode"))
        }
        _ => Ok(schema),
    }
}

async fn list(State(store): State<Store>, Query(options): Query<Options>) -> Answer {
    // Java asks for the subjects of all contexts this way.
    let prefix = options.subject_prefix.trim_start_matches(":*:");
    options.page(
        store.subjects(options.deleted).await?.into_iter().filter(|subject| subject.starts_with(prefix)),
    )
}

async fn versions(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(options): Query<Options>,
) -> Answer {
    options.page(store.subject_versions(&subject, options.deleted).await?)
}

async fn version(
    State(store): State<Store>,
    Path(target): Path<Target>,
    Query(options): Query<Options>,
) -> Answer<Json<SubjectVersion>> {
    let found = store.subject_version(&target.subject, target.number()?, options.deleted).await?;
    options.formatted(&store, found).await.map(Json)
}

async fn text(store: State<Store>, target: Path<Target>, options: Query<Options>) -> Answer<String> {
    Ok(version(store, target, options).await?.0.schema.schema)
}

async fn referrers(
    State(store): State<Store>,
    Path(target): Path<Target>,
    Query(options): Query<Options>,
) -> Answer {
    options.page(store.referrers(&target.subject, target.number()?).await?)
}

async fn register(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(options): Query<Options>,
    Caller(caller): Caller,
    request: Bytes,
) -> Answer<Json<SubjectVersion>> {
    options
        .formatted(&store, store.register(&subject, read_schema(&request)?, &caller).await?)
        .await
        .map(Json)
}

async fn find(
    State(store): State<Store>,
    Path(subject): Path<String>,
    Query(options): Query<Options>,
    request: Bytes,
) -> Answer<Json<SubjectVersion>> {
    let found = store.find_in_subject(&subject, read_schema(&request)?, options.deleted).await?;
    options.formatted(&store, found).await.map(Json)
}

async fn test(State(store): State<Store>, Path(target): Path<Target>, request: Bytes) -> Answer {
    let mut number = target.number()?;
    if number.is_none() && target.version.is_some() {
        number = match store.subject_versions(&target.subject, false).await {
            Err(Error::Confluent { .. }) => None,
            versions => versions?.pop(),
        };
    }
    let messages = match store.test_in_subject(&target.subject, number, read_schema(&request)?).await {
        Err(Error::Incompatible(refusal)) => vec![refusal.to_string()],
        outcome => outcome.map(|()| Vec::new())?,
    };
    Ok(Json(json!({ "is_compatible": messages.is_empty(), "messages": messages })))
}

async fn delete(
    State(store): State<Store>,
    Path(target): Path<Target>,
    Query(options): Query<Options>,
    Caller(caller): Caller,
) -> Answer {
    let mut number = target.number()?;
    if number.is_none() && target.version.is_some() {
        number = store.subject_versions(&target.subject, options.permanent).await?.pop();
    }
    let deleted = store.delete_from_subject(&target.subject, number, options.permanent, &caller).await?;
    Ok(Json(number.map_or(json!(deleted), Into::into)))
}
