//! The OpenAI-compatible routes: HTTP's part. The router's part is `ibeam_models::relay`.

mod body;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Json, Router};
use futures::StreamExt;
use ibeam_host::settings::Preference;
use ibeam_models::relay::{self, Answer, ApiError, Content, Terms};
use ibeam_models::{Priority, Work};
use serde_json::{Value, json};

pub(crate) use self::body::discard;
use crate::Server;
use crate::caller::{Caller, Member};

const PREFIX: &str = "/v1/";
const DEPLOYMENT: HeaderName = HeaderName::from_static("x-ibeam-deployment");
const REASON: HeaderName = HeaderName::from_static("x-ibeam-reason");
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// A user with more at once than this is not typing, and must not go ahead of everyone else.
const TYPING_CALLS: usize = 8;

const PRIORITIES: &[(&str, Priority)] = &[
    ("tab", Priority::Tab),
    ("interactive", Priority::Interactive),
    ("background", Priority::Background),
    ("indexing", Priority::Indexing),
];
const PREFERENCES: &[(&str, Preference)] =
    &[("speed", Preference::Speed), ("cost", Preference::Cost), ("balanced", Preference::Balanced)];

pub(crate) fn routes(server: &Arc<Server>) -> Router {
    let relaying = |work| {
        post(
            move |State(server): State<Arc<Server>>,
                  Extension(caller): Extension<Caller>,
                  request: Request| async move {
                server.relay(&caller, work, request).await.unwrap_or_else(|error| refusal(&error))
            },
        )
    };
    Router::new()
        .route("/v1/chat/completions", relaying(Work::Chat))
        .route("/v1/completions", relaying(Work::Completion))
        .route("/v1/embeddings", relaying(Work::Embedding))
        .route("/v1/models", get(models))
        // A model's name may hold slashes.
        .route("/v1/models/{*name}", get(model))
        .method_not_allowed_fallback(async |method, uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .route(
            "/v1/{*rest}",
            any(async |method, uri| no_route(StatusCode::NOT_FOUND, &method, &uri)),
        )
        .with_state(server.clone())
}

pub(crate) fn serves(uri: &Uri) -> bool {
    uri.path().starts_with(PREFIX)
}

impl Server {
    async fn relay(
        &self,
        caller: &Caller,
        work: Work,
        request: Request,
    ) -> Result<Response, ApiError> {
        let call = self.calls.begin();
        let (head, body) = request.into_parts();
        let body = body::read(&head.headers, body).await?;
        let mut priority =
            chosen(&head.headers, "x-ibeam-priority", PRIORITIES)?.unwrap_or_default();
        let is_many =
            |it: &Arc<Member>| it.company.compartments.gateway_calls_of(it) > TYPING_CALLS;
        if priority == Priority::Tab && caller.member().is_some_and(is_many) {
            priority = Priority::Interactive;
        }
        let terms =
            Terms { priority, preference: chosen(&head.headers, "x-ibeam-prefer", PREFERENCES)? };
        drop(head);
        self.keep_up_with_settings();
        let router = caller.router(&self.router);
        let Answer { choice, content } = relay::answer(&router, work, &body, terms).await?;

        let mut response = match content {
            Content::Json(json) => with_type(JSON, json.into()),
            Content::Events(events) => {
                let events = events.map(move |events| {
                    let _lasts_as_long = &call;
                    Ok::<_, Infallible>(events)
                });
                let content_type = HeaderValue::from_static("text/event-stream");
                let mut response = with_type(content_type, Body::from_stream(events));
                let headers = response.headers_mut();
                headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
                // Or an nginx in front would hold the events back.
                headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
                response
            }
        };
        for (name, text) in [(DEPLOYMENT, choice.deployment), (REASON, choice.reason)] {
            response.headers_mut().extend(printable(text).map(|value| (name, value)));
        }
        Ok(response)
    }
}

async fn models(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
) -> Json<Value> {
    server.keep_up_with_settings();
    let names = caller.router(&server.router).model_names().await;
    let models: Vec<_> = names.iter().map(|it| listing(it)).collect();
    Json(json!({"object": "list", "data": models}))
}

async fn model(
    State(server): State<Arc<Server>>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
) -> Response {
    server.keep_up_with_settings();
    if caller.router(&server.router).model_names().await.contains(&name) {
        return Json(listing(&name)).into_response();
    }
    let message =
        format!("there is no model \"{name:.200}\"; GET /v1/models lists those there are");
    refusal(&ApiError::new(StatusCode::NOT_FOUND, "model_not_found", message))
}

fn listing(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "ibeam"})
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> Response {
    let message = format!(
        "ibeam has no route {method} {:.200}; use POST /v1/chat/completions, /v1/completions or \
         /v1/embeddings, or GET /v1/models",
        uri.path()
    );
    refusal(&ApiError::new(status, "unknown_url", message))
}

fn chosen<T: Copy>(
    headers: &HeaderMap,
    name: &'static str,
    choices: &[(&str, T)],
) -> Result<Option<T>, ApiError> {
    let Some(value) = headers.get(HeaderName::from_static(name)) else { return Ok(None) };
    let choice =
        choices.iter().find(|(word, _)| value.as_bytes().eq_ignore_ascii_case(word.as_bytes()));
    choice.map(|(_, choice)| Some(*choice)).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        ApiError::invalid(name, format!("the header {name} must be one of {}", words.join(", ")))
    })
}

pub(crate) fn refusal(error: &ApiError) -> Response {
    let mut response = with_type(JSON, error.json().into());
    *response.status_mut() = error.status;
    let headers = response.headers_mut();
    if let Some(wait) = error.retry_after {
        let milliseconds = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX).max(1);
        headers.insert(header::RETRY_AFTER, milliseconds.div_ceil(1000).into());
        headers.insert("retry-after-ms", milliseconds.into());
    }
    if error.is_lasting {
        headers.insert("x-should-retry", HeaderValue::from_static("false"));
    }
    response
}

fn with_type(content_type: HeaderValue, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    response
}

/// Clients disagree on what other bytes in a header mean, so those are escaped.
fn printable(text: String) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    HeaderValue::try_from(if is_plain { text } else { text.escape_default().to_string() }).ok()
}
