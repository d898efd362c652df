//! The little that the gateway reads of a reply which it passes through, or of one of its chunks.

use ibeam_protocol::chat::Usage;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::Finish;
use crate::failure::{Failure, Kind};

#[derive(Deserialize)]
pub struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    /// Embeddings.
    data: Option<IgnoredAny>,
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Output<'a>>,
    #[serde(borrow)]
    message: Option<Output<'a>>,
    text: Option<&'a RawValue>,
    logprobs: Option<&'a RawValue>,
    finish_reason: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Logprobs {
    token_logprobs: Vec<f32>,
}

/// Wherever servers put what the model writes.
#[derive(Deserialize)]
struct Output<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    reasoning: Option<&'a RawValue>,
    reasoning_content: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    tool_calls: Option<&'a RawValue>,
    function_call: Option<&'a RawValue>,
    audio: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptCounts>,
}

#[derive(Default, Deserialize)]
struct PromptCounts {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
}

impl<'a> Chunk<'a> {
    /// Fails if it reports a failure, as some do inside a 200.
    pub fn read(json: &'a [u8]) -> Result<Self, Failure> {
        let broken = |detail: String| Failure::new(Kind::Broken, detail);
        let chunk: Self = serde_json::from_slice(json)
            .map_err(|error| broken(format!("it sent something other than a reply: {error}")))?;
        if chunk.error.is_some() {
            return Err(Failure::in_stream(&serde_json::from_slice(json).unwrap_or_default()));
        }
        let is_failure =
            |it: &&str| matches!(*it, "error" | "abort" | "insufficient_system_resource");
        if let Some(reason) = chunk.finish_reasons().find(is_failure) {
            return Err(broken(format!("it finished with \"{reason}\"")));
        }
        Ok(chunk)
    }

    fn choices(&self) -> impl Iterator<Item = &Choice<'a>> {
        self.choices.iter().flatten()
    }

    fn finish_reasons(&self) -> impl Iterator<Item = &'a str> {
        let reasons = self.choices().filter_map(|choice| choice.finish_reason);
        reasons.map(|reason| reason.get().trim_matches('"')).filter(|reason| !reason.is_empty())
    }

    pub fn finishes(&self) -> bool {
        self.finish_reasons().next().is_some()
    }

    pub fn finish(&self) -> Option<Finish> {
        let is_limit = |reason| matches!(reason, "length" | "model_length");
        self.finish_reasons()
            .next()
            .map(|it| if is_limit(it) { Finish::Length } else { Finish::Stop })
    }

    /// Of a completion, which Mistral sends as it does a chat.
    pub fn text(&self) -> Option<String> {
        let choice = self.choices().next()?;
        serde_json::from_str(choice.text.or_else(|| choice.delta.as_ref()?.content)?.get()).ok()
    }

    /// Of a completion's tokens.
    pub fn log_probabilities(&self) -> Option<Vec<f32>> {
        let json = self.choices().next()?.logprobs?.get();
        serde_json::from_str::<Logprobs>(json).ok().map(|it| it.token_logprobs)
    }

    pub fn has_results(&self) -> bool {
        self.choices().next().is_some() || self.data.is_some()
    }

    /// Of all that the model wrote in it. Zero for a chunk that has only a role.
    pub fn written_bytes(&self) -> usize {
        let written = self.choices().flat_map(|choice| {
            let outputs = choice.delta.iter().chain(&choice.message);
            let fields = outputs.flat_map(|it| {
                let reasoning = it.reasoning.or(it.reasoning_content);
                [it.content, reasoning, it.refusal, it.tool_calls, it.function_call, it.audio]
            });
            fields.chain([choice.text]).flatten()
        });
        // Less its quotes or brackets.
        written.map(|value| value.get().len().saturating_sub(2)).sum()
    }

    pub fn usage(&self) -> Option<Usage> {
        let counts = self.usage.as_ref()?;
        let none = PromptCounts::default();
        let prompt = counts.prompt_tokens_details.as_ref().unwrap_or(&none);
        Some(Usage {
            input_tokens: counts.prompt_tokens?,
            cached_tokens: prompt.cached_tokens.unwrap_or(0),
            cache_write_tokens: prompt.cache_write_tokens.unwrap_or(0),
            output_tokens: counts.completion_tokens.unwrap_or(0),
            ..Usage::default()
        })
    }
}
