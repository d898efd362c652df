//! Prepares a request for the worker. Whatever is wrong with it shows here, before any output.

use llama_cpp_2::token::LlamaToken;
use serde_json::Value as Json;

use super::healing::Healing;
use super::sampler::{Sampler, Sampling};
use super::{Outcome, Priority, grammar};
use crate::model::Model;
use crate::prompt::{CALL_OPEN, Document, Message, Tool};
use crate::reply::{Calls, ReplyParser};

/// What a chat request asks for, free of the wire format.
pub(crate) struct Task {
    pub messages: Vec<Message>,
    /// The start of the reply, which is continued and not repeated.
    pub prefill: String,
    pub tools: Vec<Tool>,
    pub format: Format,
}

/// How the reply is to be written, for any kind of request.
pub(crate) struct Manner {
    pub sampling: Sampling,
    pub stops: Vec<String>,
    pub is_one_line: bool,
    pub max_tokens: Option<usize>,
    /// Text that the reply may copy, besides the prompt. `None` turns all drafting off.
    pub prediction: Option<String>,
    /// Asks for each token's probability, and for this many of the likeliest in its place.
    pub scores: Option<usize>,
    pub priority: Priority,
}

pub(crate) enum Format {
    Text,
    Json(Json),
    /// Calls to these tools: from the start if `required`, or else after any text.
    Calls {
        tools: Vec<Tool>,
        required: bool,
        several: bool,
    },
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error(
        "this model's maximum context length is {limit} tokens, and the prompt takes {tokens}, \
         leaving no room for a reply; shorten it"
    )]
    TooLong { tokens: usize, limit: usize },
    #[error("too many requests are waiting for the model; try again shortly")]
    Busy,
}

pub(crate) struct Job {
    /// The prompt, and the reply so far.
    pub(super) tokens: Vec<LlamaToken>,
    /// Until the reply's first token has been chosen.
    pub(super) healing: Option<Healing>,
    pub(super) has_begun: bool,
    pub(super) outcome: Outcome,
    pub(super) priority: Priority,
    pub(super) sampler: Sampler,
    pub(super) parser: ReplyParser,
    pub(super) max_tokens: usize,
    pub(super) prediction: Option<String>,
    pub(super) scores: Option<usize>,
}

impl Job {
    pub fn chat(model: &'static Model, task: Task, manner: Manner) -> Result<Self, Refusal> {
        let template = model.template.as_ref().map_err(|cause| Refusal::Invalid(cause.clone()))?;
        let escape = |text: &str| model.tokenizer.escape(text);
        let mut text = template.render(&task.messages, &task.tools, &escape).map_err(|e| {
            Refusal::Invalid(format!("the model's chat template rejects these messages: {e}"))
        })?;
        text += &escape(&task.prefill);
        let calls = match task.format {
            Format::Text | Format::Json(_) => Calls::Never,
            Format::Calls { required: false, .. } => Calls::Possible,
            Format::Calls { required: true, .. } => Calls::Opened,
        };
        if calls == Calls::Opened {
            // Reading the tag takes a fraction of the time that writing it would.
            text += &format!("{CALL_OPEN}\n");
        }

        let prompt = model.tokenizer.tokenize(&model.weights.vocab(), &text);
        if prompt.is_empty() {
            return Err(Refusal::Invalid("the messages are empty".to_owned()));
        }
        let mut job = Self::new(model, prompt, manner, calls)?;
        let Self { tokens: prompt, sampler, .. } = &mut job;
        match &task.format {
            Format::Text => {}
            Format::Json(schema) => {
                sampler.constrain(grammar::json(model, schema)?, &task.prefill)?;
            }
            Format::Calls { tools, required: true, several } => {
                sampler.constrain(grammar::calls(model, tools, *several)?, "")?;
            }
            Format::Calls { tools, required: false, several } => {
                sampler.constrain_after_call_opens(grammar::calls(model, tools, *several)?);
            }
        }
        // A prefill usually ends where the model would not have ended a token: after a newline that
        // it writes together with the next line's indent, say. So let it choose that token again.
        if !sampler.is_constrained()
            && let [_, .., last] = prompt[..]
            && task.prefill.as_bytes().ends_with(model.piece(last))
        {
            prompt.pop();
            sampler.begin_with(model.piece(last).to_vec());
            job.outcome.prompt_tokens -= 1;
        }
        Ok(job)
    }

    pub fn completion(
        model: &'static Model,
        document: Document,
        manner: Manner,
    ) -> Result<Self, Refusal> {
        let (mut prompt, text) = document.lay_out(model)?;
        let healing = Healing::append(model, &mut prompt, &text);
        let mut job = Self::new(model, prompt, manner, Calls::Never)?;
        job.sampler.end_at_any_control_token();
        Ok(Self { healing, ..job })
    }

    fn new(
        model: &'static Model,
        prompt: Vec<LlamaToken>,
        manner: Manner,
        calls: Calls,
    ) -> Result<Self, Refusal> {
        let (tokens, limit) = (prompt.len(), model.context_for(manner.priority.role()) as usize);
        if tokens >= limit {
            return Err(Refusal::TooLong { tokens, limit });
        }
        let mut parser = ReplyParser::new(manner.stops, calls);
        if manner.is_one_line {
            parser.stop_after_one_line();
        }
        Ok(Self {
            tokens: prompt,
            healing: None,
            has_begun: false,
            outcome: Outcome { prompt_tokens: tokens, ..Outcome::default() },
            priority: manner.priority,
            sampler: Sampler::new(model, manner.sampling),
            prediction: manner.prediction,
            scores: manner.scores,
            parser,
            max_tokens: manner.max_tokens.unwrap_or(usize::MAX).min(limit - tokens),
        })
    }
}
