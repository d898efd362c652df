//! The slots that a deployment keeps free for Tab while Tab is using it.
//!
//! Going first in the queue is not enough: where a few long replies hold every slot, the next one
//! to end is seconds away.

use std::time::Duration;

use tokio::time::Instant;

use super::fading::Fading;

/// Longer than a typist's pauses for thought.
const KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Reserve {
    wanted_at: Option<Instant>,
    in_use: u32,
    average_use: Fading,
}

impl Reserve {
    pub fn want(&mut self, now: Instant) {
        self.wanted_at = Some(now);
    }

    pub fn take(&mut self, now: Instant) {
        self.average_use.hold(self.in_use.into(), now);
        self.in_use += 1;
    }

    pub fn give_back(&mut self, now: Instant) {
        self.average_use.hold(self.in_use.into(), now);
        self.in_use -= 1;
    }

    /// How many of `limit` slots stand empty for Tab. It never keeps more than half.
    pub fn vacant(&self, limit: u32, now: Instant) -> u32 {
        if self.wanted_at.is_none_or(|at| now - at >= KEPT_FOR) {
            return 0;
        }
        // Arrivals are random, so the number at once strays from its mean by about its root.
        let mean = self.average_use.per_second(now);
        let wanted = ((mean + mean.sqrt()).ceil() as u32).max(1);
        wanted.min(limit / 2).saturating_sub(self.in_use)
    }
}
