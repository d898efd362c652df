//! How many requests a deployment serves at once, before it queues the rest.
//!
//! A server with K slots starts a request that found N others there when N − K + 1 of them have
//! ended. The router sees every ending, so for each K it knows how long a request would have waited,
//! and can ask whether the remaining time is what such a request usually takes. This is a Bayesian
//! filter over K on that evidence. A request that is merely slow fits no K, so noise delays the
//! answer without bending it.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

const MOST_SLOTS: usize = 4096;
/// The prior belief that there is no limit to be found.
const UNLIMITED: f64 = 0.6;
/// No belief falls below this share of its prior, so that a few samples can show a change.
const FLOOR: f64 = 0.003;
/// While a higher limit is this likely, one request at a time goes beyond the present one.
const DOUBT: f64 = 0.05;
/// Otherwise one does so after a pause, which doubles each time that the limit holds.
const FIRST_PAUSE: Duration = Duration::from_secs(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A limit that is no longer believed is dropped once it is this far above twice the load.
const AMPLE: u32 = 8;

/// Each number of slots that is considered, with its prior. The last stands for no limit.
static CANDIDATES: LazyLock<Vec<(u32, f64)>> = LazyLock::new(|| {
    let coarse = (1..=96).map(|step| (64.0 * (f64::from(step) / 16.0).exp2()).round() as u32);
    let counts: Vec<u32> = (1..=64).chain(coarse).collect();
    let weight = |count: u32| (1.0 / f64::from(count + 4)).max(0.02);
    let total: f64 = counts.iter().copied().map(weight).sum();
    let prior = |count| (count, (1.0 - UNLIMITED) * weight(count) / total);
    counts.into_iter().map(prior).chain([(u32::MAX, UNLIMITED)]).collect()
});

pub struct Slots {
    /// One for each of the candidates.
    beliefs: Vec<f64>,
    limit: Option<u32>,
    /// The belief that the limit is higher.
    doubt: f64,
    /// The latest, oldest first.
    endings: VecDeque<Ending>,
    ended: u64,
    highest_load: u32,
    pause: Duration,
    next_probe: Option<Instant>,
}

struct Ending {
    at: Instant,
    /// The request's number if it was never answered. Then it freed nothing for those ahead of it.
    unanswered: Option<u64>,
}

/// What a request found as it left.
#[derive(Clone, Copy)]
pub struct Departure {
    pub at: Instant,
    pub number: u64,
    pub others: u32,
    ended: u64,
}

impl Default for Slots {
    fn default() -> Self {
        Self {
            beliefs: CANDIDATES.iter().map(|&(_, prior)| prior).collect(),
            limit: None,
            doubt: 0.0,
            endings: VecDeque::new(),
            ended: 0,
            highest_load: 0,
            pause: FIRST_PAUSE,
            next_probe: None,
        }
    }
}

impl Slots {
    pub fn limit(&self) -> Option<u32> {
        self.limit
    }

    /// Whether a request may join `others`, within the limit or to test it.
    pub fn admits(&self, others: u32, now: Instant) -> bool {
        let is_due = || self.doubt > DOUBT || self.next_probe.is_none_or(|due| now >= due);
        self.limit.is_none_or(|limit| others < limit || (others == limit && is_due()))
    }

    /// How long a request that joins `others` should expect to wait, as a share of a request's time.
    pub fn expected_wait(&self, others: u32) -> f64 {
        let full = self.each().take_while(|&(slots, _)| slots <= others);
        full.map(|(slots, belief)| belief * f64::from(others - slots + 1) / f64::from(slots)).sum()
    }

    pub fn depart(&mut self, number: u64, others: u32, now: Instant) -> Departure {
        if self.limit == Some(others) {
            self.next_probe = Some(now + self.pause);
            self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        }
        Departure { at: now, number, others, ended: self.ended }
    }

    pub fn end(&mut self, unanswered: Option<u64>, now: Instant) {
        if self.endings.len() == MOST_SLOTS {
            self.endings.pop_front();
        }
        self.endings.push_back(Ending { at: now, unanswered });
        self.ended += 1;
    }

    /// For a request that has just been answered.
    pub fn cannot_have_waited(&self, departure: Departure) -> bool {
        departure.others == 0 || departure.ended == self.ended
    }

    /// Weighs one request. `unqueued` is the likelihood of its time if it did not wait, `queued`
    /// that if so many slots made it wait so many seconds, and `impossible` that if it can't have
    /// started yet. Returns the belief that it did not wait.
    pub fn weigh(
        &mut self,
        departure: Departure,
        unqueued: f64,
        mut queued: impl FnMut(u32, f64) -> f64,
        impossible: f64,
    ) -> f64 {
        let since = (self.ended - departure.ended) as usize;
        let Some(first) = self.endings.len().checked_sub(since) else { return 0.0 };
        let helped = |it: &&Ending| it.unanswered.is_none_or(|number| number < departure.number);
        let chances: Vec<_> = self.endings.range(first..).filter(helped).map(|it| it.at).collect();
        for (belief, &(slots, _)) in self.beliefs.iter_mut().zip(CANDIDATES.iter()) {
            *belief *= match departure.others.checked_sub(slots) {
                None => unqueued,
                Some(ahead) => match chances.get(ahead as usize) {
                    Some(&start) => queued(slots, (start - departure.at).as_secs_f64()),
                    None => impossible,
                },
            };
        }
        let total: f64 = self.beliefs.iter().sum();
        for (belief, &(_, prior)) in self.beliefs.iter_mut().zip(CANDIDATES.iter()) {
            *belief = (*belief / total).max(prior * FLOOR);
        }
        self.settle(departure.others);
        self.belief_above(departure.others)
    }

    /// The limit is the median belief. It falls at once but rises by one a sample, so that a
    /// mistaken belief can't let a whole queue loose on the deployment.
    fn settle(&mut self, load: u32) {
        let mut below = 0.0;
        let median = self.each().find(|&(_, belief)| {
            below += belief;
            below >= 0.5
        });
        // Beyond the loads that it has seen, the belief is only what it was before any sample.
        self.highest_load = self.highest_load.max(load + 1);
        let median = median.filter(|&(slots, _)| slots <= self.highest_load);
        let limit = match (median.map_or(u32::MAX, |(slots, _)| slots), self.limit) {
            (u32::MAX, None) => None,
            (u32::MAX, Some(limit)) if limit > 2 * load + AMPLE => None,
            (median, limit) => Some(median.min(limit.map_or(median, |limit| limit + 1))),
        };
        if limit != self.limit {
            (self.limit, self.pause, self.next_probe) = (limit, FIRST_PAUSE, None);
        }
        self.doubt = limit.map_or(0.0, |limit| self.belief_above(limit));
    }

    fn belief_above(&self, count: u32) -> f64 {
        self.each().filter(|&(slots, _)| slots > count).map(|(_, belief)| belief).sum()
    }

    fn each(&self) -> impl Iterator<Item = (u32, f64)> {
        CANDIDATES.iter().zip(&self.beliefs).map(|(&(slots, _), &belief)| (slots, belief))
    }
}
