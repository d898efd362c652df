//! Tells a template's control tokens from text that merely looks like them.
//!
//! A template mixes both into one string. So look-alikes are broken up beforehand with a marker
//! that no request can guess, and the marker is removed once the real ones have been found.

use std::cmp::Reverse;
use std::collections::HashMap;

use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::vocab::LlamaVocab;
use regex::{Captures, Regex};

pub(crate) struct Tokenizer {
    controls: HashMap<String, LlamaToken>,
    any_control: Regex,
    marker: String,
}

impl Tokenizer {
    pub fn new(controls: impl Iterator<Item = (String, LlamaToken)>) -> Result<Self, regex::Error> {
        let controls: HashMap<_, _> = controls.filter(|(text, _)| !text.is_empty()).collect();
        let mut longest_first: Vec<_> = controls.keys().collect();
        longest_first.sort_by_key(|text| Reverse(text.len()));
        let mut patterns: Vec<_> = longest_first.iter().map(|text| regex::escape(text)).collect();
        // It matches nothing, whereas an empty pattern would match everywhere.
        patterns.push("[a&&b]".to_owned());
        let any_control = Regex::new(&patterns.join("|"))?;
        let marker = format!("\u{fdd0}{:032x}\u{fdd1}", fastrand::u128(..));
        Ok(Self { controls, any_control, marker })
    }

    /// Makes [`Self::tokenize`] read all of `text` as text.
    pub fn escape(&self, text: &str) -> String {
        let break_up = |found: &Captures<'_>| -> String {
            found[0].chars().map(|c| format!("{c}{}", self.marker)).collect()
        };
        self.any_control.replace_all(text, break_up).into_owned()
    }

    pub fn tokenize(&self, vocab: &LlamaVocab<'_>, prompt: &str) -> Vec<LlamaToken> {
        let plain = |text: &str| match text {
            "" => Vec::new(),
            _ => vocab.tokenize(text.replace(&self.marker, "").as_bytes(), false, false),
        };
        let mut tokens = Vec::new();
        let mut start = 0;
        for control in self.any_control.find_iter(prompt) {
            tokens.extend(plain(&prompt[start..control.start()]));
            tokens.push(self.controls[control.as_str()]);
            start = control.end();
        }
        tokens.extend(plain(&prompt[start..]));
        if vocab.should_add_bos() && tokens.first() != Some(&vocab.bos()) {
            tokens.insert(0, vocab.bos());
        }
        tokens
    }
}
