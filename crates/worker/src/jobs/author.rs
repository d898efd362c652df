//! Carries out a part of the plan, or a repair, from wherever the attempt's journal has got to.

use anyhow::Context;
use ibeam_client::conversation::may_pass;
use ibeam_protocol::agent::{Duty, DutyKind, record};
use ibeam_runs::blocking;
use ibeam_runs::names::{self, Stage};
use ibeam_runs::records::{Prepared, Review, Verdict};
use ibeam_workflows::Report;

use super::Shift;
use super::summary::checks_for_model;
use crate::assignment::Parked;
use crate::desk::Desk;
use crate::journal::{Journal, Step};
use crate::scribe::Scribe;
use crate::setbacks::Failure;

const MOVED: &str = "Your work has moved to a new checkout. Your changes to files are all there, \
    uncommitted, and the environment was built again. Gone are commands that you left running, \
    files that git ignores (such as build output, and packages that you installed yourself), \
    anything outside the workspace, and git's own state.";

impl Shift {
    pub(super) async fn execute(&self, attempt: u32, part: u32) -> anyhow::Result<Report> {
        let plan = self.approved_plan().await?;
        let text = plan.parts.iter().zip(1..).find(|(_, number)| *number == part);
        let (text, _) = text.context("the plan has no such part")?;
        let prepared: Prepared = self.run().get(names::PREPARED).await?;
        let mut duty = Duty { kind: DutyKind::Execute.into(), ..Duty::default() };
        if plan.parts.len() > 1 {
            duty.part = text.clone();
        }
        if part == 1 && !prepared.checks.is_empty() {
            duty.checks = format!("Before any change:\n{}", checks_for_model(&prepared.checks));
        }
        self.write(attempt, Duty { plan: plan.text, ..duty }).await
    }

    pub(super) async fn repair(&self, attempt: u32, round: u32) -> anyhow::Result<Report> {
        self.approved_plan().await?;
        let review: Review = self.run().get(&names::review(attempt, round)).await?;
        self.run().create(&names::stage(attempt, round, Stage::Repair), &()).await?;
        let duty = Duty {
            kind: DutyKind::Repair.into(),
            checks: checks_for_model(&review.checks),
            feedback: if review.verdict == Verdict::Approved { String::new() } else { review.text },
            ..Duty::default()
        };
        self.write(attempt, duty).await
    }

    async fn write(&self, attempt: u32, mut duty: Duty) -> anyhow::Result<Report> {
        let mut journal = Journal::load(self.run(), attempt).await?;
        if !journal.claim(self.job, self.try_number).await? {
            return Ok(Report::Done);
        }
        let has_begun = journal.has_prompt(self.job);
        let how = if has_begun { "Taken up again" } else { "Begun" };
        self.narrator().say(&format!("{how} by worker {}.", std::process::id()));

        // A desk is of use only if nobody has worked elsewhere since it was left.
        let parked = self.assignment.unpark(attempt);
        let parked =
            parked.filter(|it| it.steps + 1 == journal.len() && it.desk.ensure_intact().is_ok());
        let is_new = parked.is_none();
        let desk = match parked {
            Some(parked) => parked.desk,
            None => {
                // From the files as they came: a half-made change to a manifest might not install.
                let desk = Desk::open(self).await?;
                desk.furnish(self).await?;
                desk
            }
        };
        desk.repository.import(self.run(), journal.checkpoints()).await?;
        desk.reset_to(journal.tree().unwrap_or(&desk.repository.base_tree)).await?;

        let (spent, is_first) = (journal.time_worked(), journal.records().next().is_none());
        if is_new && journal.records().flat_map(record::Kind::calls).any(|it| it.name == "shell") {
            let records = vec![record::Kind::Note(MOVED.to_owned())];
            journal.add(self.job, Step { records, ..Step::default() }).await?;
        }
        let records = journal.records().cloned().collect();
        let scribe = Scribe::new(self, &desk, Some(journal));
        if is_first {
            duty.environment = desk.environment().map(|it| it.briefing()).unwrap_or_default();
        }
        let instruction = (!has_begun).then(|| self.instruction(duty));
        let transcript = desk.session().project.conversation_from(records)?;
        let model = self.author_model(attempt).await?;
        let mut result = self.converse(&desk, &scribe, transcript, instruction, model, spent).await;
        if result.is_ok() {
            let scribe = scribe.clone();
            result = blocking(move || scribe.finish()).await;
        }
        if result.as_ref().is_err_and(|error| error.is::<Failure>()) {
            let scribe = scribe.clone();
            blocking(move || scribe.prove_held()).await?;
        }
        if result.as_ref().err().is_none_or(may_pass) {
            let steps = blocking(move || Ok(scribe.steps())).await?;
            self.assignment.park(attempt, Parked { desk, steps });
        }
        result.map(|()| Report::Done)
    }
}
