//! Builds the environment while the plan is made, and records how the checks go before any change.

use std::time::Instant;

use anyhow::Context;
use ibeam_runs::names;
use ibeam_runs::records::Prepared;
use ibeam_workflows::Report;

use super::Shift;
use crate::desk::Desk;

impl Shift {
    pub(super) async fn prepare(&self) -> anyhow::Result<Report> {
        if self.run().read::<Prepared>(names::PREPARED).await?.is_some() {
            return Ok(Report::Done);
        }
        let began = Instant::now();
        let desk = Desk::open(self).await?;
        desk.furnish(self).await?;
        let millis = began.elapsed().as_millis() as u64;
        let environment = desk.environment().context("the environment was not built")?;
        let (notices, was_cached) = (environment.notices.clone(), environment.was_cached);
        let how = if was_cached { "Restored" } else { "Built" };
        desk.narrator.say(&format!("{how} in {:.1} s.", millis as f64 / 1000.0));
        notices.iter().for_each(|notice| desk.narrator.say(notice));

        let named = &self.brief().checks;
        let commands = if named.is_empty() { &environment.checks } else { named };
        let checks = desk.check(self, commands.clone()).await?;
        self.run()
            .create(names::PREPARED, &Prepared { notices, was_cached, millis, checks })
            .await?;
        Ok(Report::Done)
    }
}
