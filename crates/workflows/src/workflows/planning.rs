//! Plans, until one is approved.

use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, WorkflowContext, WorkflowResult};

use super::steps::PlanWorkflow;
use super::{ApprovalWorkflow, delegate, is_long};
use crate::activities::Assignment;
use crate::{Job, Report, RunId};

/// The same in every round, so that a wake need not say which it is for.
pub(super) const APPROVAL: &str = "approval";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub run: RunId,
    pub round: u32,
}

#[workflow]
#[derive(Default)]
pub struct PlanningWorkflow;

#[workflow_methods]
impl PlanningWorkflow {
    #[run(name = "ibeam.v1.Planning")]
    pub async fn run(context: &mut WorkflowContext<Self>, first: Round) -> WorkflowResult<Report> {
        let Round { run, mut round } = first;
        loop {
            let plan = Assignment { run: run.clone(), job: Job::Plan { round } };
            match delegate(context, PlanWorkflow::run, &format!("plan-{round}"), plan).await? {
                Report::Done => {}
                report => return Ok(report),
            }
            let read = Assignment { run: run.clone(), job: Job::ReadDecision { round } };
            match delegate(context, ApprovalWorkflow::run, APPROVAL, read).await? {
                Report::Revise => round += 1,
                report => return Ok(report),
            }
            if is_long(context) {
                let next = Round { run: run.clone(), round };
                context.continue_as_new(next, ContinueAsNewOptions::default())?;
            }
        }
    }
}
