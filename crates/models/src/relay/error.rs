//! Errors as OpenAI's clients expect them.

use std::time::Duration;

use http::StatusCode;
use serde_json::json;

use crate::{Bar, ModelError};

/// Its message may quote a provider, and so a prompt: send it to the caller, and never log it.
#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    code: &'static str,
    message: String,
    param: Option<Box<str>>,
    pub retry_after: Option<Duration>,
    /// Whether the same request will fail again until a person acts.
    pub is_lasting: bool,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, code, message, param: None, retry_after: None, is_lasting: false }
    }

    /// A mistake in one of the request's fields or headers.
    pub fn invalid(param: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", message).about(param)
    }

    pub(super) fn about(self, param: &str) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    fn lasting(self) -> Self {
        Self { is_lasting: true, ..self }
    }

    pub fn json(&self) -> String {
        let kind = match self.status {
            _ if self.code == "insufficient_quota" => self.code,
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_client_error() => "invalid_request_error",
            _ => "server_error",
        };
        let Self { message, param, code, .. } = self;
        json!({"error": {"message": message, "type": kind, "param": param, "code": code}})
            .to_string()
    }
}

/// A fault in a deployment's settings is never a 4xx: the caller's own token and model are right.
impl From<ModelError> for ApiError {
    fn from(error: ModelError) -> Self {
        use ModelError as E;
        let told = |status, code| Self::new(status, code, error.to_string());
        // The usual advice for these is meant for the agent's users.
        let refused = |code, deployment: &str, verdict: &str, detail: &str| {
            let message = format!("deployment \"{deployment}\" {verdict}: {detail}");
            Self::new(StatusCode::BAD_REQUEST, code, message)
        };
        let answer = match &error {
            E::Rejected { deployment, detail } => {
                refused("rejected_by_deployment", deployment, "rejected the request", detail)
            }
            E::Overflow { deployment, detail } => {
                let verdict = "has a maximum context length that this request exceeds";
                refused("context_length_exceeded", deployment, verdict, detail)
            }
            E::Refusal { deployment, detail } => {
                refused("content_filter", deployment, "declined to answer", detail)
            }
            E::NoSuchModel { .. } | E::NoDeployment { .. } | E::NoEmbedder { .. } => {
                told(StatusCode::NOT_FOUND, "model_not_found").about("model")
            }
            E::Barred { bar: Bar::Rule, .. } => {
                told(StatusCode::FORBIDDEN, "not_allowed").lasting()
            }
            E::Busy { .. } | E::Barred { bar: Bar::Rate(_), .. } => {
                told(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded")
            }
            E::Quota { .. } | E::Barred { bar: Bar::Budget, .. } => {
                told(StatusCode::TOO_MANY_REQUESTS, "insufficient_quota").lasting()
            }
            E::Unavailable { .. } => {
                told(StatusCode::SERVICE_UNAVAILABLE, "deployment_unavailable")
            }
            E::Stalled { .. } => told(StatusCode::GATEWAY_TIMEOUT, "deployment_stalled"),
            E::Unreachable { .. } | E::BrokenStream { .. } | E::EngineFailed { .. } => {
                told(StatusCode::BAD_GATEWAY, "deployment_failed")
            }
            E::Misconfigured { .. }
            | E::KeyUnset { .. }
            | E::WrongKey { .. }
            | E::UnknownModel { .. }
            | E::NotAStream { .. }
            | E::NoVectors { .. }
            | E::EngineMissing { .. } => {
                told(StatusCode::BAD_GATEWAY, "deployment_misconfigured").lasting()
            }
        };
        Self { retry_after: error.retry_after(), ..answer }
    }
}
