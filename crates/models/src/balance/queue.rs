//! Requests that wait for a place, by priority, turn and age, and when to refuse one instead.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use ibeam_host::settings::Role;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Priority;
use super::choice::{Claim, Obstacle, Sight, Verdict};
use super::fading::Fading;
use super::gauge::Ticket;
use super::reason::Reason;
use super::turns::Turns;

const MOST_REQUESTS: usize = 4096;
/// About 256 MB of prompts.
const MOST_TOKENS: f64 = 64e6;
/// Nobody waits longer for a rate limit to end, however patient.
pub const LONGEST_LIMIT: Duration = Duration::from_secs(61);
/// A queue that has not emptied for this long is not a burst, and waiting in it helps nobody.
const STANDING: Duration = Duration::from_secs(10);
const STANDING_PATIENCE: Duration = Duration::from_secs(2);

/// A request's priority, round and number. A retry keeps its number, and so goes ahead of newer ones.
pub type Rank = (Priority, u64, u64);

#[derive(Default)]
pub struct Queue {
    waiting: BTreeMap<Rank, Waiter>,
    tokens: f64,
    /// For each pool and priority that has any: how many wait, and since when some have.
    lines: HashMap<(u64, Priority), (u32, Instant)>,
    turns: Turns,
    pub unserved: HashMap<Role, Unserved>,
}

struct Waiter {
    claim: Claim,
    grant: oneshot::Sender<Grant>,
    joined: Instant,
}

pub struct Grant {
    pub ticket: Ticket,
    pub reason: Reason,
}

#[derive(Clone, Copy, Default)]
pub struct Unserved {
    pub refused: u64,
    /// Also of those that every deployment failed.
    pub rate: Fading,
}

/// Why a request gets no place.
pub struct Refusal {
    pub retry_after: Duration,
    pub is_rate_limit: bool,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn queued(&self, role: Role) -> [u32; 4] {
        let mut counts = [0; 4];
        for Waiter { claim, .. } in self.waiting.values() {
            counts[claim.priority as usize] +=
                u32::from(claim.members.role == role && !claim.is_hedge);
        }
        counts
    }

    pub fn join(
        &mut self,
        number: u64,
        claim: Claim,
        now: Instant,
    ) -> (Rank, oneshot::Receiver<Grant>) {
        let line = |claim: &Claim| (claim.members.line, claim.priority);
        let first = || Some(self.waiting.iter().find(|it| line(&it.1.claim) == line(&claim))?.0.1);
        let rank = (claim.priority, self.turns.join(&claim, first), number);
        self.tokens += claim.input;
        self.lines.entry((claim.members.line, claim.priority)).or_insert((0, now)).0 += 1;
        let (grant, granted) = oneshot::channel();
        self.waiting.insert(rank, Waiter { claim, grant, joined: now });
        (rank, granted)
    }

    pub fn leave(&mut self, rank: Rank) -> Option<oneshot::Sender<Grant>> {
        let Waiter { claim, grant, .. } = self.waiting.remove(&rank)?;
        self.turns.leave(&claim);
        self.tokens -= claim.input;
        let line = (claim.members.line, claim.priority);
        match self.lines.get_mut(&line) {
            Some((count, _)) if *count > 1 => *count -= 1,
            _ => drop(self.lines.remove(&line)),
        }
        Some(grant)
    }

    /// Gives out every place that somebody can take.
    pub fn serve(&mut self, now: Instant) {
        let (mut stopped, mut served) = (Vec::new(), Vec::new());
        for (&rank, Waiter { claim, joined, .. }) in &self.waiting {
            if !stopped.contains(&claim.members.line) {
                match take_place(claim, now) {
                    Ok(grant) => {
                        // One that found a free place says nothing of how far the others have come.
                        if *joined < now {
                            self.turns.reach(claim, rank.1);
                        }
                        served.push((rank, grant));
                    }
                    Err(Verdict::Wait) => stopped.push(claim.members.line),
                    Err(_) => {}
                }
            }
        }
        for (rank, grant) in served {
            // A waiter leaves the queue before it drops its receiver, so this always arrives.
            if let Some(waiter) = self.leave(rank) {
                let _ = waiter.send(grant);
            }
        }
    }

