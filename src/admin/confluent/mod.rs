//! The part of Confluent's Schema Registry API that serializers, validators and everyday scripts call.

mod config;
mod schemas;
mod subjects;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::failure::Failure;
use crate::registry::store::{Error, Store, SubjectVersion};

type Answer<T = Json<Value>> = Result<T, Refusal>;

pub fn routes(store: Store) -> Router {
    Router::new()
        .route("/", get(Json(json!({}))))
        .merge(schemas::routes())
        .merge(subjects::routes())
        .merge(config::routes())
        .with_state(store)
}

/// The query parameters of all the calls. Clients send more, which change nothing here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    #[serde(deserialize_with = "flag")]
    deleted: bool,
    #[serde(deserialize_with = "flag")]
    permanent: bool,
    #[serde(deserialize_with = "flag")]
    default_to_global: bool,
    format: String,
    subject_prefix: String,
    offset: usize,
    /// None if negative.
    limit: Option<i64>,
}

/// Python writes `True`.
fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Ok(String::deserialize(from)?.eq_ignore_ascii_case("true"))
}

impl Options {
    fn page<T: Into<Value>>(&self, all: impl IntoIterator<Item = T>) -> Answer {
        let limit = self.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
        Ok(Json(all.into_iter().skip(self.offset).take(limit).collect()))
    }

    async fn formatted(&self, store: &Store, mut found: SubjectVersion) -> Answer<SubjectVersion> {
        if self.format == "serialized" {
            store.serialize(&mut found.schema).await?;
        }
        Ok(found)
    }
}

/// In Confluent's shape from the start, since the Kafka front end calls these routes with nothing around them.
struct Refusal(Failure);

impl Refusal {
    fn unprocessable(code: u32, message: impl ToString) -> Self {
        Self(Failure { code: Some(code), ..Failure::new(StatusCode::UNPROCESSABLE_ENTITY, message) })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Malformed(_) => Self::unprocessable(42201, error),
            error => Self(error.into()),
        }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(failure)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.0.for_confluent()
    }
}
