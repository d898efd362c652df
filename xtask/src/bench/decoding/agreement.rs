//! Whether a drafted reply is the plain one, and if not, whether rounding explains it.

use std::fmt;

use serde_json::Value as Json;

use crate::bench::local_models::Reply;

/// A gap in log probability this small makes the likelier token at most 1.3 times as likely.
const NEAR_TIE: f64 = 0.25;

pub struct Agreement {
    /// The most that rounding moved the gap between the two best tokens, while the replies agreed.
    drift: f64,
    /// Where they part, and the most that either one's choice was ahead of the other's.
    parting: Option<(usize, f64)>,
}

impl Agreement {
    pub fn between(plain: &Reply, drafted: &Reply) -> Self {
        let mut drift = 0f64;
        for (position, (plain, drafted)) in tokens(plain).iter().zip(tokens(drafted)).enumerate() {
            if plain["bytes"] != drafted["bytes"] {
                let gap = lead(plain, drafted).zip(lead(drafted, plain));
                let gap = gap.map_or(f64::INFINITY, |(ours, theirs)| ours.max(theirs));
                return Self { drift, parting: Some((position, gap)) };
            }
            let second = &plain["top_logprobs"][1];
            if let Some((ours, theirs)) = lead(plain, second).zip(lead(drafted, second)) {
                drift = drift.max((ours - theirs).abs());
            }
        }
        Self { drift, parting: None }
    }

    pub fn is_sound(&self) -> bool {
        self.parting.is_none_or(|(_, gap)| gap < NEAR_TIE)
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parting {
            None => write!(out, "the same text")?,
            Some((position, gap)) => {
                write!(out, "parts at token {position}, on a gap of {gap:.3}")?
            }
        }
        write!(out, "; rounding moved gaps by up to {:.3}", self.drift)
    }
}

fn tokens(reply: &Reply) -> &[Json] {
    reply.body["choices"][0]["logprobs"]["content"].as_array().map_or(&[], Vec::as_slice)
}

/// How far `chosen` was ahead of `rival`, if that was among its runners-up.
fn lead(chosen: &Json, rival: &Json) -> Option<f64> {
    let rival =
        chosen["top_logprobs"].as_array()?.iter().find(|it| it["bytes"] == rival["bytes"])?;
    Some(chosen["logprob"].as_f64()? - rival["logprob"].as_f64()?)
}