    /// How long a request that has just joined may wait, or why it may not wait at all.
    pub fn patience(
        &self,
        claim: &Claim,
        rank: Rank,
        own: Option<Duration>,
        now: Instant,
    ) -> Result<Duration, Refusal> {
        let Outlook { opening, per_second, seconds } = Outlook::of(claim, now);
        let line = |priority| self.lines.get(&(claim.members.line, priority));
        let is_standing =
            line(claim.priority).is_some_and(|&(_, since)| now - since > STANDING.max(seconds * 2));
        let patience = own.unwrap_or_else(|| match claim.priority {
            _ if claim.is_ahead => Duration::ZERO,
            Priority::Tab => Duration::from_secs(1),
            Priority::Interactive if is_standing => STANDING_PATIENCE.max(seconds / 2),
            Priority::Interactive => Duration::from_secs(30).max(seconds * 2),
            Priority::Background | Priority::Indexing => Duration::from_mins(5).max(seconds * 2),
        });
        if opening > patience.min(LONGEST_LIMIT) {
            return Err(Refusal { retry_after: opening, is_rate_limit: true });
        }
        let before = Priority::ALL.into_iter().filter(|&priority| priority <= claim.priority);
        let is_in_line = |it: &&Waiter| it.claim.members.line == claim.members.line;
        let ahead = match claim.payer {
            Some(_) => self.waiting.range(..=rank).map(|it| it.1).filter(is_in_line).count() as u32,
            None => before.filter_map(line).map(|&(count, _)| count).sum(),
        };
        let expected = Duration::try_from_secs_f64(f64::from(ahead - 1) / per_second);
        let expected = expected.unwrap_or_default();
        // A full queue keeps room for Tab, which never stays long, and for each user's first.
        let is_full = self.len() > MOST_REQUESTS || self.tokens > MOST_TOKENS;
        let has_room = !is_full || claim.priority == Priority::Tab || self.turns.is_only_one(claim);
        if !has_room || (own.is_none() && expected > patience) {
            return Err(Refusal { retry_after: expected, is_rate_limit: false });
        }
        Ok(patience)
    }
}

/// Called with the queue locked, so that no two requests take the same place.
pub fn take_place(claim: &Claim, now: Instant) -> Result<Grant, Verdict> {
    let sights = claim.look(now);
    let verdict = claim.choose(&sights, now);
    if claim.priority == Priority::Tab {
        let index =
            if let Verdict::Go(index) = verdict { index } else { claim.ranking(&sights)[0] };
        claim.members.list[index].gauge.lock().reserve.want(now);
    }
    match verdict {
        Verdict::Go(index) => {
            let Sight { size, amount, .. } = sights[index];
            let gauge = &claim.members.list[index].gauge;
            let ticket = gauge.lock().depart(size, amount, claim.uses_reserve(), now);
            Ok(Grant { ticket, reason: Reason::new(claim, sights, index) })
        }
        verdict => Err(verdict),
    }
}

/// How a pool that has no place for a request will go on.
pub struct Outlook {
    /// Until a member is past its rate limit and any rest.
    pub opening: Duration,
    /// Requests served. Infinite if that is not known.
    per_second: f64,
    /// What one takes.
    pub seconds: Duration,
}

impl Outlook {
    pub fn of(claim: &Claim, now: Instant) -> Self {
        let (mut opening, mut per_second, mut seconds) = (None::<Duration>, 0.0, 0.0f64);
        for (member, sight) in claim.members.list.iter().zip(claim.look(now)) {
            let wait = match sight.obstacle {
                Some(Obstacle::RuledOut | Obstacle::Down) => continue,
                Some(Obstacle::Limited(wait) | Obstacle::Resting(wait)) => wait,
                Some(Obstacle::Full) | None => Duration::ZERO,
            };
            opening = Some(opening.map_or(wait, |soonest| soonest.min(wait)));
            let each = member.gauge.lock().typical.map_or(0.0, |typical| typical.seconds);
            per_second += sight.limit.map_or(f64::INFINITY, |limit| f64::from(limit) / each);
            seconds = seconds.max(each);
        }
        Self {
            opening: opening.unwrap_or_default(),
            per_second,
            seconds: Duration::from_secs_f64(seconds.min(3600.0)),
        }
    }
}
