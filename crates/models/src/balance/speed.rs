//! What a deployment's own traffic shows of its speed, and of its knee.
//!
//! There are two kinds of knee. A server with a fixed number of slots queues what goes beyond them,
//! which [`Slots`] detects. One that batches whatever it gets slows every reply instead, and its
//! knee is where more requests no longer bring more tokens a second.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::curve::{Curve, Estimate, split_logarithm};
use super::slots::{Departure, Slots};

/// Added to every time to answer. Differences far below it are scheduling, not load.
const JITTER: f64 = 0.02;
/// The share of times that no hypothesis has to explain.
const UNEXPLAINED: f64 = 0.002;
/// Fewer tokens say more about the network than about decoding.
const SHORTEST_REPLY: u64 = 8;
const DOUBLINGS: usize = 10;
/// Saturated: twice the requests make each take at least 2^0.75 times as long.
const SATURATED: f64 = 0.75;
/// A knee that the samples no longer show is doubled this often, until it is found or forgotten.
const KNEE_PATIENCE: Duration = Duration::from_secs(30);
const TRUSTED_SAMPLES: u32 = 5;
const YOUTH_SAMPLES: u32 = 64;
/// What a wait leaves is known no better than this share of the whole time. Otherwise, in very regular
/// traffic, any number of slots that happened to leave little would seem to explain it best.
const WAIT_BLUR: f64 = 0.06;

pub struct Speed {
    pub slots: Slots,
    /// Features: 1, five ranges of the input's size, and the load.
    first_token: Answers<7>,
    /// For replies that come in one piece: 1, each doubling of the load, and four ranges of each size.
    whole: Answers<{ 1 + DOUBLINGS + 8 }>,
    /// Features: 1, and each doubling of the load.
    per_token: Curve<{ 1 + DOUBLINGS }>,
    knee: Option<(u32, Instant)>,
}

/// A request, as far as its time depends on it.
#[derive(Clone, Copy)]
pub struct Size {
    /// Those that are not expected to be in the deployment's cache.
    pub input: f64,
    pub output: f64,
    pub whole: bool,
}

/// Times to answer, less any wait for a slot.
struct Answers<const N: usize> {
    curve: Curve<N>,
    /// Of only the requests that can't have waited. On a server that is full from the start, the
    /// other curve may come to take waits for its usual time, and would then never see the queue.
    certain: Curve<N>,
    /// For each number of slots, the last few errors of what its waits would leave. The certain
    /// samples may be few and all slow, as when a cold server reads its first prompts in one batch.
    rests: HashMap<u32, Estimate>,
    /// The last few errors, waits included. When all requests are slower whatever the load, this
    /// explains them better than a queue does, so a bad day is not mistaken for a low limit.
    recent: Estimate,
    recent_weight: f64,
    /// The longest recent time, in seconds and as a multiple of the expected.
    longest: (f64, f64),
}

impl Default for Speed {
    fn default() -> Self {
        let mut whole = [0.1; 1 + DOUBLINGS + 8];
        whole[0] = 0.0;
        whole[1 + DOUBLINGS + 4..].fill(0.7);
        let mut per_token = [0.1; 1 + DOUBLINGS];
        per_token[0] = 0.02f64.ln();
        Self {
            slots: Slots::default(),
            first_token: Answers::new([0.3f64.ln(), 0.2, 0.4, 0.6, 0.8, 0.9, 0.1]),
            whole: Answers::new(whole),
            per_token: Curve::new(per_token),
            knee: None,
        }
    }
}

impl Speed {
    pub fn limit(&self) -> Option<u32> {
        self.slots.limit().into_iter().chain(self.knee.map(|(knee, _)| knee)).min()
    }

    pub fn admits(&self, others: u32, now: Instant) -> bool {
        self.knee.is_none_or(|(knee, _)| others < knee) && self.slots.admits(others, now)
    }

    /// Seconds to the last token, if it has a slot at once. `None` until one has been measured.
    pub fn to_last_token(&self, size: Size, load: f64) -> Option<f64> {
        let whole = (self.whole.curve.samples() > 0)
            .then(|| self.whole.curve.mean(&whole_features(size, load)).exp());
        let streamed = self
            .to_first_token(size.input, load)
            .map(|first| first + size.output * self.per_token.mean(&load_features(load)).exp());
        if size.whole { whole.or(streamed) } else { streamed.or(whole) }
    }

    pub fn to_first_token(&self, input: f64, load: f64) -> Option<f64> {
        let curve = &self.first_token.curve;
        let seconds = || curve.mean(&first_token_features(input, load)).exp() - JITTER;
        (curve.samples() > 0).then(|| seconds().max(0.0))
    }

    pub fn tokens_per_second(&self, load: f64) -> Option<f64> {
        (self.per_token.samples() > 0).then(|| (-self.per_token.mean(&load_features(load))).exp())
    }

    /// The logarithm of the factor by which these estimates may be out of date.
    pub fn staleness(&self, whole: bool, now: Instant) -> f64 {
        if whole { self.whole.curve.staleness(now) } else { self.first_token.curve.staleness(now) }
    }

    /// Seconds after which an answer is late, and after which it is later than any of late.
    pub fn deadlines(&self, size: Size, load: f64, now: Instant) -> Option<(f64, f64)> {
        if size.whole {
            // The reply's length is not known, so only experience can say what is long.
            let longest = self.whole.longest.0;
            let is_trusted = self.whole.curve.samples() >= TRUSTED_SAMPLES;
            return is_trusted.then_some((2.0 * longest, 3.0 * longest));
        }
        let Answers { curve, longest: (_, ratio), .. } = &self.first_token;
        let Estimate { mean, spread } = curve.predict(&first_token_features(size.input, load), now);
        let deadlines = (mean + 3.0 * spread, mean + (4.0 * spread).max((1.5 * ratio).ln()));
        (curve.samples() >= TRUSTED_SAMPLES).then(|| (deadlines.0.exp(), deadlines.1.exp()))
    }

