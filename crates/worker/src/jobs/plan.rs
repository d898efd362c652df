//! Plans with tools that only read, and reads what the user made of the plan.

use anyhow::{Context, ensure};
use ibeam_protocol::agent::{Duty, DutyKind};
use ibeam_runs::names;
use ibeam_runs::records::{Decision, Plan};
use ibeam_workflows::Report;

use super::Shift;
use crate::desk::Desk;
use crate::replies::parts_of;

impl Shift {
    pub(super) async fn plan(&self, round: u32) -> anyhow::Result<Report> {
        let run = self.run();
        if run.read::<Plan>(&names::plan(round)).await?.is_some() {
            return Ok(Report::Done);
        }
        let mut duty = Duty { kind: DutyKind::Plan.into(), ..Duty::default() };
        if round > 1 {
            duty.plan = run.get::<Plan>(&names::plan(round - 1)).await?.text;
        }
        // All of it, or a later plan might go back on what was asked for earlier.
        for earlier in 1..round {
            if let Decision::Revise { feedback } = run.get(&names::decision(earlier)).await? {
                duty.feedback += &format!("On plan {earlier}: {feedback}\n");
            }
        }
        let model = self.brief().models.first().cloned().unwrap_or_default();
        let text = self.consult(&Desk::open(self).await?, duty, model).await?;
        run.create(&names::plan(round), &Plan { parts: parts_of(&text), text }).await?;
        Ok(Report::Done)
    }

    pub(super) async fn read_decision(&self, round: u32) -> anyhow::Result<Report> {
        Ok(match self.decision(round).await? {
            None => Report::Undecided,
            Some(Decision::Revise { .. }) => Report::Revise,
            Some(Decision::Approve) => {
                let plan: Plan = self.run().get(&names::plan(round)).await?;
                Report::Approved { parts: plan.parts.len() as u32 }
            }
        })
    }

    async fn decision(&self, round: u32) -> anyhow::Result<Option<Decision>> {
        if !self.brief().needs_approval {
            return Ok(Some(Decision::Approve));
        }
        self.run().read(&names::decision(round)).await
    }

    /// Temporal's word is not enough: only a holder of the key can approve.
    pub(super) async fn approved_plan(&self) -> anyhow::Result<Plan> {
        let (round, plan) = self.run().latest_plan().await?;
        ensure!(self.decision(round).await? == Some(Decision::Approve), "the plan is not approved");
        plan.context("there is no plan")
    }
}
