//! Writes that a crash or a full disk cannot leave half done.

use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// Creates a folder, and any missing above it, that only its owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether a write waits for the disk, which takes milliseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    /// As editors and git write working files: a power cut soon after may lose it.
    Eventual,
}

/// Bytes that are on disk beside their destination, and vanish unless they are put in place.
pub struct Staged<'a> {
    file: NamedTempFile,
    destination: &'a Path,
    durability: Durability,
}

impl<'a> Staged<'a> {
    /// The umask applies to `mode`.
    pub fn new(destination: &'a Path, bytes: &[u8], mode: u32) -> io::Result<Self> {
        Self::with(Durability::Synced, destination, bytes, mode)
    }

    pub fn with(
        durability: Durability,
        destination: &'a Path,
        bytes: &[u8],
        mode: u32,
    ) -> io::Result<Self> {
        let mut file = tempfile::Builder::new()
            .prefix(".ibeam-")
            .suffix(".tmp")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder_of(destination))?;
        // Through the bare file, so that errors don't name a temporary path.
        file.as_file_mut().write_all(bytes)?;
        if durability == Durability::Synced {
            file.as_file().sync_all()?;
        }
        Ok(Self { file, destination, durability })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn replace(self) -> io::Result<File> {
        let file = self.file.persist(self.destination)?;
        sync_folder_of(self.destination, self.durability);
        Ok(file)
    }

    /// Fails with `AlreadyExists` if something got there first.
    pub fn create(self) -> io::Result<File> {
        let file = self.file.persist_noclobber(self.destination)?;
        sync_folder_of(self.destination, self.durability);
        Ok(file)
    }
}

/// Replaces one of ibeam's own files, creating its folder if need be.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(Durability::Synced, path, bytes)
}

/// The same, for what can be worked out again: a power cut soon after may leave the file empty.
pub fn write_cached(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(Durability::Eventual, path, bytes)
}

pub fn read_cached(path: &Path) -> Option<Vec<u8>> {
    std::fs::read(path).ok().filter(|bytes| !bytes.is_empty())
}

fn write_with(durability: Durability, path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_private_folder(folder_of(path))?;
    Staged::with(durability, path, bytes, 0o600)?.replace().map(drop)
}

/// An error for a failed write that says what to do about it.
pub fn write_error(path: &Path, error: &io::Error) -> anyhow::Error {
    let next = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space",
        _ => "check its folder and permissions",
    };
    anyhow::anyhow!("cannot write {}: {error}; {next} and try again", path.display())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// The rename has happened, so a file system that can't sync folders is no reason to fail.
fn sync_folder_of(path: &Path, durability: Durability) {
    if durability == Durability::Synced {
        let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
    }
}
