//! A refused request, in the shape that each API's clients expect.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::registry::store::Error;
use crate::telemetry::log::may_log;

#[derive(Debug, Clone)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
    /// Confluent's `error_code`, where it is more than the status.
    pub code: Option<u32>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), code: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn for_confluent(self) -> Response {
        let code = self.code.unwrap_or(self.status.as_u16().into());
        (self.status, Json(json!({ "error_code": code, "message": self.message }))).into_response()
    }

    /// The broker words a 409 and a 422 under `message`, and all else under `reason`.
    fn for_pulsar(self) -> Response {
        let Self { status, message, .. } = self;
        let body = match status.as_u16() {
            409 | 422 => json!({ "reason": message, "message": message, "status": status.as_str() }),
            _ => json!({ "reason": message }),
        };
        (status, Json(body)).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Confluent { code, message } => {
                let status = StatusCode::from_u16((code / 100) as u16).unwrap_or(StatusCode::BAD_REQUEST);
                return Self { status, message, code: Some(code) };
            }
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Missing(_) => StatusCode::NOT_FOUND,
            Error::InUse(_) | Error::Incompatible(_) => StatusCode::CONFLICT,
            Error::Malformed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::Unavailable(_) | Error::NewerFormat { .. } => StatusCode::SERVICE_UNAVAILABLE,
        };
        if status.is_server_error() && may_log() {
            tracing::warn!(%error, "a registry call failed");
        }
        Self::new(status, error)
    }
}

/// As plain text, like axum's own refusals, until [`shape`] gets to it.
impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

/// Turns every refusal in plain text into the JSON of the API that was called.
pub async fn shape(request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let mut response = next.run(request).await;
    let is_text = |kind: &HeaderValue| kind.as_bytes().starts_with(b"text/plain");
    if !response.status().is_success() && response.headers().get(header::CONTENT_TYPE).is_some_and(is_text) {
        let status = response.status();
        let text = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
        let failure = Failure::new(status, String::from_utf8_lossy(&text));
        response = match uri.path().split('/').nth(1) {
            Some("admin") => failure.for_pulsar(),
            Some("confluent") => failure.for_confluent(),
            _ => (status, Json(json!({ "error": status.as_u16(), "message": failure.message })))
                .into_response(),
        };
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
