//! A generation's events as an OpenAI completion, whole or streamed.
//!
//! The response owns the events' receiver, so a client that leaves cancels the generation.

use std::convert::Infallible;
use std::time::{Duration, UNIX_EPOCH};

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::ApiError;
use crate::generate::{Event, Outcome, Score, Scores};
use crate::prompt::Call;
use crate::reply::Part;

/// Reading a long prompt can take minutes, which must not look like a dead connection.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

pub(super) struct Completion {
    envelope: Envelope,
    events: UnboundedReceiver<Event>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Chat,
    /// A legacy completion.
    Text,
}

struct Envelope {
    form: Form,
    id: String,
    created: u64,
    model: &'static str,
}

impl Completion {
    pub fn new(model: &'static str, form: Form, events: UnboundedReceiver<Event>) -> Self {
        let created = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let id = new_id(if form == Form::Chat { "chatcmpl-" } else { "cmpl-" });
        Self { envelope: Envelope { form, id, created, model }, events }
    }

    pub async fn collect(mut self) -> Result<Response, ApiError> {
        let (mut text, mut calls, mut scores) = (String::new(), Vec::new(), Vec::new());
        let outcome = loop {
            match self.events.recv().await {
                Some(Event::Part(Part::Text(more))) => text += &more,
                Some(Event::Part(Part::Call(call))) => calls.push(call_json(&call)),
                Some(Event::Scores(more)) => scores.push(more),
                Some(Event::Done(outcome)) => break outcome,
                Some(Event::Failed(message)) => return Err(ApiError::failed(message)),
                None => return Err(ApiError::failed("the engine crashed during the reply")),
            }
        };
        let finish_reason = finish_reason(&outcome, calls.len());
        let content = (!text.is_empty() || calls.is_empty()).then_some(text);
        let mut message = json!({ "role": "assistant", "content": content });
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let mut choices = self.envelope.choices("message", message, Some(finish_reason));
        if !scores.is_empty() {
            choices[0]["logprobs"] = self.envelope.logprobs(&scores);
        }
        let mut body = self.envelope.wrap("chat.completion", choices);
        body["usage"] = usage(&outcome);
        Ok(axum::Json(body).into_response())
    }

    /// A stream that fails has an `error` event and no `[DONE]`.
    pub fn stream(self, with_usage: bool) -> Response {
        let Self { envelope, events } = self;
        let opening = json!({ "role": "assistant", "content": "" });
        let first = (envelope.form == Form::Chat).then(|| envelope.chunk(opening, None));
        let mut calls = 0;
        let rest = UnboundedReceiverStream::new(events).flat_map(move |event| {
            stream::iter(match event {
                Event::Part(Part::Text(text)) => {
                    vec![envelope.chunk(json!({ "content": text }), None)]
                }
                Event::Part(Part::Call(call)) => {
                    let mut call = call_json(&call);
                    call["index"] = calls.into();
                    calls += 1;
                    vec![envelope.chunk(json!({ "tool_calls": [call] }), None)]
                }
                Event::Scores(scores) => vec![envelope.scores_chunk(scores)],
                Event::Done(outcome) => envelope.last_chunks(&outcome, calls, with_usage),
                Event::Failed(message) => vec![ApiError::failed(message).body().to_string()],
            })
        });
        let events = stream::iter(first)
            .chain(rest)
            .map(|data| Ok::<_, Infallible>(sse::Event::default().data(data)));
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)).into_response()
    }
}

impl Envelope {
    fn wrap(&self, object: &str, choices: Json) -> Json {
        let Self { form, id, created, model } = self;
        let object = if *form == Form::Chat { object } else { "text_completion" };
        json!({ "id": id, "object": object, "created": created, "model": model, "choices": choices })
    }

    /// A legacy completion has the message's text in place of the message.
    fn choices(&self, key: &str, message: Json, finish_reason: Option<&str>) -> Json {
        let (key, value) = match self.form {
            Form::Chat => (key, message),
            Form::Text => ("text", message["content"].as_str().unwrap_or_default().into()),
        };
        json!([{ "index": 0, key: value, "finish_reason": finish_reason }])
    }

    fn chunk(&self, delta: Json, finish_reason: Option<&str>) -> String {
        self.wrap("chat.completion.chunk", self.choices("delta", delta, finish_reason)).to_string()
    }

    /// Apart from the token's text, which may be held back as the start of a stop or a call.
    fn scores_chunk(&self, scores: Scores) -> String {
        let mut choices = self.choices("delta", json!({}), None);
        choices[0]["logprobs"] = self.logprobs(&[scores]);
        self.wrap("chat.completion.chunk", choices).to_string()
    }

    fn logprobs(&self, scores: &[Scores]) -> Json {
        let each = |field: fn(&Scores) -> Json| Json::from_iter(scores.iter().map(field));
        match self.form {
            Form::Chat => json!({ "content": each(scores_json) }),
            Form::Text => json!({
                "tokens": each(|it| String::from_utf8_lossy(it.chosen.bytes).into()),
                "token_logprobs": each(|it| it.chosen.log_probability.into()),
                "top_logprobs": each(|it| {
                    let best = it.best.iter();
                    best.map(|it| (String::from_utf8_lossy(it.bytes), it.log_probability)).collect()
                }),
            }),
        }
    }

    fn last_chunks(&self, outcome: &Outcome, calls: usize, with_usage: bool) -> Vec<String> {
        let mut chunks = vec![self.chunk(json!({}), Some(finish_reason(outcome, calls)))];
        if with_usage {
            let mut chunk = self.wrap("chat.completion.chunk", json!([]));
            chunk["usage"] = usage(outcome);
            chunks.push(chunk.to_string());
        }
        chunks.push("[DONE]".to_owned());
        chunks
    }
}

fn call_json(call: &Call) -> Json {
    let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
    json!({ "id": new_id("call_"), "type": "function", "function": function })
}

fn scores_json(scores: &Scores) -> Json {
    let entry = |Score { bytes, log_probability }: &Score| {
        let token = String::from_utf8_lossy(bytes);
        json!({ "token": token, "bytes": bytes, "logprob": log_probability })
    };
    let mut chosen = entry(&scores.chosen);
    chosen["top_logprobs"] = scores.best.iter().map(entry).collect();
    chosen
}

fn finish_reason(outcome: &Outcome, calls: usize) -> &'static str {
    match (outcome.hit_limit, calls) {
        (true, _) => "length",
        (false, 0) => "stop",
        (false, _) => "tool_calls",
    }
}

fn usage(outcome: &Outcome) -> Json {
    json!({
        "prompt_tokens": outcome.prompt_tokens,
        "completion_tokens": outcome.completion_tokens,
        "total_tokens": outcome.prompt_tokens + outcome.completion_tokens,
        "prompt_tokens_details": { "cached_tokens": outcome.cached_tokens },
        "completion_tokens_details": {
            "accepted_prediction_tokens": outcome.accepted_guesses,
            "rejected_prediction_tokens": outcome.rejected_guesses,
        },
    })
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}{:016x}", fastrand::u64(..))
}
