//! Turns a request away, in the form that its client understands.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use ibeam_models::relay::ApiError;
use tonic::{Code, Status};

use crate::gateway;

pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) grpc: Code,
    /// For OpenAI's clients.
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

impl Refusal {
    pub(crate) fn of(self, request: Request) -> Response {
        if is_grpc(&request) {
            return self.into_status().into_http();
        }
        if !gateway::serves(request.uri()) {
            return (self.status, self.message + "\n").into_response();
        }
        let (head, body) = request.into_parts();
        gateway::discard(&head.headers, body);
        let mut error = ApiError::new(self.status, self.code, self.message);
        error.retry_after =
            (self.status == StatusCode::TOO_MANY_REQUESTS).then_some(Duration::from_secs(1));
        gateway::refusal(&error)
    }

    pub(crate) fn into_status(self) -> Status {
        let mut status = Status::new(self.grpc, self.message);
        if self.grpc == Code::Unavailable {
            status.metadata_mut().insert(ibeam_protocol::MAY_PASS, 1.into());
        }
        status
    }
}

pub(crate) fn is_grpc(request: &Request) -> bool {
    let kind = request.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}