    pub fn learn_first_token(&mut self, departure: Departure, input: f64, now: Instant) {
        let features = first_token_features(input, self.running(f64::from(departure.others + 1)));
        self.first_token.learn(&mut self.slots, departure, &features, now);
    }

    /// `load` is the average number of requests that were there meanwhile.
    pub fn learn_decoding(&mut self, tokens: u64, time: Duration, load: f64, now: Instant) {
        // What comes in one burst was written before its first token was sent.
        if tokens >= SHORTEST_REPLY && time.as_secs_f64() > JITTER {
            let sample = (time.as_secs_f64() / (tokens - 1) as f64).ln();
            self.per_token.learn(&load_features(self.running(load)), sample, now);
            self.find_knee(now);
        }
    }

    pub fn learn_whole(&mut self, departure: Departure, size: Size, load: f64, now: Instant) {
        let features = whole_features(size, self.running(load));
        self.whole.learn(&mut self.slots, departure, &features, now);
        self.find_knee(now);
    }

    /// How many of these requests are being served, and not waiting for a slot.
    pub fn running(&self, load: f64) -> f64 {
        self.slots.limit().map_or(load, |limit| load.min(limit.into()))
    }

    fn find_knee(&mut self, now: Instant) {
        let is_saturated = |slope: Estimate| slope.mean - 1.5 * slope.spread > SATURATED;
        let doubling = (1..=DOUBLINGS).find(|&index| {
            is_saturated(self.per_token.slope(index)) || is_saturated(self.whole.curve.slope(index))
        });
        self.knee = match (doubling, self.knee) {
            (Some(doubling), _) => Some((1 << doubling, now)),
            (None, Some((knee, seen))) if now - seen > KNEE_PATIENCE => {
                (knee < 1 << DOUBLINGS).then_some((knee * 2, now))
            }
            (None, knee) => knee,
        };
    }
}

impl<const N: usize> Answers<N> {
    fn new(prior: [f64; N]) -> Self {
        let (rests, recent) = (HashMap::new(), Estimate::VAGUE);
        let (curve, certain) = (Curve::new(prior), Curve::new(prior));
        Self { curve, certain, rests, recent, recent_weight: 0.05, longest: (0.0, 1.0) }
    }

    fn learn(
        &mut self,
        slots: &mut Slots,
        departure: Departure,
        features: &[f64; N],
        now: Instant,
    ) {
        let seconds = (now - departure.at).as_secs_f64() + JITTER;
        let usual = self.curve.predict(features, now);
        let error = seconds.ln() - usual.mean;

        // These are densities over seconds, so that hypotheses with different waits compare.
        let unexplained = UNEXPLAINED / seconds;
        let as_usual = (1.0 - self.recent_weight) * usual.density(seconds.ln()) / seconds;
        let as_recently = self.recent_weight * self.recent.density(error) / seconds;
        // Later on, its samples may be few and old, and it would take a bad day for a queue.
        let is_young = self.curve.samples() < YOUTH_SAMPLES;
        let certain = if is_young { self.certain.predict(features, now) } else { usual };
        let after_waiting = |count: u32, wait: f64| match seconds - wait {
            rest if rest >= JITTER => {
                let mut density = usual.density(rest.ln()).midpoint(certain.density(rest.ln()));
                if is_young {
                    let own = self.rests.entry(count).or_insert(Estimate::VAGUE);
                    let error = rest.ln() - certain.mean;
                    density = density.midpoint(own.density(error));
                    own.follow(error, usual.spread.max(WAIT_BLUR * seconds / rest));
                }
                density / rest + unexplained
            }
            _ => unexplained,
        };
        let unqueued = as_usual + as_recently + unexplained;
        let did_not_wait = slots.weigh(departure, unqueued, after_waiting, unexplained);

        self.recent_weight = (as_recently / (as_usual + as_recently)).clamp(0.05, 0.95);
        self.recent.follow(error, usual.spread);
        if is_young && slots.cannot_have_waited(departure) {
            self.certain.learn(features, seconds.ln(), now);
        }
        if did_not_wait > 0.7 || self.curve.samples() == 0 {
            let ratio = if self.curve.samples() < TRUSTED_SAMPLES { 1.0 } else { error.exp() };
            self.longest =
                ((self.longest.0 * 0.995).max(seconds), (self.longest.1 * 0.995).max(ratio));
            self.curve.learn(features, seconds.ln(), now);
        }
    }
}

fn first_token_features(input: f64, load: f64) -> [f64; 7] {
    let mut features = [1.0; 7];
    split_logarithm(input / 64.0, 4.0, &mut features[1..6]);
    features[6] = load.max(1.0).ln();
    features
}

fn load_features(load: f64) -> [f64; 1 + DOUBLINGS] {
    let mut features = [1.0; 1 + DOUBLINGS];
    split_logarithm(load, 2.0, &mut features[1..]);
    features
}

fn whole_features(size: Size, load: f64) -> [f64; 1 + DOUBLINGS + 8] {
    let mut features = [1.0; 1 + DOUBLINGS + 8];
    let (loads, sizes) = features[1..].split_at_mut(DOUBLINGS);
    split_logarithm(load, 2.0, loads);
    split_logarithm(size.input / 64.0, 6.0, &mut sizes[..4]);
    split_logarithm(size.output / 4.0, 4.0, &mut sizes[4..]);
    features
}
