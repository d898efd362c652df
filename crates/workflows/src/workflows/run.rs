//! The parent of a run's workflows. It has no loop and takes no signal.

use futures::future::{try_join, try_join_all};
use serde::{Deserialize, Serialize};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult, WorkflowTermination};

use super::attempt::{Attempt, AttemptWorkflow};
use super::delegate;
use super::planning::{PlanningWorkflow, Round};
use super::steps::PrepareWorkflow;
use crate::activities::{Assignment, perform};
use crate::{Job, Report, RunId};

/// Past 30, `try_join_all` would wake itself, which a workflow must not.
pub const MAX_ATTEMPTS: u32 = 16;
pub(super) const PLANNING: &str = "planning";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub run: RunId,
    pub attempts: u32,
    pub max_repairs: u32,
}

/// Why the other children are not waited for. Temporal ends them with their parent.
enum Halt {
    Failed,
    Ended,
    Terminated(WorkflowTermination),
}

impl From<WorkflowTermination> for Halt {
    fn from(termination: WorkflowTermination) -> Self {
        Self::Terminated(termination)
    }
}

#[workflow]
#[derive(Default)]
pub struct RunWorkflow;

#[workflow_methods]
impl RunWorkflow {
    #[run(name = "ibeam.v1.Run")]
    pub async fn run(context: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<Report> {
        match carry_out(context, &order).await {
            Ok(()) | Err(Halt::Failed) => {
                perform(context, Assignment { run: order.run, job: Job::Conclude }).await
            }
            Err(Halt::Ended) => Ok(Report::Ended),
            Err(Halt::Terminated(termination)) => Err(termination),
        }
    }
}

async fn carry_out(context: &WorkflowContext<RunWorkflow>, order: &Order) -> Result<(), Halt> {
    let prepare = async {
        let assignment = Assignment { run: order.run.clone(), job: Job::Prepare };
        match delegate(context, PrepareWorkflow::run, "prepare", assignment).await? {
            Report::Done => Ok(()),
            Report::Ended => Err(Halt::Ended),
            _ => Err(Halt::Failed),
        }
    };
    let plan = async {
        let first = Round { run: order.run.clone(), round: 1 };
        match delegate(context, PlanningWorkflow::run, PLANNING, first).await? {
            Report::Approved { parts } => Ok(parts),
            Report::Ended => Err(Halt::Ended),
            _ => Err(Halt::Failed),
        }
    };
    let ((), parts) = try_join(prepare, plan).await?;

    let attempt = |number: u32| async move {
        let attempt = Attempt::new(order, number, parts);
        match delegate(context, AttemptWorkflow::run, &format!("attempt-{number}"), attempt).await?
        {
            Report::Ended => Err(Halt::Ended),
            _ => Ok(()),
        }
    };
    try_join_all((1..=order.attempts).map(attempt)).await.map(drop)
}
