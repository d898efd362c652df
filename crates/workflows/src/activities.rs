//! Jobs as activities: how a workflow asks for one, and how a worker keeps it alive.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use temporalio_common::{ActivityDefinition, RetryPolicy};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowResult};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{Job, Labour, Report, RunId, Setback};

pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A frozen worker can take a job twice, the second time by a poll that it left open.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// It never grows, so earlier setbacks don't delay the claim of a lost worker's job.
const CLAIM_DELAY: Duration = Duration::from_secs(1);
const LONGEST_SETBACK_DELAY: Duration = Duration::from_secs(10);
/// Temporal demands one. Workers hold a job to `max_minutes` themselves.
const TRY_LIMIT: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Assignment {
    pub run: RunId,
    #[serde(flatten)]
    pub job: Job,
}

/// Long jobs wait apart from workflows and quick jobs, which a busy worker still takes.
pub(crate) fn long_queue(task_queue: &str) -> String {
    format!("{task_queue}-jobs")
}

/// The activity type that does a job.
struct Kind(Job);

impl ActivityDefinition for Kind {
    type Input = Assignment;
    type Output = Report;

    fn name(&self) -> &str {
        match self.0 {
            Job::Prepare => Jobs::prepare.name(),
            Job::Plan { .. } => Jobs::plan.name(),
            Job::ReadDecision { .. } => Jobs::read_decision.name(),
            Job::Execute { .. } => Jobs::execute.name(),
            Job::Review { .. } => Jobs::review.name(),
            Job::Repair { .. } => Jobs::repair.name(),
            Job::Conclude => Jobs::conclude.name(),
        }
    }
}

/// Has some worker do the job, however many tries that takes. Tries add nothing to the history.
pub(crate) async fn perform<W>(
    context: &WorkflowContext<W>,
    assignment: Assignment,
) -> WorkflowResult<Report> {
    let is_quick = matches!(assignment.job, Job::ReadDecision { .. } | Job::Conclude);
    let retries = RetryPolicy::builder().initial_interval(CLAIM_DELAY).backoff_coefficient(1.0);
    let options = ActivityOptions::with_start_to_close_timeout(TRY_LIMIT)
        .maybe_task_queue((!is_quick).then(|| long_queue(context.task_queue())))
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(retries.build())
        .build();
    Ok(context.execute_activity(Kind(assignment.job), assignment, options).await?)
}

#[derive(Clone)]
pub struct Jobs {
    labour: Arc<dyn Labour>,
    closing: CancellationToken,
    tasks: TaskTracker,
    latest: Arc<Mutex<HashMap<Assignment, Arc<Try>>>>,
}

struct Try {
    stop: CancellationToken,
    ended: CancellationToken,
}

#[activities]
impl Jobs {
    #[activity(name = "Prepare")]
    async fn prepare(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "Plan")]
    async fn plan(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "ReadDecision")]
    async fn read_decision(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "Execute")]
    async fn execute(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "Review")]
    async fn review(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "Repair")]
    async fn repair(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }

    #[activity(name = "Conclude")]
    async fn conclude(
        self: Arc<Self>,
        context: ActivityContext,
        it: Assignment,
    ) -> Result<Report, ActivityError> {
        self.attend(context, it).await
    }
}

impl Jobs {
    pub(crate) fn new(labour: Arc<dyn Labour>) -> Self {
        let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
        Self { labour, closing, tasks, latest: Arc::default() }
    }

    /// Stops every job, and returns once they have ended.
    pub(crate) async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Heartbeats until the job has ended, even while it is stopping.
    async fn attend(
        self: Arc<Self>,
        context: ActivityContext,
        assignment: Assignment,
    ) -> Result<Report, ActivityError> {
        let stop = self.closing.child_token();
        // A task of its own, so that it can't hold up a heartbeat, nor tell Temporal of a panic.
        let mut job =
            self.tasks.spawn(self.clone().alone(assignment, context.info().attempt, stop.clone()));
        let result = loop {
            let _ = context.record_heartbeat(()).await;
            tokio::select! {
                result = &mut job => break result.unwrap_or(Err(Setback::Fault)),
                () = context.cancelled(), if !stop.is_cancelled() => stop.cancel(),
                () = tokio::time::sleep(HEARTBEAT_INTERVAL) => {}
            }
        };
        result.map_err(|setback| {
            let delay = match setback {
                Setback::Stopped | Setback::Superseded => CLAIM_DELAY,
                Setback::Outage | Setback::Fault => {
                    CLAIM_DELAY.saturating_mul(context.info().attempt).min(LONGEST_SETBACK_DELAY)
                }
            };
            let failure = ApplicationFailure::builder(setback).type_name(format!("{setback:?}"));
            ActivityError::application(failure.next_retry_delay(delay).build())
        })
    }

    /// After an outage, Temporal may give a job again to the worker that is still at it.
    async fn alone(
        self: Arc<Self>,
        assignment: Assignment,
        try_number: u32,
        stop: CancellationToken,
    ) -> Result<Report, Setback> {
        let this = Arc::new(Try { stop: stop.clone(), ended: CancellationToken::new() });
        let _ending = this.ended.clone().drop_guard();
        let earlier = {
            let mut latest = self.latest.lock();
            latest.retain(|_, it| !it.ended.is_cancelled());
            latest.insert(assignment.clone(), this)
        };
        if let Some(earlier) = earlier {
            earlier.stop.cancel();
            earlier.ended.cancelled().await;
        }
        if stop.is_cancelled() {
            return Err(Setback::Stopped);
        }
        self.labour.perform(assignment.run, assignment.job, try_number, stop).await
    }
}
