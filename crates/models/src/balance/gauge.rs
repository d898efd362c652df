//! All that the router knows of one deployment, and the life of a request there.

use std::collections::BTreeMap;
use std::time::Duration;

use http::HeaderMap;
use ibeam_host::settings::{Deployment, Price};
use ibeam_protocol::chat::Usage;
use tokio::time::Instant;

use super::allowance::{Allowance, Amount};
use super::breaker::Breaker;
use super::fading::Fading;
use super::reserve::Reserve;
use super::slots::Departure;
use super::speed::{Size, Speed};
use crate::Totals;
use crate::failure::{Failure, Kind};

/// Seconds that an unmeasured deployment gets for a first token, and for a whole reply.
const FIRST_DEADLINES: (f64, f64) = (15.0, 60.0);
/// However quick a deployment usually is, a second attempt costs more than this wait.
const SOONEST_HEDGE: f64 = 2.0;
const LONGEST_FIRST_DEADLINE: f64 = 120.0;
const SOONEST_LATE: f64 = 0.25;
const LONGEST_DEADLINE: f64 = 3600.0;
/// Whatever a provider asks for, it gets another chance after this long.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Gauge {
    pub speed: Speed,
    pub breaker: Breaker,
    pub allowance: Allowance,
    pub reserve: Reserve,
    pub totals: Totals,
    /// Of recent requests that ended well.
    pub typical: Option<Typical>,
    /// Replies that have begun, and those of them that have gone quiet.
    pub streaming: u32,
    pub silent: u32,
    in_flight: u32,
    /// Requests in flight times seconds, up to the last change in their number.
    work: Option<(f64, Instant)>,
    average_load: Fading,
    /// When each becomes late, of the requests that no later one has overtaken.
    unanswered: BTreeMap<u64, Instant>,
    last_answer: Option<Instant>,
    /// The longest, in seconds, that a request waited before another deployment answered it.
    longest_in_vain: f64,
}

#[derive(Clone, Copy)]
pub struct Typical {
    pub input: f64,
    pub output: f64,
    /// Without any wait for a slot.
    pub seconds: f64,
}

/// One request's record, which only its gauge reads and writes.
pub struct Ticket {
    departure: Departure,
    size: Size,
    amount: Amount,
    total_then: Amount,
    work_at_departure: f64,
    /// With the work done until then.
    answered: Option<(Instant, f64)>,
    is_trial: bool,
    uses_reserve: bool,
    /// Seconds after departure at which another deployment should be asked too.
    hedge_after: f64,
}

impl Ticket {
    /// `patience` replaces what was learned.
    pub fn hedge_at(&self, patience: Option<Duration>) -> Instant {
        self.departure.at + patience.unwrap_or(Duration::from_secs_f64(self.hedge_after))
    }

    pub fn is_answered(&self) -> bool {
        self.answered.is_some()
    }

    /// Of its input alone.
    pub fn estimated_usage(&self) -> Usage {
        let Amount { input, uncached, .. } = self.amount;
        Usage {
            input_tokens: input as u64,
            cached_tokens: (input - uncached) as u64,
            ..Usage::default()
        }
    }

    /// Leaves out the time that it took to start an engine.
    pub fn restart_clock(&mut self, now: Instant) {
        self.departure.at = now;
    }
}

impl Gauge {
    pub fn in_flight(&self) -> u32 {
        self.in_flight
    }

    /// The knee or the setting, whichever is lower.
    pub fn limit(&self, settings: &Deployment) -> Option<u32> {
        settings.max_concurrent.map(|most| most.get()).into_iter().chain(self.speed.limit()).min()
    }

    /// Rises at once, and falls slowly.
    pub fn recent_load(&self, now: Instant) -> f64 {
        let mut average = self.average_load;
        average.hold(self.in_flight.into(), now);
        average.per_second(now).max(self.in_flight.into())
    }

    /// By how many seconds the oldest unanswered request is late.
    pub fn lateness(&self, now: Instant) -> f64 {
        self.unanswered.values().next().map_or(0.0, |&late| (now - late).as_secs_f64())
    }

    /// One late request may be a hard one, but two in a row mean a queue or a stall.
    pub fn is_congested(&self, now: Instant) -> bool {
        self.unanswered.values().take(2).filter(|&&late| late < now).count() == 2
    }

    pub fn depart(
        &mut self,
        size: Size,
        amount: Amount,
        uses_reserve: bool,
        now: Instant,
    ) -> Ticket {
        if uses_reserve {
            self.reserve.take(now);
        }
        self.totals.requests += 1;
        let departure = self.speed.slots.depart(self.totals.requests, self.in_flight, now);
        let work_at_departure = self.set_in_flight(self.in_flight + 1, now);
        let first = if size.whole { FIRST_DEADLINES.1 } else { FIRST_DEADLINES.0 };
        // Otherwise one that is merely slow would always be beaten, and never measured.
        let first = first.max((2.0 * self.longest_in_vain).min(LONGEST_FIRST_DEADLINE));
        let load = self.speed.running(self.in_flight.into());
        // Old figures earn patience, unless they are old because it has stopped answering.
        let as_of = self.last_answer.filter(|_| self.breaker.is_open()).unwrap_or(now);
        let (late, hedge) = self.speed.deadlines(size, load, as_of).unwrap_or((first, first));
        let late = Duration::from_secs_f64(late.clamp(SOONEST_LATE, LONGEST_DEADLINE));
        self.unanswered.insert(departure.number, now + late);
        Ticket {
            departure,
            size,
            amount,
            total_then: self.allowance.spend(amount, now),
            work_at_departure,
            answered: None,
            uses_reserve,
            is_trial: self.breaker.depart(),
            hedge_after: hedge.clamp(SOONEST_HEDGE, LONGEST_DEADLINE),
        }
    }

