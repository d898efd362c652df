//! Which of a pool's deployments a request should go to now, if any.

use std::sync::Arc;
use std::time::Duration;

use ibeam_host::settings::{Api, Deployment, Preference};
use tokio::time::Instant;

use super::allowance::Amount;
use super::speed::Size;
use super::{Gauge, Measure, Member, Members, Priority};
use crate::Payer;

/// For a pool of which nothing is known.
const FIRST_OUTPUT_TOKENS: f64 = 300.0;
const FIRST_SECONDS: f64 = 5.0;
/// An idle deployment that has no measurements is assumed to take this share of the best one's
/// time, so that it gets some.
const OPTIMISM: f64 = 0.5;
/// A conversation moves only to a deployment that is better by this factor, and by this many seconds.
const RELUCTANCE: (f64, f64) = (1.3, 0.25);
const LONGEST_WAIT_FOR_CACHE: f64 = 2.0;
/// A standby is not woken for a rate limit that ends this soon after a request's arrival.
const BRIEF_LIMIT: Duration = Duration::from_millis(1500);

/// A request's wish for a place on one of these members.
#[derive(Clone)]
pub struct Claim {
    pub members: Arc<Members>,
    /// One for each member.
    pub marks: Vec<Mark>,
    pub priority: Priority,
    pub preference: Preference,
    pub input: f64,
    pub most_output: f64,
    pub whole: bool,
    /// The member that should have the start of the input in its cache, and how many tokens of it.
    pub warm: Option<(usize, f64)>,
    /// Whether another attempt is still running.
    pub is_hedge: bool,
    /// Whether nobody waits for it yet.
    pub is_ahead: bool,
    pub arrived: Instant,
    pub payer: Option<Arc<dyn Payer>>,
}

/// One request's experience of one member.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub attempts: u32,
    pub rests_until: Option<Instant>,
    pub is_ruled_out: bool,
}

/// A member as a request sees it at one moment.
#[derive(Clone, Copy)]
pub struct Sight {
    pub obstacle: Option<Obstacle>,
    pub in_flight: u32,
    pub limit: Option<u32>,
    pub is_congested: bool,
    /// To the last token. `None` if it has no measurements.
    pub seconds: Option<f64>,
    pub dollars: f64,
    pub size: Size,
    pub amount: Amount,
    is_down: bool,
    wait_share: f64,
    lateness: f64,
    staleness: f64,
    /// Seconds, with the price turned into seconds too.
    score: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    RuledOut,
    Down,
    Limited(Duration),
    Resting(Duration),
    Full,
}

pub enum Verdict {
    Go(usize),
    /// So must the requests behind it.
    Wait,
    /// For reasons of its own.
    StandAside,
}

impl Sight {
    /// Whether another request might be let in where this one is not.
    fn has_own_obstacle(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::RuledOut | Obstacle::Resting(_)))
    }
}

impl Claim {
    pub fn look(&self, now: Instant) -> Vec<Sight> {
        let members = &self.members.list;
        let (mut outputs, mut measured, mut has_hope) = (0.0, 0.0, self.is_hedge);
        for (member, mark) in members.iter().zip(&self.marks) {
            let gauge = member.gauge.lock();
            has_hope |= !mark.is_ruled_out && !member.is_unusable() && !gauge.breaker.is_open();
            if let Some(typical) = gauge.typical {
                (outputs, measured) = (outputs + typical.output, measured + 1.0);
            }
        }
        let output = if measured > 0.0 { outputs / measured } else { FIRST_OUTPUT_TOKENS };
        let output = output.min(self.most_output);
        let sight = |(index, member)| self.sight(index, member, output, has_hope, now);
        let mut sights: Vec<_> = members.iter().enumerate().map(sight).collect();
        self.score(&mut sights);
        sights
    }

    /// When no member gives hope, circuits are ignored: a true error is better than a guess at one.
    fn sight(
        &self,
        index: usize,
        member: &Member,
        output: f64,
        has_hope: bool,
        now: Instant,
    ) -> Sight {
        let (settings, mark) = (&member.deployment.settings, self.marks[index]);
        let cached = self.warm.filter(|&(warm, _)| warm == index).map_or(0.0, |(_, tokens)| tokens);
        let cached = cached.min(self.input * 0.95);
        let size = Size { input: self.input - cached, output, whole: self.whole };
        let amount = Amount { requests: 1.0, input: self.input, uncached: size.input, output };

        let gauge = member.gauge.lock();
        let in_flight = gauge.in_flight();
        let wait = gauge.allowance.wait(settings, amount, now);
        let rest = mark.rests_until.map(|end| end - now).unwrap_or_default();
        let obstacle = if mark.is_ruled_out {
            Some(Obstacle::RuledOut)
        } else if has_hope && (member.is_unusable() || !gauge.breaker.admits(now)) {
            Some(Obstacle::Down)
        } else if !wait.is_zero() {
            Some(Obstacle::Limited(wait))
        } else if !rest.is_zero() {
            Some(Obstacle::Resting(rest))
        } else if !self.has_room(settings, &gauge, now) {
            Some(Obstacle::Full)
        } else {
            None
        };
        let price = settings.price;
        let cached_price = price.cached.unwrap_or(price.input);
        Sight {
            obstacle,
            in_flight,
            limit: gauge.limit(settings),
            is_congested: gauge.is_congested(now),
            seconds: gauge.speed.to_last_token(size, gauge.speed.running(f64::from(in_flight + 1))),
            dollars: (size.input * price.input + cached * cached_price + output * price.output)
                / 1e6,
            size,
            amount,
            is_down: gauge.breaker.is_open(),
            wait_share: gauge.speed.slots.expected_wait(in_flight),
            lateness: gauge.lateness(now),
            staleness: gauge.speed.staleness(self.whole, now),
            score: 0.0,
        }
    }

