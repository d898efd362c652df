//! One repository's place in the cache, laid out as `huggingface_hub` does it.
//!
//! ```text
//! .locks/models--OWNER--NAME/ETAG.lock
//! models--OWNER--NAME/blobs/ETAG
//! models--OWNER--NAME/refs/main                holds COMMIT
//! models--OWNER--NAME/snapshots/COMMIT/FILE    links to the blob
//! ```

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::HubError;

pub(super) struct Repository {
    root: PathBuf,
    locks: PathBuf,
}

impl Repository {
    pub fn new(cache_dir: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self { root: cache_dir.join(&name), locks: cache_dir.join(".locks").join(name) }
    }

    /// The commit that cached files are looked up in.
    pub fn commit(&self) -> Option<String> {
        let text = fs::read_to_string(self.main_ref()).ok()?;
        Some(text.trim().to_owned()).filter(|commit| is_hash(commit))
    }

    pub fn snapshot_file(&self, commit: &str, file: &str) -> PathBuf {
        self.root.join("snapshots").join(commit).join(file)
    }

    pub fn blob(&self, etag: &str) -> PathBuf {
        self.root.join("blobs").join(etag)
    }

    pub fn lock_file(&self, etag: &str) -> PathBuf {
        self.locks.join(format!("{etag}.lock"))
    }

    /// Gives a finished blob its name. Each step is a rename, so processes may race.
    pub fn publish(&self, commit: &str, file: &str, etag: &str) -> Result<PathBuf, HubError> {
        let link = self.snapshot_file(commit, file);
        let target = format!("{}blobs/{etag}", "../".repeat(1 + file.split('/').count()));
        let replace_link = || -> io::Result<()> {
            let new = tempfile::Builder::new()
                .make_in(create_parent(&link)?, |path| symlink(&target, path))?;
            Ok(new.persist(&link)?)
        };
        replace_link().map_err(HubError::disk(&link))?;

        let main_ref = self.main_ref();
        let replace_ref = || -> io::Result<()> {
            let mut new = tempfile::Builder::new()
                .permissions(fs::Permissions::from_mode(0o666))
                .tempfile_in(create_parent(&main_ref)?)?;
            new.write_all(commit.as_bytes())?;
            new.persist(&main_ref)?;
            Ok(())
        };
        replace_ref().map_err(HubError::disk(&main_ref))?;
        Ok(link)
    }

    fn main_ref(&self) -> PathBuf {
        self.root.join("refs/main")
    }
}

/// Commits and etags become file names, so nothing but a hash is accepted as one.
pub(super) fn is_hash(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    Ok(parent)
}
