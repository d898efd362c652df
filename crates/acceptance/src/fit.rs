//! Fits the weights, and then the bar that a suggestion must clear.

use std::collections::BTreeMap;

use ibeam_protocol::accounts::{Filter, Suggestion};

use crate::{accepted, expected_characters, features, logistic, weight};

const SWEEPS: usize = 30;
/// Pulls each weight towards 0, about as hard as a few suggestions would.
const PRIOR: f64 = 2.0;
const FOLDS: usize = 5;

/// On other events like these, it should keep the share `kept` of accepted characters.
pub(crate) fn fit(events: &[Suggestion], kept: f64) -> Filter {
    let fitted = |events: &[Suggestion]| Filter {
        weights: weights(events).collect(),
        least_characters: 0.0,
    };
    // Weights flatter the events that they were fitted to, so each is scored by the rest's.
    let (mut scored, length) = (Vec::new(), events.len().div_ceil(FOLDS).max(1));
    for (number, fold) in events.chunks(length).enumerate() {
        let (before, after) = (&events[..number * length], &events[number * length + fold.len()..]);
        let filter = fitted(&[before, after].concat());
        let score = |it| Some((expected_characters(&filter, it)?, weight(it) * accepted(it)));
        scored.extend(fold.iter().filter_map(score));
    }
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut spare = (1.0 - kept) * events.iter().map(|it| weight(it) * accepted(it)).sum::<f64>();
    let hideable = scored.iter().take_while(|(_, characters)| {
        spare -= characters;
        spare >= 0.0
    });
    // No higher than it takes to hide the last useless one, and well clear of the next above that.
    let last = scored[..hideable.count()].iter().rposition(|it| it.1 == 0.0);
    let above = |at: usize| scored.get(at + 1).map_or(2.0 * scored[at].0, |it| it.0);
    let bar = last.map(|at| f32::midpoint(scored[at].0, above(at)));
    Filter { least_characters: bar.unwrap_or(0.0), ..fitted(events) }
}

/// By Newton's method, one weight at a time.
fn weights(events: &[Suggestion]) -> impl Iterator<Item = (String, f32)> {
    let mut members = BTreeMap::<String, (f64, Vec<usize>)>::new();
    for (number, event) in events.iter().enumerate() {
        features(event).for_each(|name| members.entry(name).or_default().1.push(number));
    }
    let mut scores = vec![0.0; events.len()];
    for _ in 0..SWEEPS {
        for (value, numbers) in members.values_mut() {
            let (mut slope, mut curvature) = (-PRIOR * *value, PRIOR);
            for &number in &*numbers {
                let (event, chance) = (&events[number], f64::from(logistic(scores[number] as f32)));
                let share = accepted(event) / f64::from(event.characters.max(1));
                slope += weight(event) * (share - chance);
                curvature += weight(event) * chance * (1.0 - chance);
            }
            // A full step overshoots where the chances are near 0 or 1.
            let step = (slope / curvature).clamp(-1.0, 1.0);
            *value += step;
            numbers.iter().for_each(|&number| scores[number] += step);
        }
    }
    members.into_iter().map(|(name, (value, _))| (name, value as f32))
}
