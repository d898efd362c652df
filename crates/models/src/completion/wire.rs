//! One attempt at OpenAI's legacy completions, in the forms that Mistral and the engine take too.

use std::num::NonZeroU32;

use http::header;
use ibeam_host::settings::Api;
use ibeam_protocol::chat::Usage;
use ibeam_protocol::tab::Score;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Arrival, Completion, File, Form, Part};
use crate::api::{Quirks, is_on_fireworks};
use crate::failure::{Failure, Kind};
use crate::relay::Chunk;
use crate::sse::Splitter;
use crate::target::Endpoint;
use crate::transport::Body;
use crate::{Finish, Turn};

const MAX_ERROR_BYTES: usize = 64 << 10;

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    prompt: Prompt<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suffix: Option<&'a str>,
    max_tokens: u32,
    stream: bool,
    #[serde(flatten)]
    optional: &'a Value,
    #[serde(flatten)]
    engine: Option<ForEngine<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Prompt<'a> {
    Text(&'a str),
    Parts(&'a [Part]),
}

#[derive(Default, Serialize)]
struct ForEngine<'a> {
    filename: &'a str,
    middle: &'a str,
    input_extra: &'a [File<'a>],
    one_line: bool,
    priority: &'static str,
    logprobs: Option<u8>,
}

impl<'a> Request<'a> {
    fn new(turn: &'a Turn, asked: &'a Completion<'a>, optional: &'a Value) -> Self {
        let priority = if asked.gives_way { "ahead" } else { "tab" };
        let (one_line, logprobs) = (asked.bounds.one_line, asked.is_scored.then_some(0));
        let mut engine = ForEngine { one_line, priority, logprobs, ..Default::default() };
        let (prompt, suffix) = match &asked.form {
            Form::Text { prompt, suffix } | Form::Fim { prompt, suffix } => {
                (Prompt::Text(prompt), suffix.as_deref())
            }
            Form::Chat { prompt, .. } => (Prompt::Text(prompt), None),
            Form::Middle { files, path, prefix, suffix, typed } => {
                (engine.input_extra, engine.filename, engine.middle) = (files, path, typed);
                (Prompt::Text(prefix), Some(*suffix))
            }
            Form::Parts(parts) => (Prompt::Parts(parts), None),
        };
        let settings = turn.settings();
        let is_engine = settings.api == Api::Engine;
        // Other servers refuse to write nothing.
        let tokens = asked.max_tokens.max(u32::from(!is_engine));
        Self {
            model: turn.target().model_name(),
            prompt,
            suffix,
            max_tokens: tokens.min(settings.output_tokens.map_or(u32::MAX, NonZeroU32::get)),
            stream: true,
            optional,
            engine: is_engine.then_some(engine),
        }
    }
}

/// The fields that a request can do without, less those that this server is known to reject.
fn optional_fields(turn: &Turn, asked: &Completion<'_>, quirks: &Quirks) -> Value {
    let predicts =
        turn.settings().api == Api::Engine || is_on_fireworks(turn.target().model_name());
    let prediction = asked.prediction.filter(|text| predicts && !text.is_empty());
    let is_fim = matches!(asked.form, Form::Fim { .. });
    let fields = [
        ("temperature", Some(json!(0))),
        ("stop", (!asked.bounds.stop.is_empty()).then(|| json!(asked.bounds.stop))),
        ("stream_options", (!is_fim).then(|| json!({"include_usage": true}))),
        ("prediction", prediction.map(|content| json!({"type": "content", "content": content}))),
    ];
    let taken = fields.into_iter().filter(|(name, _)| !quirks.omits(name));
    taken.filter_map(|(name, value)| Some((name, value?))).collect()
}

pub struct Events {
    body: Body,
    splitter: Splitter,
    finish: Option<Finish>,
    usage: Option<Usage>,
    has_chunks: bool,
    bytes_written: usize,
    /// Those that nobody has taken yet.
    pub scores: Vec<Score>,
}

impl Events {
    /// Sends the request, and again without any optional field that the server rejects.
    pub async fn open(turn: &Turn, asked: &Completion<'_>) -> Result<Self, Failure> {
        let target = turn.target();
        let is_fim = matches!(asked.form, Form::Fim { .. });
        let endpoint = if is_fim { Endpoint::Fim } else { Endpoint::Completions };
        let (mut quirks, mut has_learned) = (target.quirks().clone(), false);
        loop {
            let optional = optional_fields(turn, asked, &quirks);
            let json = serde_json::to_vec(&Request::new(turn, asked, &optional));
            let json = json.map_err(|error| Failure::new(Kind::Rejected, error.to_string()))?;
            let (head, body) =
                target.post_to(turn.transport(), endpoint, json.into()).await?.into_parts();
            turn.note_limits(&head.headers);
            if head.status.is_success() && is_event_stream(&head.headers) {
                if has_learned {
                    *target.quirks() = quirks;
                }
                let (splitter, finish, usage, has_chunks, bytes_written, scores) =
                    Default::default();
                return Ok(Self {
                    body,
                    splitter,
                    finish,
                    usage,
                    has_chunks,
                    bytes_written,
                    scores,
                });
            }
            let text = body.text(MAX_ERROR_BYTES).await;
            let failure = Failure::of_response(head.status, &head.headers, &text);
            has_learned =
                failure.kind == Kind::Rejected && quirks.learn(&failure.complaint(), &optional);
            if !has_learned {
                return Err(failure);
            }
        }
    }

    /// Nothing is lost if the call is dropped.
    pub async fn read(&mut self) -> Result<Arrival, Failure> {
        let piece = self.body.next().await?;
        let events = match &piece {
            Some(bytes) => self.splitter.push(bytes)?,
            None => Vec::from_iter(self.splitter.finish()),
        };
        let mut text = String::new();
        for data in &events {
            if data.trim() == "[DONE]" {
                self.finish = self.finish.or(self.has_chunks.then_some(Finish::Stop));
                return self.end(text);
            }
            let chunk = Chunk::read(data.as_bytes())?;
            let (start, more) = (self.bytes_written as u32, chunk.text().unwrap_or_default());
            let scores = chunk.log_probabilities().into_iter().flatten();
            self.scores.extend(scores.map(|log_probability| Score { start, log_probability }));
            self.bytes_written += more.len();
            text.push_str(&more);
            self.finish = chunk.finish().or(self.finish);
            self.usage = chunk.usage().or(self.usage);
            self.has_chunks |= chunk.has_results();
        }
        match piece {
            Some(_) => Ok(Arrival { has_begun: !text.is_empty(), text, end: None }),
            None => self.end(text),
        }
    }

    fn end(&self, text: String) -> Result<Arrival, Failure> {
        let broken = || Failure::new(Kind::Broken, "the stream ended before the reply did");
        let finish = self.finish.ok_or_else(broken)?;
        Ok(Arrival { text, has_begun: true, end: Some((finish, self.usage)) })
    }

    pub fn release(self) {
        self.body.release();
    }
}

fn is_event_stream(headers: &http::HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE);
    content_type
        .is_none_or(|it| it.as_bytes().to_ascii_lowercase().starts_with(b"text/event-stream"))
}
