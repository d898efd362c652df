//! The HTTP routes.

mod completion;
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

use self::completion::CompletionRequest;
use self::error::ApiError;
use self::request::{ChatRequest, Delivery};
use self::response::{Completion, Form};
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
        .route("/v1/completions", post(complete))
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
    State(engine): State<Engine>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, ApiError> {
    let request: ChatRequest = serde_json::from_slice(&body?)
        .map_err(|error| Refusal::Invalid(format!("this is not a valid chat request: {error}")))?;
    let delivery = request.options.delivery();
    let (task, manner) = request.into_task()?;
    engine.answer(Form::Chat, delivery, |model| Job::chat(model, task, manner)).await
}

async fn complete(
    State(engine): State<Engine>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, ApiError> {
    let request: CompletionRequest = serde_json::from_slice(&body?).map_err(|error| {
        Refusal::Invalid(format!("this is not a valid completion request: {error}"))
    })?;
    let delivery = request.options.delivery();
    let (document, manner) = request.into_task()?;
    engine.answer(Form::Text, delivery, |model| Job::completion(model, document, manner)).await
}

impl Engine {
    async fn answer(
        self,
        form: Form,
        delivery: Delivery,
        prepare: impl FnOnce(&'static Model) -> Result<Job, Refusal> + Send + 'static,
    ) -> Result<Response, ApiError> {
        let Self { model, worker, .. } = self;
        let job = tokio::task::spawn_blocking(move || prepare(model))
            .await
            .map_err(|_| ApiError::failed("the engine crashed while preparing the prompt"))??;
        let completion = Completion::new(&model.name, form, worker.submit(job)?);
        match delivery {
            Delivery::Whole => completion.collect().await,
            Delivery::Stream { with_usage } => Ok(completion.stream(with_usage)),
        }
    }
}
