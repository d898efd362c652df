//! What a user does to a run. Each is an object first and a word to Temporal second, so a word that
//! is lost can be said again.

use anyhow::{bail, ensure};
use ibeam_protocol::background::{
    CancelRequest, DescribeRequest, StartRequest, WakeRequest, WorkflowState,
};

use crate::records::{Brief, Decision, Outcome};
use crate::{Run, State, Status, names};

const MAX_FEEDBACK_BYTES: usize = 100_000;

impl Run {
    pub async fn start(&self, brief: &Brief) -> anyhow::Result<()> {
        let (attempts, max_repairs) = (brief.attempts, brief.max_repairs);
        let request = StartRequest { run: self.wire(), attempts, max_repairs };
        let started =
            self.store.call(request, |mut it, request| async move { it.start(request).await });
        started.await.map(drop)
    }

    /// Tells Temporal whatever it may have missed about an unfinished run. Returns how many workers
    /// have lately asked for this key's work.
    pub async fn tend(&self, status: &Status) -> anyhow::Result<u32> {
        let request = DescribeRequest { run: self.wire() };
        let described =
            self.store.call(request, |mut it, request| async move { it.describe(request).await });
        let described = described.await?;
        match described.workflow() {
            WorkflowState::Unspecified if !self.has_ended().await? => {
                self.start(&status.brief).await?
            }
            // A workflow that ends by itself has made the outcome first, and that one then stands.
            WorkflowState::Closed => {
                let cause = "its workflow was ended in Temporal; start the task again".to_owned();
                self.end(&Outcome::Failed { cause, delivery: None }).await?;
            }
            WorkflowState::Open if self.has_unheeded(status).await? => self.wake().await?,
            _ => {}
        }
        Ok(described.workers)
    }

    /// Whether nothing has come of the latest decision yet.
    async fn has_unheeded(&self, status: &Status) -> anyhow::Result<bool> {
        Ok(match status.decision {
            Some(Decision::Approve) => self.list(&names::steps(1)).await?.is_empty(),
            Some(Decision::Revise { .. }) => true,
            None => false,
        })
    }

    pub async fn wake(&self) -> anyhow::Result<()> {
        let request = WakeRequest { run: self.wire() };
        let woken =
            self.store.call(request, |mut it, request| async move { it.wake(request).await });
        woken.await.map(drop)
    }

    /// Stores the decision on the plan in `status`. Repeating one is no error.
    pub async fn decide(&self, status: &Status, decision: &Decision) -> anyhow::Result<()> {
        let id = self.id();
        if let Decision::Revise { feedback } = decision {
            ensure!(
                feedback.len() <= MAX_FEEDBACK_BYTES,
                "the feedback is over 100 kB; shorten it"
            );
        }
        let name = names::decision(status.round);
        let stands = match status.state {
            State::AwaitingApproval => {
                self.create(&name, decision).await?
                    || self.get::<Decision>(&name).await? == *decision
            }
            _ => status.outcome.is_none() && status.decision.as_ref() == Some(decision),
        };
        match status.state {
            _ if stands => Ok(()),
            State::AwaitingApproval => {
                bail!("that plan has just had another decision; see `ibeam bg status {id}`")
            }
            State::Planning => {
                bail!(
                    "run {id} is still planning; `ibeam bg status {id}` shows the plan once there is one"
                )
            }
            State::Running | State::Reviewing => {
                bail!("run {id} is past its plan; `ibeam bg cancel {id}` stops it")
            }
            ended => bail!("run {id} has ended as {}; start another", ended.name()),
        }
    }

    /// Workers look for the outcome themselves, so this works while Temporal is down.
    pub async fn cancel(&self) -> anyhow::Result<()> {
        if !self.end(&Outcome::Cancelled).await? {
            let state = self.status().await?.state;
            ensure!(
                state == State::Cancelled,
                "run {} has already ended as {}; `ibeam bg remove` deletes it",
                self.id(),
                state.name()
            );
        }
        let request = CancelRequest { run: self.wire() };
        let closed =
            self.store.call(request, |mut it, request| async move { it.cancel(request).await });
        // Untold, the workflow ends at its next job.
        let _ = closed.await;
        Ok(())
    }

    /// Returns whether this is the outcome that stands. Either way, the run's source is deleted.
    pub async fn end(&self, outcome: &Outcome) -> anyhow::Result<bool> {
        let stands = self.create(names::OUTCOME, outcome).await?;
        self.clear_work().await?;
        Ok(stands)
    }

    /// Only for a run that has ended.
    pub async fn clear_work(&self) -> anyhow::Result<()> {
        self.remove_folder(names::WORK).await
    }

    pub async fn remove(&self) -> anyhow::Result<()> {
        let id = self.id();
        ensure!(self.has_ended().await?, "run {id} has not ended; `ibeam bg cancel {id}` ends it");
        self.remove_folder("").await
    }
}
