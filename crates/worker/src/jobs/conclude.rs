//! Ends a run with the best work that it has.

use std::cmp::Reverse;

use ibeam_runs::records::{Delivery, Outcome, Prepared, Review, Verdict};
use ibeam_runs::{blocking, names};
use ibeam_workflows::{Job, Report};

use super::Shift;
use super::summary::{Evidence, subject_of};
use crate::journal::Journal;
use crate::setbacks::failures;

impl Shift {
    pub(super) async fn conclude(&self) -> anyhow::Result<Report> {
        let run = self.run();
        let mut reviews = Vec::<Review>::new();
        for name in run.list(names::REVIEWS).await? {
            reviews.push(run.get(&format!("{}/{name}", names::REVIEWS)).await?);
        }
        let (prepared, failures) = (run.read(names::PREPARED).await?, failures(run).await?);
        let prepared: Prepared = prepared.unwrap_or_default();
        let outcome = self.outcome(&reviews, &prepared, &failures).await?;
        self.narrator().say(&match &outcome {
            Outcome::Failed { cause, .. } => format!("Failed: {cause}"),
            _ => "Done.".to_owned(),
        });
        self.assignment.log.flush().await;
        run.end(&outcome).await?;
        Ok(Report::Done)
    }

    async fn outcome(
        &self,
        reviews: &[Review],
        prepared: &Prepared,
        failures: &[String],
    ) -> anyhow::Result<Outcome> {
        let repository = self.assignment.repository(&self.worker.home).await?;
        let evidence = |review| Evidence { review, reviews, prepared, failures };
        // A repair can make things worse, so every round competes.
        let changed = reviews.iter().filter(|review| review.tree != repository.base_tree);
        if let Some(best) = changed.max_by_key(|review| merit(review)) {
            let journal = Journal::load(self.run(), best.attempt).await?;
            let delivery = self.deliver(&journal, &best.tree, evidence(Some(best))).await?;
            let failing = best.checks.iter().filter(|check| !check.passed);
            let failing = Vec::from_iter(failing.map(|check| check.command.as_str())).join("; ");
            return Ok(match failing.as_str() {
                "" => Outcome::Done(delivery),
                _ => Outcome::Failed {
                    cause: format!("checks fail on its branch: {failing}"),
                    delivery: Some(delivery),
                },
            });
        }
        let (mut delivery, mut words) = (None, String::new());
        for attempt in 1..=self.brief().attempts {
            let journal = Journal::load(self.run(), attempt).await?;
            if let Some(tree) = journal.tree().filter(|tree| *tree != repository.base_tree) {
                delivery = Some(self.deliver(&journal, tree, evidence(None)).await?);
                break;
            }
            words = journal.endings().last().map_or(words, |(_, ending)| ending.words.clone());
        }
        let cause = match failures {
            [] => format!("no file was changed. The agent said: {words}"),
            _ => failures.join("\n"),
        };
        Ok(Outcome::Failed { cause, delivery })
    }

    async fn deliver(
        &self,
        journal: &Journal,
        tree: &str,
        evidence: Evidence<'_>,
    ) -> anyhow::Result<Delivery> {
        let repository = self.assignment.repository(&self.worker.home).await?;
        repository.import(self.run(), journal.checkpoints()).await?;
        let last_round = evidence.review.map_or(u32::MAX, |review| review.round);
        let accounts = journal.endings().filter_map(|(job, ending)| match job {
            Job::Repair { round, .. } if round >= last_round => None,
            Job::Repair { .. } => Some(format!("After review: {}", ending.words)),
            _ => Some(ending.words.clone()),
        });
        let (task, account) = (&self.brief().task, Vec::from_iter(accounts).join("\n\n"));
        let summary = evidence.summary(task, &account);
        let (tree, message) = (tree.to_owned(), format!("{}\n\n{account}", subject_of(task)));
        let (commit, pack) =
            blocking(move || repository.commit(&tree, &format!("{}\n", message.trim()))).await?;
        let pack = self.run().upload(names::RESULT, pack).await?;
        Ok(Delivery { commit, pack, summary, review: evidence.review.cloned() })
    }
}

/// Checks come before a reviewer's opinion, and of equals the smaller change is the better.
pub(super) fn merit(review: &Review) -> impl Ord + use<> {
    let passed = review.checks.iter().filter(|check| check.passed).count();
    let opinion = match review.verdict {
        Verdict::Approved => 2,
        Verdict::Unclear => 1,
        Verdict::ChangesRequested => 0,
    };
    let is_green = passed == review.checks.len();
    // A repair is longer than what it mends, so an attempt's later round wins a tie first.
    let newness = if is_green && opinion > 0 { 0 } else { review.round };
    (is_green, passed, opinion, newness, Reverse(review.changed_lines), Reverse(review.attempt))
}
