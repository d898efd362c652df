//! A new filter against the present one, on events that came after those it was fitted to.

use ibeam_protocol::accounts::{Filter, Suggestion};
use serde::{Deserialize, Serialize};

use crate::fit::fit;
use crate::{accepted, shows, weight};

/// Of accepted characters. A filter that keeps less is worse than none.
const LEAST_KEPT: f64 = 0.95;
/// Higher, since a filter does less well on later events.
const FITTED_KEPT: f64 = 0.975;
/// A smaller gain is noise.
const LEAST_GAIN: f64 = 0.02;
/// Among the later events. With fewer, one suggestion would decide.
const FEWEST_ACCEPTED: usize = 50;

/// How a filter did, as shares of what showing everything gives.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub shown: f64,
    pub kept: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verdict {
    /// One with no weights shows everything.
    pub filter: Filter,
    pub record: Record,
    pub predecessor: Record,
    pub events: usize,
}

/// Whether these could show a filter to be wrong.
pub fn can_judge(events: &[Suggestion]) -> bool {
    divided(events).is_some()
}

/// Those to fit a filter to, and those to judge it by.
fn divided(events: &[Suggestion]) -> Option<(Vec<Suggestion>, Vec<Suggestion>)> {
    let is_usable = |it: &&Suggestion| it.signals.is_some() && !it.was_invoked;
    let mut earlier = Vec::from_iter(events.iter().filter(is_usable).cloned());
    let later = earlier.split_off(earlier.len() * 7 / 10);
    let taken = later.iter().filter(|it| accepted(it) > 0.0).count();
    (taken >= FEWEST_ACCEPTED).then_some((earlier, later))
}

/// What should replace `current`, if anything. `events` are oldest first.
pub fn challenge(current: &Filter, events: &[Suggestion]) -> Option<Verdict> {
    let (earlier, later) = &divided(events)?;
    let events = earlier.len() + later.len();
    let predecessor = Record::of(current, later);
    let mut rivals = [fit(earlier, FITTED_KEPT), Filter::default()]
        .into_iter()
        .map(|filter| Verdict { record: Record::of(&filter, later), filter, predecessor, events });
    rivals.find(|rival| rival.record.beats(predecessor))
}

impl Record {
    fn of(filter: &Filter, events: &[Suggestion]) -> Self {
        let (shown, hidden): (Vec<_>, Vec<_>) = events.iter().partition(|it| shows(filter, it));
        let share = |amount: fn(&Suggestion) -> f64| {
            let [shown, hidden] =
                [&shown, &hidden].map(|part| part.iter().map(|it| amount(it)).sum::<f64>());
            shown / (shown + hidden)
        };
        Self { shown: share(weight), kept: share(|it| weight(it) * accepted(it)) }
    }

    fn beats(self, other: Self) -> bool {
        self.kept >= LEAST_KEPT
            && (other.kept < LEAST_KEPT || self.shown <= other.shown - LEAST_GAIN)
    }
}

#[cfg(test)]
mod tests {
    use ibeam_protocol::accounts::Signals;

    use super::*;

    /// Half are at each of two columns, and are accepted with these chances.
    fn events(seed: u64, count: usize, chances: [f64; 2]) -> Vec<Suggestion> {
        let mut random = fastrand::Rng::with_seed(seed);
        let event = |_| {
            let (side, characters) = (random.usize(0..2), random.u32(5..20));
            Suggestion {
                characters,
                accepted_characters: if random.f64() < chances[side] { characters } else { 0 },
                signals: Some(Signals { column: 30 * side as u32, ..Signals::default() }),
                ..Suggestion::default()
            }
        };
        (0..count).map(event).collect()
    }

    fn learned(seed: u64) -> Verdict {
        challenge(&Filter::default(), &events(seed, 4000, [0.6, 0.005])).unwrap()
    }

    #[test]
    fn it_hides_what_is_seldom_taken_and_is_not_replaced_by_its_like() {
        for seed in 0..5 {
            let Verdict { filter, record, .. } = learned(seed);
            assert!(record.shown < 0.55 && record.kept >= 0.95, "{record:?}");
            let unseen = events(seed + 100, 20_000, [0.6, 0.005]);
            assert!(Record::of(&filter, &unseen).kept > 0.95);
            assert!(challenge(&filter, &unseen).is_none());
        }
    }

    #[test]
    fn what_is_always_taken_is_never_hidden_however_short() {
        let events = events(3, 2000, [1.0, 0.0]);
        let Verdict { filter, .. } = challenge(&Filter::default(), &events).unwrap();
        assert!(events.iter().all(|it| shows(&filter, it) == (accepted(it) > 0.0)));
    }

    #[test]
    fn an_unlisted_language_gets_the_weight_that_was_learned_for_it() {
        let weights = [("language:other".to_owned(), -9.0)].into();
        let suggestion = Suggestion { language: "vue".into(), characters: 9, ..Default::default() };
        assert!(!shows(&Filter { weights, least_characters: 1.0 }, &suggestion));
    }

    #[test]
    fn nothing_is_adopted_from_few_events_or_on_a_pattern_that_later_ones_lack() {
        assert!(challenge(&Filter::default(), &events(1, 300, [0.6, 0.0])).is_none());
        let changed = [events(1, 2800, [0.6, 0.0]), events(2, 1200, [0.6, 0.6])].concat();
        assert!(challenge(&Filter::default(), &changed).is_none());
    }

    #[test]
    fn the_few_hidden_ones_that_were_shown_are_enough_to_withdraw_a_filter() {
        let (filter, mut random) = (learned(0).filter, fastrand::Rng::with_seed(7));
        let changed = [events(1, 2800, [0.6, 0.0]), events(2, 1200, [0.6, 0.2])].concat();
        let seen = changed.into_iter().filter_map(|it| match shows(&filter, &it) {
            true => Some(it),
            false => (random.u32(0..10) == 0).then_some(Suggestion { one_in: 10, ..it }),
        });
        let verdict = challenge(&filter, &Vec::from_iter(seen)).unwrap();
        assert!(verdict.predecessor.kept < 0.9 && verdict.record.kept >= 0.95, "{verdict:?}");
    }
}