    pub fn uses_reserve(&self) -> bool {
        self.priority == Priority::Tab && !self.is_ahead
    }

    fn has_room(&self, settings: &Deployment, gauge: &Gauge, now: Instant) -> bool {
        let in_flight = gauge.in_flight();
        if settings.max_concurrent.is_some_and(|most| in_flight >= most.get())
            || gauge.allowance.shares[Measure::Places as usize].is_spent(|| in_flight.into())
        {
            return false;
        }
        // The engine itself puts Tab ahead of the work that it holds.
        if settings.api == Api::Engine {
            return self.priority == Priority::Tab || gauge.speed.admits(in_flight, now);
        }
        let leaves_enough = |limit| {
            let for_typing = u32::from(self.is_ahead && in_flight > 0);
            let kept = gauge.reserve.vacant(limit, now).max(for_typing);
            kept == 0 || in_flight + kept < limit
        };
        gauge.speed.admits(in_flight, now)
            && (self.uses_reserve() || gauge.limit(settings).is_none_or(leaves_enough))
    }

    fn score(&self, sights: &mut [Sight]) {
        let seconds_per_dollar = match self.preference {
            Preference::Speed => 0.0,
            Preference::Balanced => 100.0,
            Preference::Cost => 1e7,
        };
        let best = sights.iter().filter_map(|sight| sight.seconds).reduce(f64::min);
        let warm = self.warm.map(|(index, _)| index).filter(|&index| !sights[index].is_down);
        for (index, sight) in sights.iter_mut().enumerate() {
            let mut seconds = sight.seconds.or(best).unwrap_or(FIRST_SECONDS);
            seconds += seconds * sight.wait_share + sight.lateness;
            let is_unknown = (sight.seconds.is_none() || sight.is_down) && sight.in_flight == 0;
            // A conversation with a cache is not the one to explore with.
            seconds = match warm {
                Some(warm) if warm == index => seconds,
                Some(_) => seconds * RELUCTANCE.0 + RELUCTANCE.1,
                None if is_unknown => best.unwrap_or(FIRST_SECONDS) * OPTIMISM,
                None if sight.in_flight == 0 => seconds * (-sight.staleness).exp(),
                None => seconds,
            };
            sight.score = seconds + sight.dollars * seconds_per_dollar;
        }
    }

    /// The members from best to worst, whether or not they have room. Ties keep the order written.
    pub fn ranking(&self, sights: &[Sight]) -> Vec<usize> {
        let mut order: Vec<_> = (0..sights.len()).collect();
        let is_down = |index: usize| sights[index].obstacle == Some(Obstacle::Down);
        order.sort_by(|&a, &b| is_down(a).cmp(&is_down(b)).then(self.compare(sights, a, b)));
        order
    }

    pub fn choose(&self, sights: &[Sight], now: Instant) -> Verdict {
        let members = &self.members.list;
        let is_soon_back = |(member, sight): (&Member, &Sight)| match sight.obstacle {
            Some(Obstacle::Resting(wait) | Obstacle::Limited(wait)) => {
                !member.is_standby && now - self.arrived + wait < BRIEF_LIMIT
            }
            _ => false,
        };
        let is_up = |(member, sight): (&Member, &Sight)| !member.is_standby && !sight.is_down;
        let spares_standby = match self.priority {
            _ if self.is_ahead => members.iter().zip(sights).any(is_up),
            Priority::Tab => false,
            _ => members.iter().zip(sights).any(is_soon_back),
        };
        let free = (0..members.len()).filter(|&index| {
            sights[index].obstacle.is_none() && !(members[index].is_standby && spares_standby)
        });
        match free.min_by(|&a, &b| self.compare(sights, a, b)) {
            Some(best) if self.waits_for_cache(sights, best, now) => Verdict::StandAside,
            Some(best) => Verdict::Go(best),
            None if self.is_ahead || sights.iter().any(Sight::has_own_obstacle) => {
                Verdict::StandAside
            }
            None => Verdict::Wait,
        }
    }

    fn compare(&self, sights: &[Sight], a: usize, b: usize) -> std::cmp::Ordering {
        let tier = |index: usize| {
            let (member, attempts) = (&self.members.list[index], self.marks[index].attempts);
            (sights[index].is_congested, member.is_standby, attempts, member.is_far)
        };
        tier(a).cmp(&tier(b)).then(sights[a].score.total_cmp(&sights[b].score))
    }

    /// Whether the full deployment that has its cache should free a slot before the loss is made up.
    fn waits_for_cache(&self, sights: &[Sight], best: usize, now: Instant) -> bool {
        self.warm.is_some_and(|(index, tokens)| {
            let warm = &sights[index];
            let saving =
                (sights[best].score / RELUCTANCE.0 - warm.score).min(LONGEST_WAIT_FOR_CACHE);
            let next_slot =
                warm.seconds.unwrap_or(FIRST_SECONDS) / f64::from(warm.in_flight.max(1));
            tokens > 0.0
                && self.priority != Priority::Tab
                && warm.obstacle == Some(Obstacle::Full)
                && self.compare(sights, index, best).is_lt()
                && next_slot < saving
                && (now - self.arrived).as_secs_f64() < saving
        })
    }
}
