//! How long the jobs of a lost worker waited for another, going by what the workers printed.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::chaos::{Fault, Record};
use crate::background::Log;

/// What a worker printed just before it was lost is read within this time.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Claim {
    pub fault: Fault,
    pub job: String,
    /// From the loss until another worker had begun the job.
    pub by_the_clock: Duration,
    /// Less the time for which Temporal or the server was down, when nobody can claim anything.
    pub while_up: Duration,
}

pub(super) fn measure(log: &Log, record: &Record) -> Vec<Claim> {
    let (events, mut claims) = (log.events(), Vec::new());
    for &(fault, lost, worker) in &record.losses {
        for job in log.jobs_of(worker, lost) {
            // With no more said of it, it had just ended its run.
            let Some(next) = events.iter().find(|it| it.at > lost && it.job == job) else {
                continue;
            };
            // A job that nobody took counts until its own worker woke. One that another worker
            // ends first was that worker's already.
            let by_the_clock = next.at - lost;
            let was_lost =
                if next.worker == worker { by_the_clock > LAST_WORDS } else { next.is_beginning };
            if was_lost {
                let while_up = time_outside(&record.outages, lost..next.at);
                claims.push(Claim { fault, job, by_the_clock, while_up });
            }
        }
    }
    claims
}

/// Outages may overlap.
fn time_outside(outages: &[Range<Instant>], span: Range<Instant>) -> Duration {
    let mut outages = Vec::from_iter(outages);
    outages.sort_by_key(|outage| outage.start);
    let (mut total, mut from) = (Duration::ZERO, span.start);
    for outage in outages {
        total += outage.start.min(span.end).saturating_duration_since(from);
        from = from.max(outage.end);
    }
    total + span.end.saturating_duration_since(from)
}
