//! Waits for a decision on one plan, holding no worker.
//!
//! A decision is stored before its wake is sent, and this workflow begins by reading it. So a wake
//! that finds no workflow, or comes as it continues as new, is not missed.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    CancellableFuture, ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowResult,
};

use super::is_long;
use crate::Report;
use crate::activities::{Assignment, perform};

/// For a wake that was never sent, or a run that has been removed.
const REREAD_INTERVAL: Duration = Duration::from_hours(24);

#[workflow]
#[derive(Default)]
pub struct ApprovalWorkflow {
    is_woken: bool,
}

#[workflow_methods]
impl ApprovalWorkflow {
    #[run(name = "ibeam.v1.Approval")]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        read: Assignment,
    ) -> WorkflowResult<Report> {
        let context = &*context;
        loop {
            context.state_mut(|this| this.is_woken = false);
            let mut reading = pin!(perform(context, read.clone()).fuse());
            select! {
                // Wakes also lengthen the history while a reading is held up. It can be done again.
                long = context.wait_condition(|_| is_long(context)) => {
                    long?;
                    context.continue_as_new(read.clone(), ContinueAsNewOptions::default())?;
                }
                report = reading => match report? {
                    Report::Undecided => {}
                    report => return Ok(report),
                },
            }
            let mut timer = pin!(context.timer(REREAD_INTERVAL));
            select! {
                woken = context.wait_condition(|this| this.is_woken) => {
                    woken?;
                    timer.cancel();
                }
                _ = timer => {}
            }
        }
    }

    #[signal(name = "Wake")]
    pub fn wake(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.is_woken = true;
    }
}
