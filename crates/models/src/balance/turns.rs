//! Rounds in which users take turns, so that one who queues a thousand requests delays no other.

use std::collections::HashMap;

use super::Claim;

#[derive(Default)]
pub struct Turns {
    /// For each priority, the latest round from which a request has been served.
    rounds: [u64; 4],
    /// By line, priority and user: how many wait, and the round of the last.
    users: HashMap<(u64, usize, u64), (u32, u64)>,
}

impl Turns {
    /// Returns its round. Where there are no users, all are in one. `first` is the earliest round in
    /// its line, which a faster line may have left far behind.
    pub fn join(&mut self, claim: &Claim, first: impl FnOnce() -> Option<u64>) -> u64 {
        let Some(key) = key_of(claim) else { return 0 };
        let present = self.rounds[key.1].min(first().unwrap_or(u64::MAX));
        let (count, last) = self.users.entry(key).or_default();
        *count += 1;
        // A retry has had its wait.
        if claim.marks.iter().any(|mark| mark.attempts > 0) {
            return present;
        }
        *last = present.max(*last) + 1;
        *last
    }

    pub fn leave(&mut self, claim: &Claim) {
        let Some(key) = key_of(claim) else { return };
        match self.users.get_mut(&key) {
            Some((count, _)) if *count > 1 => *count -= 1,
            _ => drop(self.users.remove(&key)),
        }
    }

    pub fn reach(&mut self, claim: &Claim, round: u64) {
        let present = &mut self.rounds[claim.priority as usize];
        *present = round.max(*present);
    }

    /// Whether its user has no other request in this line.
    pub fn is_only_one(&self, claim: &Claim) -> bool {
        key_of(claim).and_then(|key| self.users.get(&key)).is_some_and(|&(count, _)| count == 1)
    }
}

fn key_of(claim: &Claim) -> Option<(u64, usize, u64)> {
    Some((claim.members.line, claim.priority as usize, claim.payer.as_ref()?.id()))
}
