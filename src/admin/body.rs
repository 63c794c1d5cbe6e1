//! Limits on the bodies that the APIs read, one by one and together.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::Semaphore;

use super::failure::Failure;
use crate::schema::MAX_SCHEMA_BYTES;
use crate::telemetry::log::clip;

/// Room for the largest schema, escaped as a JSON string.
pub const MAX_BYTES: usize = 2 * MAX_SCHEMA_BYTES;
const MAX_BYTES_AT_ONCE: usize = 4 * MAX_BYTES;
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The fields or parameters of a request that are not read.
pub type Ignored = BTreeMap<String, IgnoredAny>;

#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_BYTES_AT_ONCE)))
    }
}

/// Runs a request once there is room for its body, and within [`REQUEST_TIMEOUT`].
pub async fn admit(State(budget): State<Budget>, request: Request, next: Next) -> Result<Response, Failure> {
    let bytes = request.body().size_hint().upper().unwrap_or(MAX_BYTES as u64);
    if bytes > MAX_BYTES as u64 {
        let cause = format!("the request has {bytes} bytes, and the limit is {MAX_BYTES}");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
    }
    let run = async {
        let _room = budget.0.acquire_many(bytes as u32).await;
        next.run(request).await
    };
    tokio::time::timeout(REQUEST_TIMEOUT, run).await.map_err(|_| {
        Failure::new(StatusCode::REQUEST_TIMEOUT, format!("the request took more than {REQUEST_TIMEOUT:?}"))
    })
}

/// Under any content type, since scripts seldom set one.
pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(body)
        .map_err(|error| Failure::invalid(format!("cannot read the request: {error}")))
}

/// Other fields are ignored, as the APIs' models do. But this one would leave a contract unguarded.
pub fn refuse_stray_compatibility<'a>(
    ignored: impl IntoIterator<Item = &'a String>,
    place: &str,
) -> Result<(), Failure> {
    match ignored.into_iter().find(|name| name.to_ascii_lowercase().starts_with("compat")) {
        Some(name) => {
            Err(Failure::invalid(format!("{:?} is not read here: give `compatibility` {place}", clip(name))))
        }
        None => Ok(()),
    }
}

/// Another server's answer, unless it is longer than `limit`.
pub async fn download(mut response: reqwest::Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        anyhow::ensure!(
            body.len() + chunk.len() <= limit,
            "the answer is longer than the limit of {limit} bytes"
        );
        body.extend(chunk);
    }
    Ok(body)
}
