//! Why a deployment was chosen, in words. They hold nothing of the request, so traces keep them.

use std::fmt::Write;

use ibeam_host::settings::Preference;

use super::choice::{Claim, Obstacle, Sight};
use super::{Member, Members};

const MOST_RIVALS: usize = 3;

/// What a choice was made on.
pub struct Reason {
    pub chosen: usize,
    sights: Vec<Sight>,
    preference: Preference,
    is_warm: bool,
    is_hedge: bool,
}

impl Reason {
    pub fn new(claim: &Claim, sights: Vec<Sight>, chosen: usize) -> Self {
        let is_warm = claim.warm.is_some_and(|(index, tokens)| index == chosen && tokens > 0.0);
        Self { chosen, sights, preference: claim.preference, is_warm, is_hedge: claim.is_hedge }
    }

    /// `None` when there was nothing to choose from.
    pub fn words(&self, members: &Members) -> Option<String> {
        let (member, sight) = (&members.list[self.chosen], &self.sights[self.chosen]);
        let mut rivals: Vec<_> = members.list.iter().zip(&self.sights).collect();
        rivals.remove(self.chosen);
        rivals.first()?;
        let is_equal = |&(rival, sight): &(&Member, &Sight)| {
            sight.obstacle.is_none()
                && !sight.is_congested
                && (rival.is_standby, rival.is_far) == (member.is_standby, member.is_far)
        };
        let is_priced = self.sights.iter().any(|sight| sight.dollars > 0.0);
        let mut words = match self.preference {
            _ if self.is_hedge => "the first choice is late",
            _ if self.is_warm => "its cache is warm",
            _ if !rivals.iter().any(is_equal) => "the first in line that is free",
            Preference::Cost if is_priced => "the cheapest",
            Preference::Balanced if is_priced => "the best for time and price",
            _ if sight.seconds.is_none() => "not measured yet",
            _ => "the fastest expected",
        }
        .to_owned();
        let load = match sight.limit {
            Some(limit) => format!("{} of {limit} in use", sight.in_flight),
            None => format!("{} in flight", sight.in_flight),
        };
        let facts: Vec<_> = figures(sight).chain([load]).collect();
        write!(words, ": {}", facts.join(", ")).ok()?;
        for (rival, sight) in rivals.iter().take(MOST_RIVALS) {
            let name = &rival.deployment.settings.name;
            write!(words, "; \"{name}\" {}", state(rival, sight, member)).ok()?;
        }
        Some(words)
    }
}

fn state(rival: &Member, sight: &Sight, chosen: &Member) -> String {
    match sight.obstacle {
        Some(Obstacle::RuledOut) => "is ruled out for this request".into(),
        Some(Obstacle::Resting(_)) => "has just failed".into(),
        Some(Obstacle::Down) => "is down".into(),
        Some(Obstacle::Limited(_)) => "is at its rate limit".into(),
        Some(Obstacle::Full) => "is full".into(),
        None if sight.is_congested => "is answering late".into(),
        None if rival.is_standby && !chosen.is_standby => "is a standby".into(),
        None if rival.is_far && !chosen.is_far => "is in another region".into(),
        None if figures(sight).next().is_none() => "is not measured yet".into(),
        None => format!("would take {}", figures(sight).collect::<Vec<_>>().join(" and ")),
    }
}

fn figures(sight: &Sight) -> impl Iterator<Item = String> {
    let price = (sight.dollars > 0.0).then(|| ibeam_protocol::money::dollars(sight.dollars));
    sight.seconds.map(|seconds| format!("{seconds:.2} s")).into_iter().chain(price)
}
