//! Where a workspace's checkpoints are kept, and when old ones go.

use std::time::Duration;

use ibeam_tools::{Baseline, Checkpoints};

use super::{Project, states_folder};

const FOLDER: &str = "checkpoints";
const COLLECT_EVERY: Duration = Duration::from_secs(60 * 60);

impl Project {
    pub(crate) fn checkpoints(&self) -> Checkpoints {
        Checkpoints::new(&self.state().join(FOLDER))
    }

    pub(crate) fn baseline(&self) -> Baseline {
        Baseline::new(self.workspace.clone(), self.checkpoints())
    }

    /// Finds what a command changed, if it is still running, or it and the watcher were killed.
    pub(crate) fn recover_checkpoints(&self) -> anyhow::Result<()> {
        if self.checkpoints().has_open_records() {
            self.baseline().update_by_walking(None)?;
        }
        Ok(())
    }

    /// Covers all of the home's workspaces, since one that was deleted never runs anything again.
    pub(crate) fn collect_checkpoints(&self) {
        let marker = self.home.client().join("checkpoints-collected");
        let age = marker.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age < COLLECT_EVERY) || std::fs::write(&marker, "\n").is_err() {
            return;
        }
        for state in states_folder(&self.home).read_dir().into_iter().flatten().flatten() {
            Checkpoints::new(&state.path().join(FOLDER)).collect();
        }
    }
}
