//! What workflows ask of workers. These are stored in histories, so they only ever grow.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId(pub String);

/// Any worker can do any job, again and again: what is already in the store is not done twice.
/// Rounds, attempts and parts count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "job")]
pub enum Job {
    /// Builds the environment, and runs the checks on the code as it came.
    Prepare,
    Plan {
        round: u32,
    },
    /// Reads what the user made of that plan.
    ReadDecision {
        round: u32,
    },
    /// Carries out one part of the approved plan.
    Execute {
        attempt: u32,
        part: u32,
    },
    /// Runs the checks, and has an agent that did not write the change review it.
    Review {
        attempt: u32,
        round: u32,
    },
    /// Mends what that round's review found.
    Repair {
        attempt: u32,
        round: u32,
    },
    /// Ends the run: with the best attempt if there is one, else as failed.
    Conclude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "report")]
pub enum Report {
    Done,
    Undecided,
    Approved {
        parts: u32,
    },
    Revise,
    NeedsRepair,
    /// Trying again would not help. The cause is in the store.
    Failed,
    /// The run has its outcome already, as it does once it is cancelled.
    Ended,
}

/// Why a job is to be tried again. Its details stay in the run's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Setback {
    #[error("the server or a model could not be reached")]
    Outage,
    #[error("another worker has taken the job over")]
    Superseded,
    #[error("the job was stopped")]
    Stopped,
    #[error("the worker could not do the job")]
    Fault,
}

/// What a worker does for workflows.
pub trait Labour: Send + Sync + 'static {
    /// Once `stop` is cancelled, it ends the job's processes and returns. `try_number` grows
    /// each time that Temporal gives the job out.
    fn perform(
        &self,
        run: RunId,
        job: Job,
        try_number: u32,
        stop: CancellationToken,
    ) -> BoxFuture<'_, Result<Report, Setback>>;
}
