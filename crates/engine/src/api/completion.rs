//! A request for OpenAI's legacy completions, with our own fields for Tab.

use serde::Deserialize;

use super::request::{MAX_TOP_LOGPROBS, Options, require};
use crate::generate::{Manner, Priority, Refusal};
use crate::prompt::{Document, Related, Segment};

/// OpenAI's own default.
const DEFAULT_MAX_TOKENS: usize = 16;

#[derive(Deserialize)]
pub(super) struct CompletionRequest {
    prompt: Prompt,
    suffix: Option<String>,
    max_tokens: Option<usize>,
    logprobs: Option<usize>,
    middle: Option<String>,
    filename: Option<String>,
    input_extra: Option<Vec<Related>>,
    one_line: Option<bool>,
    priority: Option<Priority>,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`prompt` must be a string, or a list of parts that each have `text` or `marker`"
)]
enum Prompt {
    Whole(String),
    Segments(Vec<Segment>),
}

impl CompletionRequest {
    pub fn into_task(self) -> Result<(Document, Manner), Refusal> {
        require(self.logprobs <= Some(MAX_TOP_LOGPROBS), "`logprobs` must be from 0 to 20")?;
        let document = Document {
            prefix: match self.prompt {
                Prompt::Whole(text) => vec![Segment::Text(text)],
                Prompt::Segments(segments) => segments,
            },
            suffix: self.suffix,
            middle: self.middle.unwrap_or_default(),
            filename: self.filename,
            related: self.input_extra.unwrap_or_default(),
        };
        let manner = Manner {
            max_tokens: Some(self.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS)),
            scores: self.logprobs,
            is_one_line: self.one_line == Some(true),
            priority: self.priority.unwrap_or_default(),
            ..self.options.into_manner()?
        };
        Ok((document, manner))
    }
}
