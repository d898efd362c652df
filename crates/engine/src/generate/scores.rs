//! How likely the model thought each token, before any temperature or grammar.

use llama_cpp_2::token::LlamaToken;

use crate::model::Model;

pub(crate) struct Scores {
    pub chosen: Score,
    /// The likeliest first.
    pub best: Vec<Score>,
}

pub(crate) struct Score {
    pub bytes: &'static [u8],
    pub log_probability: f32,
}

impl Scores {
    /// The prompt already has the text `begun`, so only tokens that begin with it compete.
    pub(super) fn new(
        model: &'static Model,
        logits: &[f32],
        begun: &[u8],
        chosen: LlamaToken,
        count: usize,
    ) -> Self {
        let indices = |tokens: &[LlamaToken]| tokens.iter().map(|it| it.0 as usize).collect();
        let mut rivals: Vec<usize> = match begun {
            [] => (0..logits.len()).collect(),
            _ => indices(model.tokens_starting_with(begun)),
        };
        let total = log_sum(rivals.iter().map(|&index| logits[index]));
        let score = |index: usize| Score {
            bytes: &model.piece(LlamaToken(index as i32))[begun.len()..],
            log_probability: logits[index] - total,
        };
        let likelier = |a: &usize, b: &usize| logits[*b].total_cmp(&logits[*a]).then(a.cmp(b));
        if (1..rivals.len()).contains(&count) {
            rivals.select_nth_unstable_by(count, likelier);
        }
        rivals.truncate(count);
        rivals.sort_by(likelier);
        Self { chosen: score(chosen.0 as usize), best: rivals.into_iter().map(score).collect() }
    }
}

/// The logarithm of the sum of the exponentials.
pub(super) fn log_sum(logits: impl Iterator<Item = f32> + Clone) -> f32 {
    /// Terms this far below the highest add nothing, and most are.
    const NEGLIGIBLE: f32 = -14.0;
    let highest = logits.clone().fold(f32::MIN, f32::max);
    let gaps = logits.map(|logit| logit - highest).filter(|&gap| gap > NEGLIGIBLE);
    highest + gaps.map(f32::exp).sum::<f32>().ln()
}
