//! Lets the model choose the last tokens of a text again.
//!
//! Typing stops in the middle of a token: `ret` is on the way to `return`, but a model that reads
//! it as a token takes it for a whole word. The token that reaches the text's end may begin at any
//! of the last few boundaries. One pass gives the logits at all of them, and the likeliest wins.

use llama_cpp_2::token::LlamaToken;

use super::scores::log_sum;
use crate::model::Model;

/// Half-typed words seldom fall into more tokens.
const MAX_TOKENS_BACK: usize = 4;

pub(super) struct Healing {
    /// Never empty. In the order of the text.
    boundaries: Vec<Boundary>,
}

pub(super) struct Boundary {
    /// How many of the prompt's tokens come before it. Never zero.
    pub kept: usize,
    /// The text after it.
    pub owed: Vec<u8>,
    /// The tokens that begin with that text.
    covers: &'static [LlamaToken],
}

impl Healing {
    /// Adds the tokens of `text` to `prompt`, less any end that the reply is left to write.
    pub fn append(model: &'static Model, prompt: &mut Vec<LlamaToken>, text: &str) -> Option<Self> {
        let start = prompt.len();
        let mut owed = Vec::new();
        // Where blanks are cut depends on what follows: a word takes the last space for itself.
        if text.ends_with([' ', '\t', '\n']) {
            prompt.extend(model.text_tokens(&format!("{text}x")));
            owed.extend(prompt.pop().map(|last| model.piece(last)).unwrap_or_default());
            owed.pop();
        } else {
            prompt.extend(model.text_tokens(text));
        }
        let mut boundaries = Vec::new();
        for kept in (start.max(1)..=prompt.len()).rev().take(MAX_TOKENS_BACK + 1) {
            owed.splice(..0, prompt.get(kept).map_or(&[][..], |&it| model.piece(it)).to_vec());
            let covers = model.tokens_starting_with(&owed);
            if !owed.is_empty() && !covers.is_empty() {
                boundaries.insert(0, Boundary { kept, owed: owed.clone(), covers });
            }
        }
        if !model.can_rewind() {
            boundaries.drain(..boundaries.len().saturating_sub(1));
            prompt.truncate(boundaries.first().map_or(prompt.len(), |only| only.kept));
        }
        if boundaries.is_empty() {
            prompt.truncate(start);
            prompt.extend(model.text_tokens(text));
        }
        (!boundaries.is_empty()).then_some(Self { boundaries })
    }

    /// The fewest of the prompt's tokens that may be kept.
    pub fn earliest(&self) -> usize {
        self.boundaries[0].kept
    }

    /// `logits` gives those that follow so many of the prompt's tokens.
    pub fn choose<'a>(
        mut self,
        prompt: &[LlamaToken],
        logits: impl Fn(usize) -> &'a [f32],
    ) -> Boundary {
        // Both are logarithms of probabilities, given the text up to the earliest boundary.
        let (mut path, mut best) = (0.0, (f32::MIN, 0));
        let last = self.boundaries[self.boundaries.len() - 1].kept;
        for kept in (self.earliest()..=last).filter(|_| self.boundaries.len() > 1) {
            let logits = logits(kept);
            let all = log_sum(logits.iter().copied());
            if let Some(index) = self.boundaries.iter().position(|it| it.kept == kept) {
                let covers = self.boundaries[index].covers.iter();
                let chance = path + log_sum(covers.map(|token| logits[token.0 as usize])) - all;
                if chance > best.0 {
                    best = (chance, index);
                }
            }
            path += prompt.get(kept).map_or(0.0, |token| logits[token.0 as usize] - all);
        }
        self.boundaries.swap_remove(best.1)
    }
}
