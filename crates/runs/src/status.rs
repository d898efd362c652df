//! How a run stands, from its objects alone: no worker or Temporal need be up.

use anyhow::Context;

use crate::records::{Brief, Decision, Delivery, Outcome, Plan, Prepared};
use crate::store::no_such_run;
use crate::{Run, names};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Planning,
    AwaitingApproval,
    Running,
    Reviewing,
    Done,
    Failed,
    Cancelled,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planning => "planning",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Running => "running",
            Self::Reviewing => "reviewing",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn needs_worker(self) -> bool {
        matches!(self, Self::Planning | Self::Running | Self::Reviewing)
    }
}

pub struct Status {
    pub id: String,
    pub state: State,
    pub brief: Brief,
    /// The latest plan's number, or 0.
    pub round: u32,
    pub plan: Option<Plan>,
    pub decision: Option<Decision>,
    pub prepared: Option<Prepared>,
    pub outcome: Option<Outcome>,
}

impl Status {
    pub fn delivery(&self) -> Option<&Delivery> {
        match self.outcome.as_ref()? {
            Outcome::Done(delivery) => Some(delivery),
            Outcome::Failed { delivery, .. } => delivery.as_ref(),
            Outcome::Cancelled => None,
        }
    }

    pub fn error(&self) -> Option<&str> {
        match self.outcome.as_ref()? {
            Outcome::Failed { cause, .. } => Some(cause),
            _ => None,
        }
    }
}

impl Run {
    pub async fn status(&self) -> anyhow::Result<Status> {
        self.status_if_any().await?.with_context(|| no_such_run(self.id()))
    }

    /// `None` for a run that is still being stored, or being removed.
    pub async fn status_if_any(&self) -> anyhow::Result<Option<Status>> {
        let (brief, (round, plan), stages) = futures::try_join!(
            self.read::<Brief>(names::BRIEF),
            self.latest_plan(),
            self.list(names::STAGES)
        )?;
        let Some(brief) = brief else { return Ok(None) };
        let decision = self.read(&names::decision(round)).await?;
        let outcome = self.read(names::OUTCOME).await?;
        // After the outcome, so that a run which has ended has all that came before.
        let prepared = self.read(names::PREPARED).await?;
        let state = match (&outcome, &plan, &decision) {
            (Some(Outcome::Done(_)), ..) => State::Done,
            (Some(Outcome::Failed { .. }), ..) => State::Failed,
            (Some(Outcome::Cancelled), ..) => State::Cancelled,
            (_, None, _) | (.., Some(Decision::Revise { .. })) => State::Planning,
            (.., None) if brief.needs_approval => State::AwaitingApproval,
            _ if names::are_reviewing(&stages, brief.attempts) => State::Reviewing,
            _ => State::Running,
        };
        let id = self.id().to_owned();
        Ok(Some(Status { id, state, brief, round, plan, decision, prepared, outcome }))
    }

    /// With its number, which is 0 if there is none.
    pub async fn latest_plan(&self) -> anyhow::Result<(u32, Option<Plan>)> {
        let rounds = self.list(names::PLANS).await?;
        let round = rounds.iter().filter_map(|name| name.parse().ok()).max().unwrap_or(0);
        Ok((round, self.read(&names::plan(round)).await?))
    }
}
