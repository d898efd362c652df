//! The vendors' dialects. Each turns a request into JSON, and its events into a reply.
//!
//! No I/O happens here. A message is rendered without regard to later ones, so a request's prefix
//! stays the same as its history grows and providers' caches hit.

mod anthropic;
mod calls;
mod gemini;
mod history;
mod model;
mod openai;
mod quirks;
mod responses;
mod unreadable;
mod written;

use ibeam_host::settings::Effort;
use ibeam_protocol::chat::ToolSchema;
use serde_json::Value;

use self::model::Dialect;
pub use self::model::Model;
pub use self::openai::is_on_fireworks;
pub use self::quirks::{Quirks, is_about_history};
use self::written::Written;
use crate::failure::{Failure, Kind};
use crate::{ChatEvent, ChatRequest, Message, ToolChoice};

/// Reads one reply.
pub trait Decoder: Send {
    /// Reads the data of one server-sent event. The terminal one adds `Finished`.
    fn read(&mut self, data: &str, events: &mut Events) -> Result<(), Failure>;

    /// The body ended without a terminal event. Adds `Finished`, or fails.
    fn end(&mut self, _events: &mut Events) -> Result<(), Failure> {
        Err(truncated())
    }
}

/// Decoded events that wait to be passed on, with `Began` before the first.
pub struct Events {
    began: bool,
    /// Whether the model is in the midst of reasoning that its API does not stream.
    pub is_thinking: bool,
    written: Option<Written>,
    waiting: Vec<ChatEvent>,
}

impl Events {
    fn new(request: &ChatRequest, may_write_calls: bool) -> Self {
        // A reply whose form was dictated is all text, whatever it looks like.
        let is_free = request.prefill.is_none() && request.json_schema.is_none();
        let tools = if request.tool_choice == ToolChoice::None { &[][..] } else { &request.tools };
        let written = (may_write_calls && is_free).then(|| Written::new(tools));
        Self { began: false, is_thinking: false, written, waiting: Vec::new() }
    }

    fn begin(&mut self) {
        if !std::mem::replace(&mut self.began, true) {
            self.waiting.push(ChatEvent::Began);
        }
    }

    fn push(&mut self, event: ChatEvent) {
        self.begin();
        match &mut self.written {
            Some(written) => written.pass(event, &mut self.waiting),
            None => self.waiting.push(event),
        }
    }

    fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.push(ChatEvent::Text(text.to_owned()));
        }
    }

    pub fn take(&mut self) -> Vec<ChatEvent> {
        std::mem::take(&mut self.waiting)
    }
}

/// The same throughout a conversation, so that its requests meet the same cache.
fn cache_key(request: &ChatRequest) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(request.system.as_bytes());
    if let Some(Message::User(task)) = request.messages.first() {
        hasher.update(task.as_bytes());
    }
    format!("{:.32}", hasher.finalize().to_hex())
}

fn effort_name(effort: Effort) -> &'static str {
    match effort {
        Effort::None => "none",
        Effort::Low => "low",
        Effort::Medium => "medium",
        Effort::High => "high",
    }
}

/// In tokens, within the range of every model that takes one.
fn thinking_budget(effort: Effort) -> u32 {
    match effort {
        Effort::None => 0,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 24_576,
    }
}

fn refuse_prefill(request: &ChatRequest) -> Result<(), Failure> {
    let detail = "this API cannot continue a reply, as profile = \"small\" needs it to";
    request.prefill.as_ref().map_or(Ok(()), |_| Err(Failure::new(Kind::Rejected, detail)))
}

fn parameters(tool: &ToolSchema) -> Result<Value, Failure> {
    serde_json::from_str(&tool.parameters).map_err(|error| {
        Failure::new(Kind::Rejected, format!("the schema of {} is not JSON: {error}", tool.name))
    })
}

fn parse_event(data: &str) -> Result<Value, Failure> {
    let event: Value = serde_json::from_str(data)
        .map_err(|error| Failure::new(Kind::Broken, format!("an event is not JSON: {error}")))?;
    if event["error"].is_null() { Ok(event) } else { Err(Failure::in_stream(&event)) }
}

/// A string field, which vendors leave out, set to null or leave empty as they please.
fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

fn count(field: &Value) -> u64 {
    field.as_u64().unwrap_or(0)
}

fn list(field: &Value) -> impl Iterator<Item = &Value> {
    field.as_array().into_iter().flatten()
}

fn truncated() -> Failure {
    Failure::new(Kind::Broken, "the stream ended before the reply did")
}
