//! One attempt: the plan's parts in turn, then reviews and repairs.

use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, WorkflowContext, WorkflowResult};

use super::steps::{ExecuteWorkflow, RepairWorkflow, ReviewWorkflow};
use super::{Order, delegate, is_long};
use crate::activities::Assignment;
use crate::{Job, Report};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    next: Assignment,
    parts: u32,
    max_repairs: u32,
}

impl Attempt {
    pub(super) fn new(order: &Order, attempt: u32, parts: u32) -> Self {
        let next = Assignment { run: order.run.clone(), job: Job::Execute { attempt, part: 1 } };
        Self { next, parts, max_repairs: order.max_repairs }
    }

    /// What follows the job that gave this report, if anything does.
    fn after(&self, report: Report) -> Option<Job> {
        match (self.next.job, report) {
            (Job::Execute { attempt, part }, Report::Done) if part < self.parts => {
                Some(Job::Execute { attempt, part: part + 1 })
            }
            (Job::Execute { attempt, .. }, Report::Done) => Some(Job::Review { attempt, round: 1 }),
            (Job::Review { attempt, round }, Report::NeedsRepair) if round <= self.max_repairs => {
                Some(Job::Repair { attempt, round })
            }
            (Job::Repair { attempt, round }, Report::Done) => {
                Some(Job::Review { attempt, round: round + 1 })
            }
            _ => None,
        }
    }
}

#[workflow]
#[derive(Default)]
pub struct AttemptWorkflow;

#[workflow_methods]
impl AttemptWorkflow {
    #[run(name = "ibeam.v1.Attempt")]
    pub async fn run(context: &mut WorkflowContext<Self>, from: Attempt) -> WorkflowResult<Report> {
        let mut attempt = from;
        loop {
            let report = step(context, attempt.next.clone()).await?;
            let Some(job) = attempt.after(report) else { return Ok(report) };
            attempt.next.job = job;
            if is_long(context) {
                context.continue_as_new(attempt.clone(), ContinueAsNewOptions::default())?;
            }
        }
    }
}

async fn step(
    context: &WorkflowContext<AttemptWorkflow>,
    it: Assignment,
) -> WorkflowResult<Report> {
    match it.job {
        Job::Execute { part, .. } => {
            delegate(context, ExecuteWorkflow::run, &format!("execute-{part}"), it).await
        }
        Job::Review { round, .. } => {
            delegate(context, ReviewWorkflow::run, &format!("review-{round}"), it).await
        }
        Job::Repair { round, .. } => {
            delegate(context, RepairWorkflow::run, &format!("repair-{round}"), it).await
        }
        _ => Ok(Report::Failed),
    }
}
