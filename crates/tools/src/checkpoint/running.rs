//! A command's record while the command runs.
//!
//! Whoever runs the command keeps the record locked, so the lock ends with that process, however it
//! dies. Until the baseline has been brought up to date after that, every change goes in the record.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::records::new_name;
use super::{Checkpoints, failure, open_private};

/// How often [`Running::beat`] is to be called.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A command is taken to have died within this long of its last beat.
const LAST_BREATH: Duration = Duration::from_secs(3);

pub struct Running {
    pub name: String,
    file: File,
}

impl Running {
    /// Lets a later process tell this command's changes from what the user did after a crash.
    pub fn beat(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    pub fn end(&self) {
        self.beat();
        let _ = self.file.unlock();
    }
}

/// A running record, as the baseline finds it.
pub(super) struct Open {
    pub path: PathBuf,
    pub has_ended: bool,
    about: Metadata,
}

impl Open {
    pub fn began(&self) -> SystemTime {
        self.about.created().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub fn had_ended_by(&self, moment: SystemTime) -> bool {
        self.has_ended && self.about.modified().is_ok_and(|beat| beat + LAST_BREATH < moment)
    }
}

impl Checkpoints {
    /// It counts as running once [`Baseline::update`](super::Baseline::update) is given its name.
    pub fn begin(&self) -> anyhow::Result<Running> {
        let name = new_name()?;
        let file = open_private(&self.finished().join(&name), OpenOptions::new().write(true));
        let file = file.and_then(|file| file.lock().map(|()| file)).map_err(failure)?;
        Ok(Running { name, file })
    }

    /// Blocks until that command has ended, or its process has died.
    pub fn wait_for(&self, name: &str) {
        let _ = File::open(self.running().join(name)).and_then(|file| file.lock_shared());
    }

    /// Whether a command has ended whose changes have not been looked for.
    pub fn has_loose_ends(&self) -> bool {
        self.open_records().iter().any(|record| record.has_ended)
    }

    /// Whether the next update may find changes that belong to a command.
    pub fn has_open_records(&self) -> bool {
        !self.open_records().is_empty()
    }

    pub(super) fn open_records(&self) -> Vec<Open> {
        let open = |path: PathBuf| -> io::Result<Open> {
            let file = File::open(&path)?;
            let has_ended = file.try_lock_shared().is_ok();
            Ok(Open { path, has_ended, about: file.metadata()? })
        };
        let entries = self.running().read_dir().into_iter().flatten().flatten();
        entries.filter_map(|entry| open(entry.path()).ok()).collect()
    }

    pub(super) fn mark_running(&self, name: &str) -> io::Result<()> {
        let running = self.running().join(name);
        ibeam_host::files::create_private_folder(&self.running())?;
        std::fs::rename(self.finished().join(name), &running)
            .or_else(|error| if running.exists() { Ok(()) } else { Err(error) })
    }

    /// A record of nothing is not kept.
    pub(super) fn close(&self, record: &Open) -> io::Result<()> {
        if record.path.metadata()?.len() == 0 {
            return std::fs::remove_file(&record.path);
        }
        ibeam_host::files::create_private_folder(&self.finished())?;
        let name = record.path.file_name().unwrap_or_default();
        std::fs::rename(&record.path, self.finished().join(name))
    }
}
