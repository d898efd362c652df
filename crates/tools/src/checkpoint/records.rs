//! The changes that one command or one undo made: a file of JSON lines, kept out of the transcript
//! because there may be very many.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use ibeam_protocol::keys::random;

use super::{Change, Checkpoints, failure, open_private, read_stored};

impl Checkpoints {
    /// Saves these changes, and returns their record's name.
    pub fn record(&self, changes: &[Change]) -> anyhow::Result<String> {
        let name = new_name()?;
        append(&self.finished().join(&name), changes).map_err(failure)?;
        Ok(name)
    }

    /// Whether a command changed anything, or still may.
    pub fn has_record(&self, name: &str) -> bool {
        [self.running(), self.finished()].iter().any(|folder| folder.join(name).exists())
    }

    /// Those so far, if the record is still open.
    pub fn recorded(&self, name: &str) -> anyhow::Result<Vec<Change>> {
        let path = self.record_path(name);
        // It may have been closed meanwhile.
        let bytes = read_stored(&path).or_else(|_| read_stored(&self.record_path(name)))?;
        let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let changes = lines.map(serde_json::from_slice::<Change>);
        // A line that a crash tore was written again by whoever carried on.
        let whole = changes.filter(|line| !line.as_ref().is_err_and(serde_json::Error::is_eof));
        let changes = whole.collect::<Result<_, _>>();
        changes.with_context(|| format!("the checkpoint {} is damaged", path.display()))
    }

    pub fn is_open(&self, name: &str) -> bool {
        self.running().join(name).exists()
    }

    pub fn record_path(&self, name: &str) -> PathBuf {
        if self.is_open(name) { self.running() } else { self.finished() }.join(name)
    }

    pub(super) fn finished(&self) -> PathBuf {
        self.0.join("records")
    }

    pub(super) fn running(&self) -> PathBuf {
        self.0.join("running")
    }
}

pub(super) fn new_name() -> anyhow::Result<String> {
    Ok(format!("{:016x}", u64::from_le_bytes(random()?)))
}

pub(super) fn append<'a>(
    record: &Path,
    changes: impl IntoIterator<Item = &'a Change>,
) -> io::Result<()> {
    let mut lines = Vec::new();
    for change in changes {
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, change)?;
    }
    open_private(record, OpenOptions::new().append(true))?.write_all(&lines)
}
