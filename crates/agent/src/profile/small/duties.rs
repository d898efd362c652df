//! A small model's part in a background run, besides the edit itself.

use ibeam_models::ChatEvent;
use serde_json::json;

use super::{ANSWER_CONTEXT_BYTES, ANSWER_TOKENS, Events, Shown, SmallModel, say};
use crate::AgentError;

impl SmallModel<'_> {
    /// Its work always has the same shape, so ibeam can say more truly than the model what it will do.
    pub(super) fn plan(&self) -> Result<Events, AgentError> {
        let places = Vec::from_iter(self.offered()?.iter().map(|file| file.place())).join(" or ");
        Ok(say(format!(
            "1. Rewrite one block as the task says, most likely {places}.\n\
             2. Run the checks.\n\n\
             This model is too small for more than that."
        )))
    }

    pub(super) fn review(&self, diff: &str) -> Result<Events, AgentError> {
        let hunks = diff.find("\n--- ").map_or(diff, |start| &diff[start + 1..]);
        if hunks.len() > ANSWER_CONTEXT_BYTES {
            return Ok(say("The change is too long for this model to read.".to_owned()));
        }
        let mut request = self.request("small_review.j2", json!({ "diff": hunks }))?;
        request.max_tokens = Some(ANSWER_TOKENS);
        request.stop = vec!["\n".to_owned()];
        Ok(self.ask(request, Shown::After(String::new()), |said, _| {
            let first = said.split(|it: char| !it.is_alphabetic()).find(|word| !word.is_empty());
            let verdict = match first.unwrap_or_default().to_lowercase().as_str() {
                "yes" => "\n\nVERDICT: approve",
                "no" => "\n\nVERDICT: changes needed",
                _ => "",
            };
            Ok(ChatEvent::Text(verdict.to_owned()))
        }))
    }
}
