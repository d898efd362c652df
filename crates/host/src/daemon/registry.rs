//! The record files that say which background processes are alive.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::files::{Durability, Staged};

const EXTENSION: &str = "v1";

#[derive(Debug, Serialize, Deserialize)]
pub struct Running {
    pub name: String,
    pub pid: u32,
    pub fingerprint: String,
    pub(super) socket: PathBuf,
}

impl Running {
    pub(super) fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.{}.{EXTENSION}", self.name, self.pid))
    }

    /// The process counts as alive until the returned file is closed.
    pub(super) fn register(&self, folder: &Path) -> io::Result<File> {
        let path = self.path(folder);
        let record = Staged::with(Durability::Eventual, &path, &serde_json::to_vec(self)?, 0o600)?;
        // Locked before it has its name, so that nobody takes it for a dead process's.
        record.file().lock()?;
        record.replace()
    }

    pub(super) fn signal(&self, signal: Signal) {
        if let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) {
            // It may have exited since its record was read.
            let _ = kill_process(pid, signal);
        }
    }

    pub(super) fn remove_socket(&self) {
        let _ = std::fs::remove_file(&self.socket);
        let _ = self.socket.parent().map(std::fs::remove_dir);
    }
}

/// The live processes recorded in `folder`. What dead ones left behind is removed.
pub fn running(folder: &Path) -> Vec<Running> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
        .filter_map(|path| read_if_alive(&path))
        .collect()
}

fn read_if_alive(path: &Path) -> Option<Running> {
    let file = File::open(path).ok()?;
    let process: Running = serde_json::from_reader(io::BufReader::new(&file)).ok()?;
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => return Some(process),
        Err(TryLockError::Error(_)) => {}
        Ok(()) => {
            process.remove_socket();
            let _ = std::fs::remove_file(path);
        }
    }
    None
}
