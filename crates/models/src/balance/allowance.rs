//! Rate limits: those in the settings, and those that a provider announces in its headers.

use std::collections::VecDeque;
use std::time::Duration;

use http::HeaderMap;
use ibeam_host::settings::Deployment;
use tokio::time::Instant;

use super::share::{Measure, Share};

/// A minute, and a little for requests that reach the provider closer together than they left.
const WINDOW: Duration = Duration::from_millis(60_500);
/// Replicas divide their limits anew every second.
const NEXT_SHARE: Duration = Duration::from_millis(500);
const ROUNDING: Duration = Duration::from_millis(1500);
const LONGEST_RESET: Duration = Duration::from_hours(24);

/// The headers for a limit, what remains and when it is whole again; and what it counts.
type Announced = ([&'static str; 3], fn(Amount) -> f64);

macro_rules! openai {
    ($unit:literal) => {
        [
            concat!("x-ratelimit-limit-", $unit),
            concat!("x-ratelimit-remaining-", $unit),
            concat!("x-ratelimit-reset-", $unit),
        ]
    };
}

macro_rules! anthropic {
    ($unit:literal) => {
        [
            concat!("anthropic-ratelimit-", $unit, "-limit"),
            concat!("anthropic-ratelimit-", $unit, "-remaining"),
            concat!("anthropic-ratelimit-", $unit, "-reset"),
        ]
    };
}

const ANNOUNCED: [Announced; 5] = [
    (openai!("requests"), |amount| amount.requests),
    (openai!("tokens"), Amount::tokens),
    (anthropic!("requests"), |amount| amount.requests),
    (anthropic!("input-tokens"), |amount| amount.uncached),
    (anthropic!("output-tokens"), |amount| amount.output),
];

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub requests: f64,
    pub input: f64,
    /// The part of the input that is not read from a cache.
    pub uncached: f64,
    pub output: f64,
}

#[derive(Default)]
pub struct Allowance {
    /// Everything that was ever sent, as it was estimated then.
    spent: Amount,
    requests: Window,
    tokens: Window,
    announced: [Option<Bucket>; ANNOUNCED.len()],
    /// The number of the request whose headers were the last to be believed.
    latest: f64,
    paused_until: Option<Instant>,
    /// In the order of [`Measure::ALL`].
    pub shares: [Share; 3],
}

impl Amount {
    pub fn tokens(self) -> f64 {
        self.input + self.output
    }
}

impl Allowance {
    /// How long until this much may be sent.
    pub fn wait(&self, settings: &Deployment, amount: Amount, now: Instant) -> Duration {
        let requests = settings.requests_per_minute.map(|limit| f64::from(limit.get()));
        let tokens = settings.tokens_per_minute.map(|limit| limit.get() as f64);
        let is_spent = |it: Measure| self.shares[it as usize].is_spent(|| self.used(it, now));
        let configured = [
            (is_spent(Measure::Requests) || is_spent(Measure::Tokens)).then_some(NEXT_SHARE),
            requests.map(|limit| self.requests.wait(limit, amount.requests, now)),
            tokens.map(|limit| self.tokens.wait(limit, amount.tokens(), now)),
            self.paused_until.map(|end| end - now),
        ];
        let announced = (self.announced.iter().zip(ANNOUNCED))
            .map(|(bucket, (_, unit))| Some(bucket.as_ref()?.wait(unit(amount), now)));
        configured.into_iter().chain(announced).flatten().max().unwrap_or_default()
    }

    /// In the last minute.
    pub fn used(&self, measure: Measure, now: Instant) -> u64 {
        let window = if measure == Measure::Tokens { &self.tokens } else { &self.requests };
        let recent = window.0.iter().filter(|(at, _)| *at + WINDOW > now);
        recent.map(|(_, amount)| amount).sum::<f64>().ceil() as u64
    }

    /// Returns the total so far, for [`Self::announce`].
    pub fn spend(&mut self, amount: Amount, now: Instant) -> Amount {
        self.requests.add(amount.requests, now);
        self.tokens.add(amount.tokens(), now);
        for (bucket, (_, unit)) in self.announced.iter_mut().zip(ANNOUNCED) {
            bucket.iter_mut().for_each(|bucket| bucket.take(unit(amount), now));
        }
        self.spent.requests += amount.requests;
        self.spent.input += amount.input;
        self.spent.uncached += amount.uncached;
        self.spent.output += amount.output;
        self.spent
    }

    /// Replaces the estimate of a request's tokens with their count.
    pub fn correct(&mut self, departed: Instant, estimate: f64, count: f64, now: Instant) {
        if count > estimate {
            self.tokens.add(count - estimate, now);
        } else {
            self.tokens.refund(estimate - count, departed);
        }
    }

    pub fn pause(&mut self, until: Instant) {
        self.paused_until = self.paused_until.max(Some(until));
    }

    /// Reads the headers of the request with which the total came to `then`. They can't know of
    /// the requests that followed it.
    pub fn announce(&mut self, headers: &HeaderMap, then: Amount, now: Instant) {
        if then.requests < self.latest
            || !headers.keys().any(|it| it.as_str().contains("ratelimit"))
        {
            return;
        }
        self.latest = then.requests;
        for (bucket, ([limit, remaining, reset], unit)) in self.announced.iter_mut().zip(ANNOUNCED)
        {
            let text = |name| headers.get(name)?.to_str().ok();
            let number = |name| text(name)?.parse::<u64>().ok().map(|number| number as f64);
            let Some(remaining) = number(remaining) else { continue };
            // Azure says what remains, but not until when.
            let reset = text(reset).and_then(time_until).unwrap_or(Duration::from_secs(10));
            let limit = number(limit).filter(|&limit| limit > 0.0);
            let mut next = Bucket::announced(limit, remaining, reset, bucket.as_ref(), now);
            next.take(unit(self.spent) - unit(then), now);
            *bucket = Some(next);
        }
    }
}

/// Reads `6m0s`, a number of seconds or a timestamp.
fn time_until(text: &str) -> Option<Duration> {
    let time = match (text.parse::<f64>(), text.parse::<jiff::Timestamp>()) {
        (Ok(seconds), _) => Duration::try_from_secs_f64(seconds).ok()?,
        (_, Ok(at)) => jiff::Timestamp::now().duration_until(at).try_into().unwrap_or_default(),
        _ => text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()?,
    };
    Some(time.min(LONGEST_RESET))
}

/// What was sent in the last minute. Staying within it suits any way that a provider may count.
#[derive(Default)]
struct Window(VecDeque<(Instant, f64)>);

impl Window {
    /// Amounts within one step share an entry, which is dated at the step's end.
    const STEP: Duration = Duration::from_millis(250);

    fn add(&mut self, amount: f64, now: Instant) {
        while self.0.pop_front_if(|(at, _)| *at + WINDOW <= now).is_some() {}
        match self.0.back_mut() {
            Some((at, total)) if now <= *at => *total += amount,
            _ => self.0.push_back((now + Self::STEP, amount)),
        }
    }

    fn refund(&mut self, amount: f64, spent: Instant) {
        let entry = self.0.iter_mut().rev().take_while(|(at, _)| *at >= spent).last();
        if let Some((_, total)) = entry.filter(|(at, _)| *at <= spent + Self::STEP) {
            *total = (*total - amount).max(0.0);
        }
    }

    /// More than the limit goes alone.
    fn wait(&self, limit: f64, amount: f64, now: Instant) -> Duration {
        let mut room = limit - amount.min(limit);
        let in_the_way = self.0.iter().rev().find(|(_, amount)| {
            room -= amount;
            room < 0.0
        });
        in_the_way.map_or(Duration::ZERO, |(at, _)| *at + WINDOW - now)
    }
}

/// A limit as a provider last described it, less what has been sent since.
#[derive(Clone, Copy)]
struct Bucket {
    limit: f64,
    level: f64,
    at: Instant,
    whole_again: Instant,
    /// Per second, once the provider has been seen to refill it steadily and not all at once.
    refill: Option<f64>,
}

impl Bucket {
    fn announced(
        limit: Option<f64>,
        level: f64,
        reset: Duration,
        before: Option<&Self>,
        now: Instant,
    ) -> Self {
        let mut whole_again = now + reset;
        let mut is_steady = before.is_some_and(|before| before.refill.is_some());
        // The end of a fixed window stays where it is, give or take its rounding to seconds.
        if let Some(before) = before.filter(|before| now + ROUNDING < before.whole_again) {
            is_steady |= whole_again > before.whole_again + ROUNDING;
            if !is_steady && before.whole_again <= whole_again {
                whole_again = before.whole_again;
            }
        }
        let refill = limit.filter(|_| is_steady).map(|limit| match limit - level {
            missing if missing > 0.0 && !reset.is_zero() => missing / reset.as_secs_f64(),
            _ => before.and_then(|before| before.refill).unwrap_or(limit / 60.0),
        });
        Self { limit: limit.unwrap_or(f64::INFINITY), level, at: now, whole_again, refill }
    }

    fn advanced(mut self, now: Instant) -> Self {
        match self.refill {
            Some(rate) => {
                self.level = (self.level + rate * (now - self.at).as_secs_f64()).min(self.limit);
            }
            None if now >= self.whole_again => {
                (self.level, self.whole_again) = (self.limit, now + WINDOW);
            }
            None => {}
        }
        Self { at: now, ..self }
    }

    fn take(&mut self, amount: f64, now: Instant) {
        *self = self.advanced(now);
        self.level -= amount;
    }

    fn wait(&self, amount: f64, now: Instant) -> Duration {
        let Self { limit, level, whole_again, refill, .. } = self.advanced(now);
        match (amount.min(limit) - level, refill) {
            (..=0.0, _) => Duration::ZERO,
            (missing, Some(rate)) => {
                Duration::try_from_secs_f64(missing / rate).unwrap_or(LONGEST_RESET)
            }
            (_, None) => whole_again - now,
        }
    }
}
