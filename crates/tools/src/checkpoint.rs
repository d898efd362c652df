//! What files held before the agent changed them, stored by the hash of their bytes.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_host::files::{write_error, write_private};
use ibeam_workspace::Located;
use serde::{Deserialize, Serialize};

use crate::disk;

/// One write, as the journal records it just before it is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub call_id: String,
    pub path: String,
    /// Hashes of the file's bytes; `None` where there is no file.
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
    pub(crate) mode_before: Option<u32>,
    /// How many of the folders above the file are made for it.
    pub(crate) new_folders: usize,
}

impl Change {
    /// Whether the file now is as this change would leave it.
    pub fn has_landed(&self, root: &Path) -> bool {
        disk::current(&root.join(&self.path))
            .is_ok_and(|now| now.as_deref().map(hash) == self.after)
    }
}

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

    pub(crate) fn save(
        &self,
        call_id: &str,
        file: &Located,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> anyhow::Result<Change> {
        let change = Change {
            call_id: call_id.to_owned(),
            path: file.path().to_owned(),
            before: before.map(hash),
            after: after.map(hash),
            mode_before: file
                .absolute()
                .metadata()
                .ok()
                .map(|old| old.permissions().mode() & 0o7777),
            new_folders: file.absolute().ancestors().skip(1).take_while(|up| !up.exists()).count(),
        };
        if let Some((hash, bytes)) = change.before.as_ref().zip(before)
            && self.load(hash).is_err()
        {
            write_private(&self.path(hash), bytes)
                .map_err(|error| write_error(Path::new("a checkpoint"), &error))?;
        }
        Ok(change)
    }

    pub(crate) fn load(&self, wanted: &str) -> anyhow::Result<Vec<u8>> {
        let path = self.path(wanted);
        let bytes = std::fs::read(&path)
            .with_context(|| format!("cannot read the checkpoint {}", path.display()))?;
        ensure!(hash(&bytes) == wanted, "the checkpoint {} is damaged", path.display());
        Ok(bytes)
    }
}
