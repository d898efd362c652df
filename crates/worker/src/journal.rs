//! An attempt's steps, as numbered objects from which any worker can carry on.
//!
//! Only one worker can create each number. A worker takes a job up by adding a step, so whichever
//! had it before loses its next one, and stops. This is a stored format: fields are only added.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{bail, ensure};
use futures::{StreamExt, TryStreamExt};
use ibeam_protocol::agent::record;
use ibeam_runs::{Run, names};
use ibeam_workflows::{Job, Setback};
use serde::{Deserialize, Serialize};

use crate::repository::Checkpoint;

const PARALLEL_READS: usize = 16;
/// A worker that Temporal has given up on may still be adding steps.
const CLAIMS: usize = 100;
/// Well within the time that Temporal waits before it gives a job to another.
const FRESH_FOR: Duration = Duration::from_secs(5);
const INTERRUPTED: &str = "The run was interrupted after this command began, and its output was \
    lost. It had the network, so it may have had effects elsewhere, wholly or in part, and it was \
    not run again. What it changed in the workspace is gone. Check what it did before you repeat it.";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Step {
    pub job: Option<Job>,
    /// In the step that takes a job up: which of Temporal's tries that is.
    pub try_number: u32,
    /// Worked since the step before.
    pub millis: u64,
    /// What the conversation has gained.
    pub records: Vec<record::Kind>,
    /// The id of a call that is about to run, and may have effects which no checkpoint holds.
    pub intent: Option<String>,
    pub checkpoint: Option<Checkpoint>,
    /// The job is done.
    pub ending: Option<Ending>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ending {
    /// The agent's account of its work.
    pub words: String,
    pub model: String,
}

pub(crate) struct Journal {
    run: Run,
    attempt: u32,
    steps: Vec<Step>,
    last_added: Instant,
}

impl Journal {
    pub async fn load(run: &Run, attempt: u32) -> anyhow::Result<Self> {
        let mut journal =
            Self { run: run.clone(), attempt, steps: Vec::new(), last_added: Instant::now() };
        journal.catch_up().await?;
        Ok(journal)
    }

    async fn catch_up(&mut self) -> anyhow::Result<()> {
        let count = self.run.list(&names::steps(self.attempt)).await?.len();
        let reads = (self.steps.len()..count).map(|number| {
            let (run, name) = (self.run.clone(), self.name(number));
            async move { run.get::<Step>(&name).await }
        });
        let reads = futures::stream::iter(Vec::from_iter(reads)).buffered(PARALLEL_READS);
        let more: Vec<_> = reads.try_collect().await?;
        self.steps.extend(more);
        Ok(())
    }

    fn name(&self, number: usize) -> String {
        format!("{}/{number:08}", names::steps(self.attempt))
    }

    /// Takes the job from whoever had it. Returns false if it is done already.
    pub async fn claim(&mut self, job: Job, try_number: u32) -> anyhow::Result<bool> {
        for _ in 0..CLAIMS {
            if self.endings().any(|(ended, _)| ended == job) {
                return Ok(false);
            }
            // A worker that wakes may find an old try waiting in its socket.
            let is_later = |step: &Step| step.job == Some(job) && step.try_number > try_number;
            ensure!(!self.steps.iter().any(is_later), Setback::Superseded);
            let records = self.interruptions();
            match self.add(job, Step { records, try_number, ..Step::default() }).await {
                Err(error) if error.is::<Setback>() => self.catch_up().await?,
                added => return added.map(|()| true),
            }
        }
        bail!(Setback::Superseded)
    }

    /// Results for the calls that began and never had one.
    fn interruptions(&self) -> Vec<record::Kind> {
        let begun: HashSet<_> = self.steps.iter().filter_map(|it| it.intent.as_deref()).collect();
        let answered = self.answered();
        let calls = self.records().flat_map(record::Kind::calls);
        let open = calls.filter(|call| begun.contains(&*call.id) && !answered.contains(&call.id));
        open.map(|call| record::Kind::Result(call.failure(INTERRUPTED))).collect()
    }

    /// Fails with [`Setback::Superseded`] if another worker has added one first.
    pub async fn add(&mut self, job: Job, mut step: Step) -> anyhow::Result<()> {
        let added = Instant::now();
        (step.job, step.millis) = (Some(job), (added - self.last_added).as_millis() as u64);
        ensure!(self.run.create(&self.name(self.steps.len()), &step).await?, Setback::Superseded);
        self.steps.push(step);
        self.last_added = added;
        Ok(())
    }

    /// The last look before something that can't be taken back. Steps are deleted when a run ends,
    /// so that adding one proves nothing then.
    pub async fn ensure_held(&self) -> anyhow::Result<()> {
        loop {
            // The wall's clock, which also runs while the machine sleeps.
            let asked = SystemTime::now();
            let next = self.run.read::<Step>(&self.name(self.steps.len())).await?;
            ensure!(next.is_none() && !self.run.has_ended().await?, Setback::Superseded);
            if asked.elapsed().is_ok_and(|age| age < FRESH_FOR) {
                return Ok(());
            }
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn since_last_step(&self) -> Duration {
        self.last_added.elapsed()
    }

    pub fn time_worked(&self) -> Duration {
        Duration::from_millis(self.steps.iter().map(|step| step.millis).sum())
    }

    pub fn records(&self) -> impl Iterator<Item = &record::Kind> {
        self.steps.iter().flat_map(|step| &step.records)
    }

    fn answered(&self) -> HashSet<&String> {
        let ids = self.records().filter_map(|record| match record {
            record::Kind::Result(result) => Some(&result.call_id),
            _ => None,
        });
        ids.collect()
    }

    /// Whether the agent has been told of this job.
    pub fn has_prompt(&self, job: Job) -> bool {
        let steps = self.steps.iter().filter(|step| step.job == Some(job));
        steps.flat_map(|step| &step.records).any(|it| matches!(it, record::Kind::Prompt(_)))
    }

    pub fn checkpoints(&self) -> Vec<Checkpoint> {
        self.steps.iter().filter_map(|step| step.checkpoint.clone()).collect()
    }

    /// `None` until a file has changed.
    pub fn tree(&self) -> Option<&str> {
        self.steps.iter().rev().find_map(|step| Some(step.checkpoint.as_ref()?.tree.as_str()))
    }

    pub fn endings(&self) -> impl Iterator<Item = (Job, &Ending)> {
        self.steps.iter().filter_map(|step| step.job.zip(step.ending.as_ref()))
    }
}
