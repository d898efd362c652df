//! The work done for a workspace since its last `ibeam index`, which outlasts the watcher.

use std::path::PathBuf;

use ibeam_host::files::write_cached;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) files_sent: u64,
    pub(super) chunks_embedded: u64,
}

pub(super) struct Tally {
    path: PathBuf,
    work: Mutex<Work>,
}

impl Tally {
    pub(super) fn load(path: PathBuf) -> Self {
        let saved = std::fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { path, work: Mutex::new(saved.unwrap_or_default()) }
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Work) -> T) -> T {
        let mut work = self.work.lock();
        let result = change(&mut work);
        // A count is not worth failing a sync for, nor waiting for the disk.
        let _ = serde_json::to_vec(&*work).map(|json| write_cached(&self.path, &json));
        result
    }
}
