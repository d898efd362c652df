//! The workflows. Runs that are under way replay this code, so read "Changing a workflow" in
//! `docs/temporal.md` before you alter what it asks of Temporal, or in what order.
//!
//! Every loop has a workflow of its own, which continues as new only while it has no child. So
//! every history is short, and no job is ever interrupted to keep it so.

mod approval;
mod attempt;
mod planning;
mod run;
mod steps;

use temporalio_common::WorkflowDefinition;
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};
use temporalio_sdk::{
    ChildWorkflowOptions, ParentClosePolicy, WorkerOptions, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};

pub(crate) use self::approval::ApprovalWorkflow;
pub use self::run::MAX_ATTEMPTS;
pub(crate) use self::run::{Order, RunWorkflow};
use crate::Report;

const EVENTS_BEFORE_CONTINUING: u32 = 100;

/// The SDK has two kinds of options that take workflows, and no trait for both.
macro_rules! register_all {
    ($options:expr) => {
        $options
            .register_workflow::<RunWorkflow>()?
            .register_workflow::<planning::PlanningWorkflow>()?
            .register_workflow::<ApprovalWorkflow>()?
            .register_workflow::<attempt::AttemptWorkflow>()?
            .register_workflow::<steps::PrepareWorkflow>()?
            .register_workflow::<steps::PlanWorkflow>()?
            .register_workflow::<steps::ExecuteWorkflow>()?
            .register_workflow::<steps::ReviewWorkflow>()?
            .register_workflow::<steps::RepairWorkflow>()?
    };
}

pub(crate) fn register(options: &mut WorkerOptions) -> anyhow::Result<()> {
    register_all!(options);
    Ok(())
}

/// Checks recorded histories against these workflows. It needs no Temporal.
pub fn replayer() -> anyhow::Result<WorkflowReplayer> {
    Ok(WorkflowReplayer::new(register_all!(WorkflowReplayerOptions::new()).build())?)
}

/// The id of the workflow that waits for a decision, given its run's.
pub(crate) fn approval_id(run: &str) -> String {
    format!("{run}/{}/{}", run::PLANNING, planning::APPROVAL)
}

fn is_long<W>(context: &WorkflowContext<W>) -> bool {
    context.history_length() >= EVENTS_BEFORE_CONTINUING
}

/// Runs a child, whose id is this workflow's and `name`. One that an operator has ended counts as
/// failed, so that the run still concludes.
async fn delegate<W, Child: WorkflowDefinition<Output = Report> + 'static>(
    context: &WorkflowContext<W>,
    child: Child,
    name: &str,
    input: Child::Input,
) -> WorkflowResult<Report> {
    let options = ChildWorkflowOptions::builder()
        .workflow_id(format!("{}/{name}", context.workflow_id()))
        .parent_close_policy(ParentClosePolicy::Terminate)
        .build();
    let report = match context.start_child_workflow(child, input, options).await {
        Ok(started) => started.result().await.ok(),
        Err(_) => None,
    };
    if context.cancellation_token().is_cancelled() {
        return Err(WorkflowTermination::cancelled());
    }
    Ok(report.unwrap_or(Report::Failed))
}
