//! What files held before and after the agent changed them, stored by the hash of their bytes.
//!
//! Nothing here is cleared, and hidden files are among it, so none of it may be sent anywhere.

mod baseline;
mod change;
mod collect;
mod net;
mod records;
mod running;

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use ibeam_host::files::{Durability, create_private_folder, write_error};
use ibeam_workspace::Located;

pub use self::baseline::{Baseline, LARGE_FILES_BYTES};
pub use self::change::{Change, MAX_KEPT_BYTES};
pub(crate) use self::change::{Shape, State};
pub use self::net::{NetChange, NetChanges};
pub use self::running::{HEARTBEAT, Running};

pub(crate) fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex().to_string()
}

#[derive(Clone)]
pub struct Checkpoints(PathBuf);

impl Checkpoints {
    pub fn new(folder: &Path) -> Self {
        Self(folder.join("v1"))
    }

    pub(crate) fn path(&self, hash: &str) -> PathBuf {
        self.0.join(hash)
    }

    /// Where the bytes are that a file had before this change, if they were kept.
    pub fn earlier_copy(&self, change: &Change) -> Option<PathBuf> {
        let old = change.old().filter(|old| old.shape() == Shape::File && old.is_kept())?;
        Some(self.path(&old.content))
    }

    /// Only the earlier bytes wait for the disk: they may be the one copy of someone's work.
    pub(crate) fn save(
        &self,
        call_id: &str,
        file: &Located,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> anyhow::Result<Change> {
        let old = file.absolute().metadata().ok();
        Ok(Change {
            call_id: call_id.to_owned(),
            path: file.path().into(),
            before: before.map(|bytes| self.keep(bytes, Durability::Synced)).transpose()?,
            after: after.map(|bytes| self.keep(bytes, Durability::Eventual)).transpose()?,
            mode_before: old.map(|old| old.permissions().mode() & 0o7777),
            mode_after: None,
            new_folders: file.absolute().ancestors().skip(1).take_while(|up| !up.exists()).count(),
        })
    }

    pub(crate) fn keep(&self, bytes: &[u8], durability: Durability) -> anyhow::Result<String> {
        self.write(bytes, durability).map_err(failure)
    }

    /// In place, since a torn copy fails its hash and is written again.
    fn write(&self, bytes: &[u8], durability: Durability) -> io::Result<String> {
        let hash = hash(bytes);
        let path = self.path(&hash);
        let mut file = open_private(&path, OpenOptions::new().write(true))?;
        let length = file.metadata()?.len();
        if length == bytes.len() as u64 && std::fs::read(&path)? == bytes {
            // Collection goes by the time of last use.
            file.set_modified(SystemTime::now())?;
        } else {
            file.write_all(bytes)?;
        }
        if length > bytes.len() as u64 {
            file.set_len(bytes.len() as u64)?;
        }
        if durability == Durability::Synced {
            file.sync_data()?;
        }
        Ok(hash)
    }

    pub(crate) fn load(&self, wanted: &str) -> anyhow::Result<Vec<u8>> {
        let path = self.path(wanted);
        let bytes = read_stored(&path)?;
        ensure!(hash(&bytes) == wanted, "the checkpoint {} is damaged", path.display());
        Ok(bytes)
    }
}

/// Makes the file, and its folder, if need be.
fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.create(true).mode(0o600).open(path).or_else(|_| {
        create_private_folder(path.parent().unwrap_or(path))?;
        options.open(path)
    })
}

fn read_stored(path: &Path) -> anyhow::Result<Vec<u8>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("its checkpoint has expired or was deleted")
        }
        read => read.with_context(|| format!("cannot read the checkpoint {}", path.display())),
    }
}

fn failure(error: io::Error) -> anyhow::Error {
    write_error(Path::new("a checkpoint"), &error)
}
