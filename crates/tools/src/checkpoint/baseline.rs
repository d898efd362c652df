//! A copy of the workspace as it last was, from which a command's changes are worked out.
//!
//! A program can destroy a file without warning, so its bytes must be held beforehand. They are
//! copied once, and from then on only what file events name is looked at. Git's objects are not
//! relied on: filters make them differ from the files, and the very command may prune them.

mod entry;
mod survey;
mod vault;

use std::collections::BTreeSet;
use std::fs::{File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use ibeam_host::files::Durability;
use ibeam_workspace::{Changes, Workspace};
use rayon::prelude::*;

use self::entry::Entry;
use self::survey::Difference;
use self::vault::Vault;
use super::running::Open;
use super::{Checkpoints, failure, open_private, records};

pub use self::survey::LARGE_FILES_BYTES;

/// Fewer files than this are not worth waking other threads for.
const BATCH: usize = 16;

/// Any number of processes may have one: they take turns, and each notices the others' work.
pub struct Baseline {
    workspace: Workspace,
    checkpoints: Checkpoints,
    vault: Option<Vault>,
    tracked_but_ignored: BTreeSet<PathBuf>,
    /// Their changes are known to be no command's.
    excused: BTreeSet<PathBuf>,
}

impl Baseline {
    /// Reads nothing yet.
    pub fn new(workspace: Workspace, checkpoints: Checkpoints) -> Self {
        let (vault, tracked_but_ignored, excused) = Default::default();
        Self { workspace, checkpoints, vault, tracked_but_ignored, excused }
    }

    pub fn is_loaded(&self) -> bool {
        self.vault.is_some()
    }

    /// For a process that watches no files.
    pub fn update_by_walking(mut self, beginning: Option<&str>) -> anyhow::Result<()> {
        self.update(beginning, || Changes::Everything, &|_| {})
    }

    /// Takes in what an undo has just done to `paths`, so that no running command is blamed for it.
    pub fn excuse(self, paths: BTreeSet<PathBuf>) -> anyhow::Result<()> {
        Self { excused: paths, ..self }.update_by_walking(None)
    }

    /// Catches up with the files. What differs goes in the record of each command that is running,
    /// and the records of those that have ended are closed. Then `beginning` counts as running.
    ///
    /// `drain` gives all that has happened since it was last called. `entering` gets each folder
    /// before it is listed.
    pub fn update(
        &mut self,
        beginning: Option<&str>,
        drain: impl FnOnce() -> Changes,
        entering: &(dyn Fn(&Path) + Sync),
    ) -> anyhow::Result<()> {
        self.try_update(beginning, drain, entering).map_err(failure)
    }

    fn try_update(
        &mut self,
        beginning: Option<&str>,
        drain: impl FnOnce() -> Changes,
        entering: &(dyn Fn(&Path) + Sync),
    ) -> io::Result<()> {
        let _turn = self.checkpoints.lock_baseline()?;
        // Before the events are taken, so that those of a command that has ended are all there.
        let records = self.checkpoints.open_records();
        let events = drain();
        // After a failure there is no vault, so that the next update trusts nothing.
        let (mut vault, changes) = match self.vault.take().filter(Vault::is_current) {
            Some(vault) => (vault, events),
            None => (Vault::open(&self.checkpoints.baseline())?, Changes::Everything),
        };
        let places = self.workspace.places_of(&changes);
        if places.first().is_some_and(|place| place.parent().is_none()) {
            self.tracked_but_ignored = self.workspace.tracked_but_ignored();
        }
        let differences = self.survey(&vault, &places, entering)?;
        self.record(&vault, &differences, &records)?;
        vault.commit(differences.into_iter().map(Difference::into_update).collect())?;
        self.vault = Some(vault);

        let mut ended = records.iter().filter(|record| record.has_ended);
        ended.try_for_each(|record| self.checkpoints.close(record))?;
        beginning.map_or(Ok(()), |name| self.checkpoints.mark_running(name))
    }

    /// Drops the copies of earlier versions, once they take more room than the present ones.
    pub fn compact(&mut self) -> anyhow::Result<()> {
        let Some(vault) = self.vault.take_if(|vault| vault.is_wasteful()) else { return Ok(()) };
        let _turn = self.checkpoints.lock_baseline().map_err(failure)?;
        if vault.is_current() {
            self.vault = Some(vault.compacted().map_err(failure)?);
        }
        Ok(())
    }

    fn record(
        &self,
        vault: &Vault,
        differences: &[Difference],
        records: &[Open],
    ) -> io::Result<()> {
        for record in records {
            let changes = differences.par_iter().with_min_len(BATCH).filter_map(|difference| {
                let change = difference
                    .as_change_by(record)
                    .filter(|it| !self.excused.contains(&it.path))?;
                // The later bytes serve only to merge around someone's edit to the same file.
                let later = difference.new.iter().filter(|_| change.before.is_some());
                let mut needed = difference.old.iter().chain(later);
                Some(needed.try_for_each(|entry| self.keep(vault, entry)).map(|()| change))
            });
            let changes = changes.collect::<io::Result<Vec<_>>>()?;
            if !changes.is_empty() {
                records::append(&record.path, &changes)?;
            }
        }
        Ok(())
    }

    /// Bytes that the baseline has lost are missed only by an undo, which says so.
    fn keep(&self, vault: &Vault, entry: &Entry) -> io::Result<()> {
        let Some(bytes) = vault.load(entry) else { return Ok(()) };
        self.checkpoints.write(&bytes, Durability::Eventual).map(drop)
    }
}

impl Checkpoints {
    pub(super) fn baseline(&self) -> PathBuf {
        self.0.join("baseline")
    }

    pub(super) fn lock_baseline(&self) -> io::Result<File> {
        let file = open_private(&self.0.join("baseline.lock"), OpenOptions::new().write(true))?;
        file.lock().map(|()| file)
    }
}
