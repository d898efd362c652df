//! Puts bytes into a user's file whole or not at all, keeping its mode and owner.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, ensure};
use ibeam_host::files::{Staged, write_error};
use ibeam_workspace::Located;

/// The file's bytes, or `None` if there is no file.
pub(crate) fn current(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(None)
        }
        result => result.map(Some).context("cannot read the file"),
    }
}

/// A rename would replace a read-only file without complaint.
pub(crate) fn ensure_writable(file: &Located) -> anyhow::Result<()> {
    let read_only = file.absolute().metadata().is_ok_and(|about| about.permissions().readonly());
    ensure!(!read_only, "{} is read-only, so nothing was changed; tell the user", file.path());
    Ok(())
}

/// Writes the file, or deletes it if `bytes` is `None`. `new_mode` is for a file that is created.
pub(crate) fn put(
    file: &Located,
    bytes: Option<&[u8]>,
    new_mode: Option<u32>,
) -> anyhow::Result<()> {
    let result = match bytes {
        Some(bytes) => write(file.absolute(), bytes, new_mode),
        None => std::fs::remove_file(file.absolute()),
    };
    result.map_err(|error| write_error(Path::new(file.path()), &error))
}

fn write(path: &Path, bytes: &[u8], new_mode: Option<u32>) -> io::Result<()> {
    let Ok(old) = path.metadata() else {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let staged = Staged::new(path, bytes, new_mode.unwrap_or(0o666))?;
        if let Some(mode) = new_mode {
            staged.file().set_permissions(Permissions::from_mode(mode))?;
        }
        return staged.create().map(drop);
    };
    let staged = Staged::new(path, bytes, 0o600)?;
    // Only root may give a file away; anyone else's copy is rightly their own.
    let _ = fchown(staged.file(), Some(old.uid()), Some(old.gid()));
    staged.file().set_permissions(old.permissions())?;
    staged.replace().map(drop)
}