    pub fn announced(&mut self, ticket: &Ticket, headers: &HeaderMap, now: Instant) {
        self.allowance.announce(headers, ticket.total_then, now);
    }

    pub fn answered(&mut self, ticket: &mut Ticket, now: Instant) {
        while let Some(oldest) =
            self.unanswered.first_entry().filter(|it| *it.key() <= ticket.departure.number)
        {
            oldest.remove();
        }
        ticket.answered = Some((now, self.work_until(now)));
        (self.streaming, self.last_answer) = (self.streaming + 1, Some(now));
        self.breaker.answered(ticket.departure.at);
        if !ticket.size.whole {
            self.speed.learn_first_token(ticket.departure, ticket.size.input, now);
        }
    }

    /// `held_up` is how long nobody was reading the reply.
    pub fn finished(
        &mut self,
        ticket: &Ticket,
        usage: &Usage,
        price: Price,
        held_up: Duration,
        now: Instant,
    ) {
        self.breaker.succeeded();
        self.totals.add(usage, price);
        let Some((answered, work_at_answer)) = ticket.answered else { return };
        let departed = ticket.departure.at;
        let (input, output) = (usage.input_tokens as f64, usage.output_tokens as f64);
        if input > 0.0 {
            self.allowance.correct(departed, ticket.amount.tokens(), input + output, now);
        }
        let average = |work: f64, time: Duration| work / time.as_secs_f64().max(1e-6);
        if ticket.size.whole {
            let load = average(work_at_answer - ticket.work_at_departure, answered - departed);
            self.speed.learn_whole(
                ticket.departure,
                Size { output, ..ticket.size },
                load,
                answered,
            );
        } else if held_up * 5 < now - answered {
            let load = average(self.work_until(now) - work_at_answer, now - answered);
            self.speed.learn_decoding(usage.output_tokens, now - answered, load, now);
        }
        let load = self.speed.running(self.in_flight.into());
        let seconds = self.speed.to_last_token(Size { output, ..ticket.size }, load).unwrap_or(0.0);
        let this = Typical { input: ticket.size.input, output, seconds };
        let blend = |before: f64, this: f64| before + 0.1 * (this - before);
        self.typical = Some(self.typical.map_or(this, |before| Typical {
            input: blend(before.input, this.input),
            output: blend(before.output, this.output),
            seconds: blend(before.seconds, this.seconds),
        }));
    }

    pub fn failed(&mut self, ticket: &Ticket, failure: &Failure, now: Instant) {
        if ticket.answered.is_none() {
            self.allowance.correct(ticket.departure.at, ticket.amount.tokens(), 0.0, now);
        }
        if matches!(failure.kind, Kind::Rejected | Kind::Refusal | Kind::Overflow) {
            return;
        }
        self.totals.failures += 1;
        let pause = failure.retry_after().filter(|_| failure.kind == Kind::Unavailable);
        if let Some(pause) = pause {
            self.allowance.pause(now + pause.min(LONGEST_PAUSE));
        }
        // A provider that says when to come back is busy, not broken.
        if pause.is_none() || failure.status != Some(429) {
            self.breaker.failed(failure, ticket.departure.at, now);
        }
    }

    /// Another deployment answered first. That is no fault in one that was answering others.
    pub fn beaten(&mut self, ticket: &Ticket, now: Instant) {
        self.longest_in_vain = self.longest_in_vain.max((now - ticket.departure.at).as_secs_f64());
        if self.last_answer < Some(ticket.departure.at) {
            self.failed(ticket, &Failure::new(Kind::Stalled, ""), now);
        }
    }

    /// Comes last, however the request went.
    pub fn end(&mut self, ticket: &Ticket, now: Instant) {
        self.unanswered.remove(&ticket.departure.number);
        self.streaming -= u32::from(ticket.answered.is_some());
        self.set_in_flight(self.in_flight - 1, now);
        self.speed.slots.end(ticket.answered.is_none().then_some(ticket.departure.number), now);
        if ticket.uses_reserve {
            self.reserve.give_back(now);
        }
        if ticket.is_trial {
            self.breaker.end_trial();
        }
    }

    fn set_in_flight(&mut self, count: u32, now: Instant) -> f64 {
        let work = self.work_until(now);
        self.average_load.hold(self.in_flight.into(), now);
        (self.in_flight, self.work) = (count, Some((work, now)));
        work
    }

    fn work_until(&self, now: Instant) -> f64 {
        let since = |(work, at): (f64, Instant)| {
            work + f64::from(self.in_flight) * (now - at).as_secs_f64()
        };
        self.work.map_or(0.0, since)
    }
}
