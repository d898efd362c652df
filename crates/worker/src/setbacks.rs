//! What becomes of a job that went wrong: tried again, or given up with its cause.

use std::time::Duration;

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

impl Shift {
    pub async fn has_failed(&self) -> anyhow::Result<bool> {
        Ok(self.run().list(FAILURES).await?.contains(&name_of(self.job)))
    }

    /// When this job met each of its outages, or its faults, oldest first.
    pub async fn earlier(&self, kind: Setback) -> anyhow::Result<Vec<u64>> {
        let marks = self.run().list(&self.marks(kind)).await?;
        Ok(marks.iter().filter_map(|mark| mark.split_once('-')?.0.parse().ok()).collect())
    }

    fn marks(&self, kind: Setback) -> String {
        let kind = if kind == Setback::Outage { "outages" } else { "faults" };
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
        let cause = format!("{error:#}");
        let kind = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(&setback), _) => return Err::<_, Setback>(setback).map_err(Into::into),
            (_, Some(BuildError::Cancelled)) => return Err(Setback::Stopped.into()),
            (_, Some(BuildError::Invalid(_))) => return self.give_up(cause).await,
            // A registry that is down fails an install too, so it gets one more try.
            (_, Some(BuildError::Failed { .. }))
                if !self.earlier(Setback::Fault).await?.is_empty() =>
            {
                return self.give_up(cause).await;
            }
            _ if error.is::<Failure>() => return self.give_up(cause).await,
            _ if may_pass(&error) => Setback::Outage,
            _ => Setback::Fault,
        };
        let (earlier, now) = (self.earlier(kind).await?, unix_millis());
        let has_lasted =
            |since: &u64| now.saturating_sub(*since) > LONGEST_OUTAGE.as_millis() as u64;
        let is_hopeless = match kind {
            Setback::Outage => earlier.first().is_some_and(has_lasted),
            _ => earlier.len() + 1 >= MAX_FAULTS,
        };
        if is_hopeless {
            return self.give_up(cause).await;
        }
        self.narrator().say(&format!("This will be tried again: {cause}"));
        self.run().create(&format!("{}/{now}-{}", self.marks(kind), random_name()?), &()).await?;
        Err(kind.into())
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
