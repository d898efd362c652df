//! What each user has of one lane: calls at once, their bytes, and calls in this minute.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::lanes::{Bounds, Share};

#[derive(Default)]
pub(super) struct Occupancy {
    pub calls: Tally,
    pub bytes: Tally,
    pub shed: u64,
    begun: HashMap<u64, usize>,
    minute_began: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub total: usize,
    by_user: HashMap<u64, usize>,
}

/// The bound that a call would pass.
#[derive(Clone, Copy)]
pub(super) enum Excess {
    Calls,
    Bytes,
    Rate,
}

impl Occupancy {
    pub fn enter(&mut self, user: u64, bounds: &Bounds, now: Instant) -> Result<(), Excess> {
        if self.minute_began.is_none_or(|began| now - began >= Duration::from_mins(1)) {
            (self.begun, self.minute_began) = (HashMap::new(), Some(now));
        }
        let begun = self.begun.entry(user).or_default();
        if *begun >= bounds.per_minute {
            return Err(Excess::Rate);
        }
        if !self.calls.take(user, 1, bounds.calls) {
            return Err(Excess::Calls);
        }
        *begun += 1;
        Ok(())
    }
}

impl Tally {
    pub fn of(&self, user: u64) -> usize {
        self.by_user.get(&user).copied().unwrap_or_default()
    }

    /// Takes all of `amount`, or none.
    pub fn take(&mut self, user: u64, amount: usize, share: Share) -> bool {
        let own = self.of(user) + amount;
        let fits = self.total + amount <= share.in_all && own <= share.for_one_user;
        if fits {
            self.total += amount;
            self.by_user.insert(user, own);
        }
        fits
    }

    pub fn give_back(&mut self, user: u64, amount: usize) {
        self.total -= amount;
        match self.of(user) - amount {
            0 => self.by_user.remove(&user),
            left => self.by_user.insert(user, left),
        };
    }
}
