//! Errors in OpenAI's shape.

use axum::Json;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use ibeam_host::engine::API_KEY_VARIABLE;
use serde_json::json;

use crate::generate::Refusal;

pub(super) struct ApiError {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl ApiError {
    pub fn wrong_key() -> Self {
        let message = format!("send the engine's {API_KEY_VARIABLE} as a bearer token");
        Self { status: StatusCode::UNAUTHORIZED, code: "invalid_api_key", message }
    }

    pub fn no_route() -> Self {
        let message =
            "the engine serves /v1/chat/completions, /v1/completions, /v1/models and /healthz"
                .to_owned();
        Self { status: StatusCode::NOT_FOUND, code: "unknown_url", message }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        let status = StatusCode::INTERNAL_SERVER_ERROR;
        Self { status, code: "generation_failed", message: message.into() }
    }

    pub fn body(&self) -> serde_json::Value {
        let is_ours = self.status.is_server_error();
        let kind = if is_ours { "server_error" } else { "invalid_request_error" };
        json!({ "error": { "message": self.message, "type": kind, "code": self.code } })
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let (status, code) = match refusal {
            Refusal::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Refusal::TooLong { .. } => (StatusCode::BAD_REQUEST, "context_length_exceeded"),
            Refusal::Busy => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
        };
        Self { status, code, message: refusal.to_string() }
    }
}

impl From<BytesRejection> for ApiError {
    fn from(rejection: BytesRejection) -> Self {
        Self { status: rejection.status(), code: "invalid_request", message: rejection.body_text() }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let retry =
            (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "2")]);
        (self.status, retry, Json(self.body())).into_response()
    }
}
