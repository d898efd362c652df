//! Reads a request's body, within a limit.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use futures::StreamExt;
use http_body_util::BodyExt;
use ibeam_models::relay::ApiError;
use tokio::time::timeout;
use tonic::{Code, Status};

/// Anthropic's limit, and above Gemini's.
const MAX_MIB: usize = 32;
const MAX_BYTES: usize = MAX_MIB << 20;
const LINGER: Duration = Duration::from_secs(5);

pub(super) async fn read(headers: &HeaderMap, mut body: Body) -> Result<Bytes, ApiError> {
    let result = read_within_limit(headers, &mut body).await;
    if result.is_err() {
        discard(headers, body);
    }
    result
}

async fn read_within_limit(headers: &HeaderMap, body: &mut Body) -> Result<Bytes, ApiError> {
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        let message = "the gateway takes no compressed request; send it without Content-Encoding";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unknown_encoding", message));
    }
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > MAX_BYTES {
        return Err(too_large());
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(broke_off)?;
        let piece = frame.into_data().unwrap_or_default();
        if whole.is_empty() {
            if declared > 0 && piece.len() == declared {
                return Ok(piece);
            }
            whole.reserve(declared);
        }
        if whole.len() + piece.len() > MAX_BYTES {
            return Err(too_large());
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

fn broke_off(error: axum::Error) -> ApiError {
    match Status::from_error(error.into()) {
        shed if shed.code() == Code::ResourceExhausted => {
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", shed.message())
        }
        _ => {
            let message = "the request's body broke off; send it again";
            ApiError::new(StatusCode::BAD_REQUEST, "incomplete_request", message)
        }
    }
}

fn too_large() -> ApiError {
    let message = format!("the request is over {MAX_MIB} MiB; send less in one request");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}

/// Closing on a client that is still sending would hide the refusal behind a reset.
pub(crate) fn discard(headers: &HeaderMap, body: Body) {
    // One that expects "100 Continue" has sent nothing, and reading would invite it to.
    if headers.contains_key(header::EXPECT) {
        return;
    }
    let pieces = body.into_data_stream().take_while(|piece| std::future::ready(piece.is_ok()));
    tokio::spawn(timeout(LINGER, pieces.count()));
}
