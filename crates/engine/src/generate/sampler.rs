//! Picks each token, within whatever constrains the reply.
//!
//! Checking a whole vocabulary against a grammar is slow, and the model's own choice nearly always
//! fits. So that choice is checked alone, and the others only when it fails.

use anyhow::{Context, Result};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;

use super::Refusal;
use crate::model::Model;
use crate::prompt::CALL_OPEN;

#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    /// Zero picks the likeliest token.
    pub temperature: f32,
    pub top_p: f32,
    pub seed: u32,
}

pub(super) struct Sampler {
    model: &'static Model,
    chooser: LlamaSampler,
    constraint: Constraint,
    /// Text that the next token must begin with, and that the client already has.
    owed: Vec<u8>,
    ends_at_controls: bool,
}

enum Constraint {
    None,
    /// `tail` is the end of the reply so far, where the opening tag may have begun.
    UntilCallOpens {
        grammar: LlamaSampler,
        tail: Vec<u8>,
    },
    Grammar(LlamaSampler),
}

impl Sampler {
    pub fn new(model: &'static Model, Sampling { temperature, top_p, seed }: Sampling) -> Self {
        let chooser = if temperature == 0.0 {
            LlamaSampler::greedy()
        } else {
            LlamaSampler::chain_simple([
                LlamaSampler::temp(temperature),
                LlamaSampler::top_p(top_p, 1),
                // To llama.cpp, the largest seed means a random one.
                LlamaSampler::dist(seed % u32::MAX),
            ])
        };
        Self {
            model,
            chooser,
            constraint: Constraint::None,
            owed: Vec::new(),
            ends_at_controls: false,
        }
    }

    /// Holds the reply to `grammar`, of which `prefill` is the part already written.
    pub fn constrain(&mut self, grammar: LlamaSampler, prefill: &str) -> Result<(), Refusal> {
        self.constraint = Constraint::Grammar(grammar);
        for token in self.model.weights.vocab().tokenize(prefill.as_bytes(), false, false) {
            if !self.allows(token) || self.accept(token).is_err() {
                let cause = "the last assistant message does not begin JSON that fits the schema \
                             and has no spaces between its values";
                return Err(Refusal::Invalid(cause.to_owned()));
            }
        }
        Ok(())
    }

    pub fn constrain_after_call_opens(&mut self, grammar: LlamaSampler) {
        self.constraint = Constraint::UntilCallOpens { grammar, tail: Vec::new() };
    }

    pub fn is_constrained(&self) -> bool {
        matches!(self.constraint, Constraint::Grammar(_))
    }

    /// Makes the first token one that starts with `text`.
    pub fn begin_with(&mut self, text: Vec<u8>) {
        self.owed = text;
    }

    pub fn owed(&self) -> &[u8] {
        &self.owed
    }

    /// Base models go on to another file or another gap, and name few tokens as ends.
    pub fn end_at_any_control_token(&mut self) {
        self.ends_at_controls = true;
    }

    pub fn is_end(&self, token: LlamaToken) -> bool {
        let vocab = self.model.weights.vocab();
        vocab.is_eog(token) || (self.ends_at_controls && vocab.is_control(token))
    }

    /// The token that follows the last pass's token at `position`, and the bytes that it adds to the reply.
    pub fn next(
        &mut self,
        context: &LlamaContext<'_>,
        position: i32,
    ) -> Result<(LlamaToken, &'static [u8])> {
        let mut token = self.chooser.sample(context, position);
        if !self.allows(token) {
            let mut candidates = context.token_data_array_ith(position);
            self.remove_forbidden(&mut candidates);
            anyhow::ensure!(!candidates.data.is_empty(), "no reply can fit the schema");
            self.chooser.apply(&mut candidates);
            token = candidates.selected_token().context("llama.cpp picked no token")?;
        }
        Ok((token, self.accept(token)?))
    }

    fn allows(&mut self, token: LlamaToken) -> bool {
        let mut alone = LlamaTokenDataArray::new(vec![LlamaTokenData::new(token, 0.0, 0.0)], false);
        self.remove_forbidden(&mut alone);
        !alone.data.is_empty()
    }

    fn remove_forbidden(&mut self, candidates: &mut LlamaTokenDataArray) {
        let (model, owed) = (self.model, &self.owed[..]);
        let added = |token: &LlamaTokenData| {
            // A control token may be spelt like the text that is owed, but is not that text.
            let is_text = || owed.is_empty() || !model.weights.vocab().is_control(token.id());
            model.piece(token.id()).strip_prefix(owed).filter(|_| is_text())
        };
        match &mut self.constraint {
            Constraint::None => candidates.data.retain(|token| added(token).is_some()),
            // The grammar starts with the next token, so this one must add nothing that it would
            // have to judge.
            Constraint::UntilCallOpens { tail, .. } => candidates.data.retain(|token| {
                added(token).is_some_and(|bytes| {
                    after_call_opens(&[tail, bytes].concat())
                        .is_none_or(|rest| rest.iter().all(|byte| b" \n".contains(byte)))
                })
            }),
            Constraint::Grammar(grammar) => {
                grammar.apply(candidates);
                candidates.data.retain(|token| token.logit().is_finite());
            }
        }
    }

    fn accept(&mut self, token: LlamaToken) -> Result<&'static [u8]> {
        let bytes = &self.model.piece(token)[std::mem::take(&mut self.owed).len()..];
        match &mut self.constraint {
            Constraint::None => {}
            Constraint::UntilCallOpens { grammar, tail } => {
                tail.extend_from_slice(bytes);
                if after_call_opens(tail).is_some() {
                    self.constraint = Constraint::Grammar(grammar.clone());
                } else {
                    tail.drain(..tail.len().saturating_sub(CALL_OPEN.len()));
                }
            }
            Constraint::Grammar(grammar) => grammar.try_accept(token)?,
        }
        Ok(bytes)
    }
}

fn after_call_opens(text: &[u8]) -> Option<&[u8]> {
    let start = text.windows(CALL_OPEN.len()).position(|window| window == CALL_OPEN.as_bytes())?;
    Some(&text[start + CALL_OPEN.len()..])
}
