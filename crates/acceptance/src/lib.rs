//! Learns which of Tab's suggestions are worth showing. Internal to ibeam.
//!
//! The model is a logistic regression on ranges of numbers, and predicts what share of a suggestion
//! will be accepted. No I/O happens here, and no text is seen.

mod contest;
mod fit;

use ibeam_protocol::accounts::{Filter, Suggestion};

pub use self::contest::{Record, Verdict, can_judge, challenge};

/// Of the suggestions that a filter would hide, one in this many is shown all the same. Otherwise
/// nothing could ever prove it wrong.
pub const EXPLORED_ONE_IN: u32 = 10;

/// A suggestion of which this share is expected to be accepted is no nuisance, however short.
const WELCOME_SHARE: f32 = 0.25;

const RANGE_STARTS: [u32; 9] = [1, 2, 3, 5, 8, 12, 20, 32, 60];

#[rustfmt::skip]
const LANGUAGES: &[&str] = &[
    "c", "cpp", "csharp", "css", "dart", "go", "html", "java", "javascript", "javascriptreact", "json",
    "kotlin", "lua", "markdown", "php", "python", "ruby", "rust", "scala", "shellscript", "sql",
    "swift", "toml", "typescript", "typescriptreact", "yaml",
];

/// What events and filters call an editor's language, whose own name could be any text.
pub fn language(name: &str) -> &'static str {
    LANGUAGES.iter().copied().find(|known| *known == name).unwrap_or("other")
}

pub fn shows(filter: &Filter, suggestion: &Suggestion) -> bool {
    suggestion.was_invoked
        || expected_characters(filter, suggestion).is_none_or(|it| it >= filter.least_characters)
}

/// Nothing for one that is shown wherever the bar is.
fn expected_characters(filter: &Filter, suggestion: &Suggestion) -> Option<f32> {
    let weights = features(suggestion).filter_map(|name| filter.weights.get(&name).copied());
    let share = logistic(weights.sum());
    (share < WELCOME_SHARE).then_some(share * suggestion.characters as f32)
}

fn logistic(score: f32) -> f32 {
    1.0 / (1.0 + (-score).exp())
}

/// Stored filters use these names. One that a filter lacks counts for nothing, so more may be added.
fn features(suggestion: &Suggestion) -> impl Iterator<Item = String> {
    let signals = suggestion.signals.unwrap_or_default();
    let range = |number: u32| RANGE_STARTS.partition_point(|&start| start <= number) as u32;
    let numbered = [
        ("always", 0),
        ("characters", range(suggestion.characters)),
        ("lines", range(suggestion.lines)),
        ("column", range(signals.column)),
        ("rest", range(signals.rest)),
        ("before", signals.before as u32),
        ("first", signals.first as u32),
        ("last", signals.last as u32),
        ("new_words", range(signals.new_words)),
        ("echo", range(signals.echo)),
        ("followed", range(signals.followed)),
        ("contradicted", range(signals.contradicted)),
    ];
    let scored = signals.confidence.into_iter().flat_map(move |it| {
        [("doubt", it.doubt), ("first_doubt", it.first_doubt), ("reach", it.reach)]
            .map(|(name, number)| (name, range(number)))
    });
    let language = format!("language:{}", language(&suggestion.language));
    numbered
        .into_iter()
        .chain(scored)
        .map(|(name, value)| format!("{name}:{value}"))
        .chain([language])
}

/// How many suggestions this one stands for.
fn weight(suggestion: &Suggestion) -> f64 {
    suggestion.one_in.clamp(1, EXPLORED_ONE_IN).into()
}

fn accepted(suggestion: &Suggestion) -> f64 {
    suggestion.accepted_characters.min(suggestion.characters).into()
}
