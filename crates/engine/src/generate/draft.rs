//! Guesses the reply's next tokens from the request's prediction, or from text that it is copying.
//!
//! The place is kept in bytes, because the same text is cut into other tokens after a change.

use llama_cpp_2::token::LlamaToken;

use crate::model::Model;

/// A longer match says nothing more about the place.
const MAX_MATCH_BYTES: usize = 96;
/// A prediction's start is trusted as much as a match of this length.
const START_MATCH_BYTES: usize = 24;
/// More than any draft needs.
const BYTES_PER_TOKEN: usize = 12;

pub(super) struct Drafter {
    model: &'static Model,
    prediction: Vec<u8>,
    /// The prompt, and the reply so far.
    written: Vec<u8>,
    /// Where the reply is expected to go on, unless it has just departed from there.
    place: Option<Place>,
    /// The last place that held for long. A change usually rejoins the text soon after it.
    anchor: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    in_prediction: bool,
    offset: usize,
    /// How many bytes before it equal the last ones written.
    matched: usize,
}

/// A drafted token, and how many bytes would have matched by the time that it comes.
pub(super) type Guess = (LlamaToken, usize);

impl Drafter {
    /// The next token begins with `owed`, which comes before the reply and so before `prediction`.
    pub fn new(
        model: &'static Model,
        prompt: &[LlamaToken],
        owed: &[u8],
        prediction: String,
    ) -> Self {
        let written = prompt.iter().flat_map(|&token| model.piece(token)).copied().collect();
        let start = Place { in_prediction: true, offset: 0, matched: START_MATCH_BYTES };
        let place = Some(start).filter(|_| !prediction.is_empty());
        let prediction = [owed, prediction.as_bytes()].concat();
        Self { model, prediction, written, place, anchor: place }
    }

    pub fn advance(&mut self, token: LlamaToken) {
        let bytes = self.model.piece(token);
        self.place =
            self.place.filter(|place| self.after(place).starts_with(bytes)).map(|place| Place {
                offset: place.offset + bytes.len(),
                matched: place.matched + bytes.len(),
                ..place
            });
        self.written.extend_from_slice(bytes);
        if self.place.is_some_and(|place| place.matched >= START_MATCH_BYTES) {
            self.anchor = self.place;
        } else {
            self.place = self.best_place();
        }
    }

    pub fn draft(&self, limit: usize) -> Vec<Guess> {
        let Some(place) = self.place else { return Vec::new() };
        let ahead = self.after(&place);
        let ahead = &ahead[..ahead.len().min(limit * BYTES_PER_TOKEN)];
        let text = ahead.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let tokens = self.model.weights.vocab().tokenize(text.as_bytes(), false, false);
        let guesses = tokens.into_iter().take(limit).scan(place.matched, |matched, token| {
            Some((token, std::mem::replace(matched, *matched + self.model.piece(token).len())))
        });
        guesses.collect()
    }

    fn source(&self, in_prediction: bool) -> &[u8] {
        if in_prediction { &self.prediction } else { &self.written }
    }

    fn after(&self, place: &Place) -> &[u8] {
        &self.source(place.in_prediction)[place.offset..]
    }

    /// The longest match of the last bytes written; of several, the first from the anchor on.
    fn best_place(&self) -> Option<Place> {
        let places = [true, false].into_iter().flat_map(|in_prediction| {
            let source = self.source(in_prediction);
            (1..source.len()).map(move |offset| {
                let pairs = source[..offset].iter().rev().zip(self.written.iter().rev());
                let matched = pairs.take(MAX_MATCH_BYTES).take_while(|(a, b)| a == b).count();
                Place { in_prediction, offset, matched }
            })
        });
        places.filter(|place| place.matched > 0).max_by_key(|place| {
            let anchor = self.anchor.filter(|anchor| anchor.in_prediction == place.in_prediction);
            let distance = anchor.and_then(|anchor| place.offset.checked_sub(anchor.offset));
            (place.matched, distance.map(std::cmp::Reverse), place.in_prediction, place.offset)
        })
    }
}
