//! What becomes of a job that went wrong: tried again, or given up with its cause.

use std::time::Duration;

use anyhow::bail;
use ibeam_client::conversation::may_pass;
use ibeam_environment::BuildError;
use ibeam_runs::names::{self, Stage};
use ibeam_runs::records::Outcome;
use ibeam_runs::{Run, Unreachable, random_name, unix_millis};
use ibeam_workflows::{Job, Report, Setback};

use crate::jobs::{Shift, name_of};

/// One worker's trouble, such as a full disk, may not be the next one's.
const MAX_FAULTS: usize = 5;
const LONGEST_OUTAGE: Duration = Duration::from_hours(24);
/// Tries that are further apart belong to different outages: the machine may have slept.
const LONGEST_GAP: Duration = Duration::from_mins(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(2);
const INSTALL_TRIES: usize = 3;
const INSTALL_PAUSE: Duration = Duration::from_secs(2);
const INSTALLS: &str = "installs";
const FAILURES: &str = "work/failures";

/// Trying again would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Failure(pub String);

/// Why jobs were given up, each after its job's name.
pub(crate) async fn failures(run: &Run) -> anyhow::Result<Vec<String>> {
    let mut causes = Vec::new();
    for name in run.list(FAILURES).await? {
        causes.push(run.get(&format!("{FAILURES}/{name}")).await?);
    }
    Ok(causes)
}

/// How long the outage has lasted that these tries, oldest first, have met.
fn unbroken_until(now: u64, tries: &[u64]) -> Duration {
    let gap = |from: u64, to: u64| Duration::from_millis(to.saturating_sub(from));
    let back = |since, &tried: &u64| if gap(tried, since) > LONGEST_GAP { since } else { tried };
    gap(tries.iter().rev().fold(now, back), now)
}

fn folder_of(kind: Setback) -> &'static str {
    if kind == Setback::Outage { "outages" } else { "faults" }
}

impl Shift {
    pub async fn has_failed(&self) -> anyhow::Result<bool> {
        Ok(self.run().list(FAILURES).await?.contains(&name_of(self.job)))
    }

    /// When this job met each of its outages, or its faults, oldest first.
    pub async fn earlier(&self, kind: Setback) -> anyhow::Result<Vec<u64>> {
        self.times_of(folder_of(kind)).await
    }

    async fn times_of(&self, kind: &str) -> anyhow::Result<Vec<u64>> {
        let marks = self.run().list(&self.marks(kind)).await?;
        Ok(marks.iter().filter_map(|mark| mark.split_once('-')?.0.parse().ok()).collect())
    }

    fn marks(&self, kind: &str) -> String {
        format!("{}/{kind}/{}", names::WORK, name_of(self.job))
    }

    /// The error may be a [`Setback`], or else the store could not be told.
    pub async fn answer_for(&self, error: anyhow::Error) -> anyhow::Result<Report> {
        if error.is::<Unreachable>() {
            return Err(error);
        }
        if self.run().has_ended().await? {
            self.run().clear_work().await?;
            return Ok(Report::Ended);
        }
        if let Some(&setback) = error.downcast_ref::<Setback>() {
            bail!(setback);
        }
        let (cause, build) = (format!("{error:#}"), error.downcast_ref::<BuildError>());
        let kind = match build {
            Some(BuildError::Cancelled) => bail!(Setback::Stopped),
            Some(BuildError::Invalid(_)) => return self.give_up(cause).await,
            Some(BuildError::Failed { .. }) if self.doubts_install().await? => Setback::Outage,
            Some(BuildError::Failed { .. }) => return self.give_up(cause).await,
            _ if error.is::<Failure>() => return self.give_up(cause).await,
            _ if may_pass(&error) => Setback::Outage,
            _ => Setback::Fault,
        };
        let is_install = matches!(build, Some(BuildError::Failed { .. }));
        let folder = if is_install { INSTALLS } else { folder_of(kind) };
        let (earlier, now) = (self.times_of(folder).await?, unix_millis());
        let lasted = unbroken_until(now, &earlier);
        // Giving a conclusion up would throw all the finished work away.
        let is_hopeless = match kind == Setback::Outage || self.job == Job::Conclude {
            true => lasted > LONGEST_OUTAGE,
            false => earlier.len() + 1 >= MAX_FAULTS,
        };
        if is_hopeless {
            return self.give_up(cause).await;
        }
        self.narrator().say(&format!("This will be tried again: {cause}"));
        self.run().create(&format!("{}/{now}-{}", self.marks(folder), random_name()?), &()).await?;
        let least = if build.is_some() { INSTALL_PAUSE } else { Duration::ZERO };
        let pause = (lasted / 10).clamp(least, LONGEST_PAUSE);
        let _ = tokio::time::timeout(pause, self.halt.cancelled()).await;
        bail!(kind)
    }

    /// Whether an install that failed may have met an outage, as a registry can have. An author's
    /// has succeeded before, on the same files.
    pub async fn doubts_install(&self) -> anyhow::Result<bool> {
        Ok(matches!(self.job, Job::Execute { .. } | Job::Repair { .. })
            || self.times_of(INSTALLS).await?.len() + 1 < INSTALL_TRIES)
    }

    async fn give_up(&self, mut cause: String) -> anyhow::Result<Report> {
        self.assignment.credentials.scrub(&mut cause);
        self.narrator().say(&format!("Given up: {cause}"));
        let (attempt, round) = match self.job {
            Job::Conclude => {
                self.assignment.log.flush().await;
                self.run().end(&Outcome::Failed { cause, delivery: None }).await?;
                return Ok(Report::Done);
            }
            Job::Execute { attempt, .. } => (attempt, 0),
            Job::Review { attempt, round } | Job::Repair { attempt, round } => (attempt, round),
            Job::Prepare | Job::Plan { .. } | Job::ReadDecision { .. } => (0, 0),
        };
        let cause = format!("{}: {cause}", self.source());
        self.run().create(&format!("{FAILURES}/{}", name_of(self.job)), &cause).await?;
        if attempt > 0 {
            self.run().create(&names::stage(attempt, round, Stage::GivenUp), &()).await?;
        }
        Ok(Report::Failed)
    }
}
