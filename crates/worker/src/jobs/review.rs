//! Checks an attempt's files in a new checkout, so that the evidence is for the branch alone, and
//! has an agent that never saw its conversation review them.

use std::sync::Arc;

use ibeam_environment::BuildError;
use ibeam_protocol::agent::{Duty, DutyKind};
use ibeam_runs::blocking;
use ibeam_runs::names::{self, Stage};
use ibeam_runs::records::{Check, Prepared, Review, Verdict};
use ibeam_workflows::Report;

use super::Shift;
use super::summary::checks_for_model;
use crate::desk::Desk;
use crate::journal::Journal;
use crate::replies::verdict_of;
use crate::setbacks::Failure;

impl Shift {
    pub(super) async fn review(&self, attempt: u32, round: u32) -> anyhow::Result<Report> {
        let (run, name) = (self.run(), names::review(attempt, round));
        if let Some(review) = run.read(&name).await? {
            return Ok(report_of(&review));
        }
        let plan = self.approved_plan().await?;
        run.create(&names::stage(attempt, round, Stage::Review), &()).await?;
        let journal = Journal::load(run, attempt).await?;
        let repository = self.assignment.repository(&self.worker.home).await?;
        let tree = journal.tree().unwrap_or(&repository.base_tree).to_owned();
        let earlier: Option<Review> = run.read(&names::review(attempt, round - 1)).await?;
        if earlier.is_some_and(|it| it.tree == tree && !it.install_failed) {
            self.narrator().say("The repair changed nothing, so the last review stands.");
            return Ok(Report::Done);
        }
        let mut review = Review {
            attempt,
            round,
            author_model: journal.endings().last().map(|it| it.1.model.clone()).unwrap_or_default(),
            reviewer_model: String::new(),
            tree,
            changed_lines: 0,
            checks: Vec::new(),
            install_failed: false,
            verdict: Verdict::ChangesRequested,
            text: "No file was changed.".to_owned(),
        };
        if review.tree != repository.base_tree {
            self.examine(&journal, plan.text, &mut review).await?;
        }
        run.create(&name, &review).await?;
        // Another worker's may be the one that stands.
        Ok(report_of(&run.get(&name).await?))
    }

    async fn examine(
        &self,
        journal: &Journal,
        plan: String,
        review: &mut Review,
    ) -> anyhow::Result<()> {
        let desk = Desk::open(self).await?;
        desk.repository.import(self.run(), journal.checkpoints()).await?;
        desk.reset_to(&review.tree).await?;
        desk.commit_files().await?;
        review.checks = self.run_checks(&desk).await?;
        review.install_failed = desk.environment().is_none();
        review.checks.extend(self.leaks(&desk, &review.tree).await?);
        desk.reset_to(&review.tree).await?;

        let (repository, tree) = (desk.repository.clone(), review.tree.clone());
        let (diff, changed_lines) =
            blocking(move || Ok((repository.diff(&tree)?, repository.changed_lines(&tree)?)))
                .await?;
        let duty = Duty {
            kind: DutyKind::Review.into(),
            plan,
            checks: checks_for_model(&review.checks),
            diff,
            ..Duty::default()
        };
        let model = self.reviewer_model(review.attempt, &review.author_model).await?;
        (review.verdict, review.text) = match self.consult(&desk, duty, model).await {
            Ok(text) => (verdict_of(&text), text),
            // The checks are still worth having.
            Err(error) if error.is::<Failure>() => {
                (Verdict::Unclear, format!("It failed: {error}"))
            }
            Err(error) => return Err(error),
        };
        (review.changed_lines, review.reviewer_model) = (changed_lines, desk.narrator.model());
        Ok(())
    }

    /// A failing check, if a command has written a credential into the change.
    async fn leaks(&self, desk: &Desk, tree: &str) -> anyhow::Result<Option<Check>> {
        let (repository, tree) = (desk.repository.clone(), tree.to_owned());
        let credentials = self.assignment.credentials.clone();
        blocking(move || {
            let files = repository.files_gaining(&tree, &credentials.secrets())?;
            Ok((!files.is_empty()).then(|| Check {
                command: "No credential is in the change".to_owned(),
                passed: false,
                output: format!("A credential's value is in:\n{files}"),
                millis: 0,
            }))
        })
        .await
    }

    /// Those that the project had at the start, which no change can take away, and any it has gained.
    async fn run_checks(&self, desk: &Arc<Desk>) -> anyhow::Result<Vec<Check>> {
        let failed =
            |command, output| Ok(vec![Check { command, passed: false, output, millis: 0 }]);
        let doubts_install = self.doubts_install().await?;
        match desk.furnish(self).await.map_err(anyhow::Error::downcast) {
            Ok(()) => {}
            Err(Ok(error @ BuildError::Failed { .. })) if doubts_install => {
                return Err(error.into());
            }
            Err(Ok(BuildError::Failed { command, output })) => return failed(command, output),
            Err(Ok(BuildError::Invalid(cause))) => {
                return failed("Building the environment".into(), cause);
            }
            Err(Ok(error)) => return Err(error.into()),
            Err(Err(error)) => return Err(error),
        }
        let prepared: Prepared = self.run().get(names::PREPARED).await?;
        let mut commands: Vec<_> = prepared.checks.into_iter().map(|it| it.command).collect();
        let found = desk.environment().filter(|_| self.brief().checks.is_empty());
        for command in found.iter().flat_map(|it| &it.checks) {
            if !commands.contains(command) {
                commands.push(command.clone());
            }
        }
        desk.check(self, commands).await
    }
}

fn report_of(review: &Review) -> Report {
    let is_sound =
        review.verdict != Verdict::ChangesRequested && review.checks.iter().all(|it| it.passed);
    if is_sound { Report::Done } else { Report::NeedsRepair }
}
