//! The children that do one job each. They differ only in the name that operators see.

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::Report;
use crate::activities::{Assignment, perform};

macro_rules! step {
    ($workflow:ident, $name:literal) => {
        #[workflow]
        #[derive(Default)]
        pub struct $workflow;

        #[workflow_methods]
        impl $workflow {
            #[run(name = $name)]
            pub async fn run(
                context: &mut WorkflowContext<Self>,
                assignment: Assignment,
            ) -> WorkflowResult<Report> {
                perform(context, assignment).await
            }
        }
    };
}

step!(PrepareWorkflow, "ibeam.v1.Prepare");
step!(PlanWorkflow, "ibeam.v1.Plan");
step!(ExecuteWorkflow, "ibeam.v1.Execute");
step!(ReviewWorkflow, "ibeam.v1.Review");
step!(RepairWorkflow, "ibeam.v1.Repair");
