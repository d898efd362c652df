//! A chat request as OpenAI defines it. Unknown fields are ignored, and `null` means absent.

use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::generate::{Format, Manner, Priority, Refusal, Sampling, Task};
use crate::prompt::{Call, Message, Role, Tool};

const MAX_PREDICTION_BYTES: usize = 1 << 20;
pub(super) const MAX_TOP_LOGPROBS: usize = 20;

#[derive(Deserialize)]
pub(super) struct ChatRequest {
    messages: Vec<WireMessage>,
    tools: Option<Vec<Function<Tool>>>,
    tool_choice: Option<ToolChoice>,
    parallel_tool_calls: Option<bool>,
    response_format: Option<ResponseFormat>,
    max_tokens: Option<NonZeroUsize>,
    max_completion_tokens: Option<NonZeroUsize>,
    logprobs: Option<bool>,
    top_logprobs: Option<usize>,
    #[serde(flatten)]
    pub options: Options,
}

/// The fields that a chat shares with a completion.
#[derive(Deserialize)]
pub(super) struct Options {
    temperature: Option<f32>,
    top_p: Option<f32>,
    seed: Option<i64>,
    stop: Option<Stop>,
    prediction: Option<Prediction>,
    /// Our own field.
    speculate: Option<bool>,
    n: Option<u32>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
}

#[derive(Deserialize)]
struct WireMessage {
    role: Role,
    content: Option<Content>,
    tool_calls: Option<Vec<Function<WireCall>>>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`content` must be a string or text parts; this model reads only text"
)]
enum Content {
    Whole(String),
    Parts(Vec<TextPart>),
}

#[derive(Deserialize)]
struct Prediction {
    content: Content,
}

#[derive(Deserialize)]
struct TextPart {
    text: String,
}

#[derive(Deserialize)]
struct Function<T> {
    function: T,
}

#[derive(Deserialize)]
struct WireCall {
    name: String,
    arguments: String,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`tool_choice` must be none, auto, required or a named function")]
enum ToolChoice {
    Mode(ToolMode),
    Named(Function<Name>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ToolMode {
    None,
    Auto,
    Required,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ResponseFormat {
    Text,
    JsonObject,
    JsonSchema { json_schema: Schema },
}

#[derive(Deserialize)]
struct Schema {
    schema: Json,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`stop` must be a string or a list of strings")]
enum Stop {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

pub(super) enum Delivery {
    Whole,
    Stream { with_usage: bool },
}

impl Options {
    pub fn delivery(&self) -> Delivery {
        let with_usage = self.stream_options.as_ref().and_then(|it| it.include_usage) == Some(true);
        if self.stream == Some(true) { Delivery::Stream { with_usage } } else { Delivery::Whole }
    }

    pub fn into_manner(self) -> Result<Manner, Refusal> {
        require(self.n.is_none_or(|n| n == 1), "`n` must be 1; send several requests for more")?;
        let sampling = Sampling {
            temperature: self.temperature.unwrap_or(0.0),
            top_p: self.top_p.unwrap_or(1.0),
            seed: self.seed.map_or_else(|| fastrand::u32(..), |seed| (seed ^ (seed >> 32)) as u32),
        };
        require((0.0..=2.0).contains(&sampling.temperature), "`temperature` must be from 0 to 2")?;
        require((0.0..=1.0).contains(&sampling.top_p), "`top_p` must be from 0 to 1")?;
        let prediction = self.prediction.map(|it| it.content.into_text()).unwrap_or_default();
        require(prediction.len() <= MAX_PREDICTION_BYTES, "`prediction` is over 1 MiB; send less")?;
        Ok(Manner {
            sampling,
            stops: match self.stop {
                None => Vec::new(),
                Some(Stop::One(stop)) => vec![stop],
                Some(Stop::Several(stops)) => stops,
            },
            is_one_line: false,
            max_tokens: None,
            prediction: (self.speculate != Some(false)).then_some(prediction),
            scores: None,
            priority: Priority::Normal,
        })
    }
}

impl ChatRequest {
    pub fn into_task(mut self) -> Result<(Task, Manner), Refusal> {
        let tools: Vec<_> = self.tools.take().into_iter().flatten().map(|t| t.function).collect();
        let format = self.format(&tools)?;
        let mut messages: Vec<_> = self.messages.into_iter().map(Message::from).collect();
        let prefill = messages.pop_if(|last| last.role == Role::Assistant);
        require(!messages.is_empty(), "`messages` needs a message for the model to answer")?;
        require(
            prefill.as_ref().is_none_or(|message| message.calls.is_empty()),
            "the last message has tool calls; add a `tool` message with each one's result",
        )?;
        let alternatives = self.top_logprobs.unwrap_or(0);
        require(alternatives <= MAX_TOP_LOGPROBS, "`top_logprobs` must be from 0 to 20")?;
        let manner = Manner {
            scores: (self.logprobs == Some(true)).then_some(alternatives),
            max_tokens: self.max_completion_tokens.or(self.max_tokens).map(NonZeroUsize::get),
            ..self.options.into_manner()?
        };
        let prefill = prefill.map(|message| message.content).unwrap_or_default();
        Ok((Task { messages, prefill, tools, format }, manner))
    }

    /// A demand for a call outranks `response_format`, which outranks an optional call.
    fn format(&self, tools: &[Tool]) -> Result<Format, Refusal> {
        let several = self.parallel_tool_calls != Some(false);
        Ok(match (&self.tool_choice, &self.response_format) {
            (Some(ToolChoice::Named(Function { function })), _) => {
                let tools = Vec::from_iter(tools.iter().find(|t| t.name == function.name).cloned());
                require(!tools.is_empty(), "`tool_choice` names a function that `tools` lacks")?;
                Format::Calls { tools, required: true, several: false }
            }
            (Some(ToolChoice::Mode(ToolMode::Required)), _) => {
                require(!tools.is_empty(), "`tool_choice` requires a call, but `tools` is empty")?;
                Format::Calls { tools: tools.to_vec(), required: true, several }
            }
            (_, Some(ResponseFormat::JsonObject)) => Format::Json(json!({ "type": "object" })),
            (_, Some(ResponseFormat::JsonSchema { json_schema })) => {
                Format::Json(json_schema.schema.clone())
            }
            (None | Some(ToolChoice::Mode(ToolMode::Auto)), _) if !tools.is_empty() => {
                Format::Calls { tools: tools.to_vec(), required: false, several }
            }
            _ => Format::Text,
        })
    }
}

impl Content {
    fn into_text(self) -> String {
        match self {
            Self::Whole(text) => text,
            Self::Parts(parts) => parts.into_iter().map(|part| part.text).collect(),
        }
    }
}

impl From<WireMessage> for Message {
    fn from(message: WireMessage) -> Self {
        let content = message.content.map(Content::into_text).unwrap_or_default();
        let calls = message.tool_calls.into_iter().flatten().map(|Function { function }| Call {
            name: function.name,
            // Another model may have written a broken call earlier; it is shown as it was.
            arguments: serde_json::from_str(&function.arguments)
                .unwrap_or(Json::String(function.arguments)),
        });
        Self { role: message.role, content, calls: calls.collect() }
    }
}

pub(super) fn require(condition: bool, otherwise: &str) -> Result<(), Refusal> {
    if condition { Ok(()) } else { Err(Refusal::Invalid(otherwise.to_owned())) }
}
