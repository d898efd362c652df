//! Scores the agent on a folder of tasks. Internal to ibeam.
//!
//! Invariant: only a task's check decides, and it is put within reach only after the agent's last
//! process has ended. What the model says counts for nothing.

mod attempt;
mod checkout;
mod page;
mod report;
mod results;
mod statistics;
mod suite;
mod witness;

use std::sync::Arc;

use futures::{StreamExt, stream};
use ibeam_client::{Frontend, ServerAddress};
use ibeam_host::home::Home;
use ibeam_runs::blocking;
pub use tokio_util::sync::CancellationToken;

use self::checkout::Checkout;
pub use self::page::page;
pub use self::report::{Comparison, Report, Summary};
pub use self::results::{Conditions, Results, Sample};
pub use self::suite::{Suite, Task};

#[derive(Clone)]
pub struct Harness {
    pub home: Home,
    pub server: ServerAddress,
    /// Told of the model, and of its download.
    pub frontend: Arc<dyn Frontend>,
    pub stop: CancellationToken,
}

impl Harness {
    /// Makes the samples that `results` lacks, a round of all tasks at a time, so that what is done
    /// at any moment is a fair part.
    pub async fn run(
        &self,
        suite: &Suite,
        (samples, jobs): (u32, usize),
        results: &mut Results,
        tell: impl Fn(&Sample, usize),
    ) -> anyhow::Result<()> {
        let rounds =
            (1..=samples).flat_map(|number| suite.tasks.iter().map(move |it| (it, number)));
        let lacking = Vec::from_iter(rounds.filter(|(task, number)| !results.has(task, *number)));
        let (mut left, conditions) = (lacking.len(), results.conditions.clone());
        let attempts = stream::iter(lacking).take_until(self.stop.cancelled());
        let attempts = attempts.map(|(task, number)| self.attempt(task, number, &conditions));
        let (mut attempts, mut failure) = (Box::pin(attempts.buffer_unordered(jobs)), None);
        while let Some(attempt) = attempts.next().await {
            ibeam_worker::sweep(&self.home).await;
            left -= 1;
            match attempt.and_then(|attempt| results.add(attempt)) {
                Ok(sample) => tell(sample, left),
                Err(error) => {
                    failure.get_or_insert(error);
                    self.stop.cancel();
                }
            }
        }
        failure.map_or_else(|| self.ensure_going(), Err)
    }

    /// What is wrong with a task, if its check passes untouched or fails on its solution.
    pub async fn verify(&self, task: &Arc<Task>) -> anyhow::Result<Option<String>> {
        let (this, task) = (self.clone(), task.clone());
        let verdict = blocking(move || {
            if Checkout::new(&this, &task)?.check()?.passed {
                return Ok(Some("its check passes with nothing changed".to_owned()));
            }
            let checkout = Checkout::new(&this, &task)?;
            if !task.solve(checkout.project.root())? {
                return Ok(Some("it has no solution/ folder".to_owned()));
            }
            let checked = checkout.check()?;
            Ok((!checked.passed).then(|| format!("its solution fails:\n{}", checked.output)))
        });
        let verdict = verdict.await;
        ibeam_worker::sweep(&self.home).await;
        verdict
    }

    fn ensure_going(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.stop.is_cancelled(), "interrupted");
        Ok(())
    }
}
