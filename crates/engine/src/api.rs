//! The HTTP routes.

mod error;
mod request;
mod response;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::json;
use tokio::net::TcpListener;

use self::error::ApiError;
use self::request::ChatRequest;
use self::response::Completion;
use crate::generate::{Job, Refusal, Worker};
use crate::model::Model;

const BODY_LIMIT: usize = 8 << 20;

#[derive(Clone)]
struct Engine {
    model: &'static Model,
    worker: Worker,
    /// Hashes compare in constant time.
    key: Option<blake3::Hash>,
}

/// With a `key`, every route but `/healthz` demands it as a bearer token.
pub async fn serve(
    listener: TcpListener,
    model: &'static Model,
    worker: Worker,
    key: Option<String>,
) -> std::io::Result<()> {
    let engine = Engine { model, worker, key: key.map(|key| blake3::hash(key.as_bytes())) };
    let routes = Router::new()
        .route("/v1/models", get(models))
        .route("/v1/chat/completions", post(chat))
        .fallback(async || ApiError::no_route())
        .layer(middleware::from_fn_with_state(engine.clone(), authorize))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .route("/healthz", get(async || "ok"))
        .with_state(engine);
    // Each token is a small write, which must not wait for the previous one's acknowledgement.
    axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), routes).await
}

async fn authorize(
    State(engine): State<Engine>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let header = request.headers().get(AUTHORIZATION);
    let offered = header.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if engine.key.is_some() && offered.map(blake3::hash) != engine.key {
        return Err(ApiError::wrong_key());
    }
    Ok(next.run(request).await)
}

async fn models(State(Engine { model, .. }): State<Engine>) -> Json<serde_json::Value> {
    let entry = json!({
        "id": model.name,
        "object": "model",
        "created": 0,
        "owned_by": "ibeam",
        "max_model_len": model.context_tokens,
    });
    Json(json!({ "object": "list", "data": [entry] }))
}

async fn chat(
    State(Engine { model, worker, .. }): State<Engine>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, ApiError> {
    let request: ChatRequest = serde_json::from_slice(&body?)
        .map_err(|error| Refusal::Invalid(format!("this is not a valid chat request: {error}")))?;
    let (streams, with_usage) = (request.streams(), request.wants_usage());
    let task = request.into_task()?;
    let job = tokio::task::spawn_blocking(move || Job::prepare(model, task))
        .await
        .map_err(|_| ApiError::failed("the engine crashed while preparing the prompt"))??;
    let completion = Completion::new(&model.name, worker.submit(job)?);
    if streams { Ok(completion.stream(with_usage)) } else { completion.collect().await }
}
