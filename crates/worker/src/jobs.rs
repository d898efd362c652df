//! The jobs. Each first looks in the store for its own result, so that it can be given out twice.

mod author;
mod conclude;
mod models;
mod plan;
mod prepare;
mod review;
mod summary;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use ibeam_client::conversation::{Instruction, Stopped, Transcript, is_refusal};
use ibeam_protocol::agent::{Duty, DutyKind, Mode, Wishes};
use ibeam_runs::records::Brief;
use ibeam_runs::{Run, Unreachable};
use ibeam_workflows::{Job, Report, Setback};
use tokio_util::sync::CancellationToken;

use crate::assignment::Assignment;
use crate::desk::Desk;
use crate::labour::Worker;
use crate::log::Narrator;
use crate::scribe::Scribe;
use crate::setbacks::Failure;

/// One worker's try at one job.
#[derive(Clone)]
pub(crate) struct Shift {
    pub worker: Arc<Worker>,
    pub assignment: Arc<Assignment>,
    pub job: Job,
    pub try_number: u32,
    pub halt: CancellationToken,
}

/// Fit for an object's name.
pub(crate) fn name_of(job: Job) -> String {
    match job {
        Job::Prepare => "prepare".to_owned(),
        Job::Plan { round } => format!("plan-{round}"),
        Job::ReadDecision { round } => format!("decision-{round}"),
        Job::Execute { attempt, part } => format!("execute-{attempt}-{part}"),
        Job::Review { attempt, round } => format!("review-{attempt}-{round}"),
        Job::Repair { attempt, round } => format!("repair-{attempt}-{round}"),
        Job::Conclude => "conclude".to_owned(),
    }
}

impl Shift {
    pub async fn work(&self) -> Result<Report, Setback> {
        // A task of its own, so that a panic counts as a fault.
        let shift = self.clone();
        let dispatched = tokio::spawn(async move { shift.dispatch().await }).await;
        let result = match dispatched.unwrap_or_else(|panic| Err(panic.into())) {
            Err(error) => self.answer_for(error).await,
            report => report,
        };
        if !result.as_ref().is_err_and(|error| error.is::<Unreachable>()) {
            self.assignment.log.flush().await;
        }
        result.map_err(|error| error.downcast().unwrap_or(Setback::Outage))
    }

    async fn dispatch(&self) -> anyhow::Result<Report> {
        if self.has_failed().await? {
            return Ok(Report::Failed);
        }
        match self.job {
            Job::Prepare => self.prepare().await,
            Job::Plan { round } => self.plan(round).await,
            Job::ReadDecision { round } => self.read_decision(round).await,
            Job::Execute { attempt, part } => self.execute(attempt, part).await,
            Job::Review { attempt, round } => self.review(attempt, round).await,
            Job::Repair { attempt, round } => self.repair(attempt, round).await,
            Job::Conclude => self.conclude().await,
        }
    }

    pub fn run(&self) -> &Run {
        &self.assignment.run
    }

    fn brief(&self) -> &Brief {
        &self.assignment.brief
    }

    pub fn ensure_going(&self) -> anyhow::Result<()> {
        ensure!(!self.halt.is_cancelled(), Setback::Stopped);
        Ok(())
    }

    /// Who is speaking, in the log.
    pub fn source(&self) -> String {
        match self.job {
            Job::Prepare => "environment".to_owned(),
            Job::Plan { .. } | Job::ReadDecision { .. } => "plan".to_owned(),
            Job::Execute { attempt, .. } | Job::Repair { attempt, .. } => {
                format!("attempt {attempt}")
            }
            Job::Review { attempt, .. } => format!("review {attempt}"),
            Job::Conclude => "result".to_owned(),
        }
    }

    pub fn narrator(&self) -> Narrator {
        Narrator::new(self.assignment.log.clone(), self.source())
    }

    fn instruction(&self, duty: Duty) -> Instruction {
        let mode = match duty.kind() {
            DutyKind::Plan => Mode::Plan,
            DutyKind::Review => Mode::Ask,
            _ => Mode::Agent,
        };
        let text = self.brief().task.clone();
        Instruction { text, mode, duty: Some(duty), ..Instruction::default() }
    }

    /// Has a new agent that can only read do its duty, and returns its answer.
    async fn consult(&self, desk: &Arc<Desk>, duty: Duty, model: String) -> anyhow::Result<String> {
        let scribe = Scribe::new(self, desk, None);
        let transcript = desk.session().project.new_conversation(true)?;
        let instruction = Some(self.instruction(duty));
        self.converse(desk, &scribe, transcript, instruction, model, Duration::ZERO).await?;
        Ok(scribe.words())
    }

    /// Until the model has had its last word. `spent` counts against the limit on time.
    async fn converse(
        &self,
        desk: &Desk,
        scribe: &Arc<Scribe>,
        transcript: Transcript,
        instruction: Option<Instruction>,
        model: String,
        spent: Duration,
    ) -> anyhow::Result<()> {
        let minutes = self.worker.settings.max_minutes.get();
        let (left, began) =
            (Duration::from_mins(minutes.into()).saturating_sub(spent), Instant::now());
        let interrupt = async {
            let _ = tokio::time::timeout(left, self.halt.cancelled()).await;
            self.halt.cancel();
        };
        let wishes = Wishes { model, is_background: true, ..Wishes::default() };
        let session = desk.session().kept_by(scribe.clone());
        let ended = session.run(transcript, instruction, wishes, began, interrupt).await;
        desk.narrator.say("");
        ensure!(
            ended.is_ok() || began.elapsed() < left,
            Failure(format!(
                "it reached its limit of {minutes} minutes; raise `max_minutes` under [background], \
                 or divide the task"
            ))
        );
        scribe.take_problem().map_or(Ok(()), Err)?;
        desk.ensure_intact()?;
        let Err(error) = ended else { return Ok(()) };
        self.ensure_going()?;
        let cause = match error.downcast::<Stopped>() {
            Ok(stopped) => stopped.cause,
            Err(error) => error,
        };
        // Anything else may be this worker's own trouble.
        Err(if is_refusal(&cause) { Failure(format!("{cause:#}")).into() } else { cause })
    }
}
