//! A repository's `info/attributes`, which outranks every other file of attributes. The sandbox
//! covers it with a copy that also names the stand-ins, so that no other filter can take them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use ibeam_workspace::git;
use rustix::fs::{Mode, OFlags};

pub(crate) fn path_in(repository: &git::Folders) -> PathBuf {
    repository.common.join("info/attributes")
}

/// Makes it, empty, if it is missing, since a mount needs something to lie on. No link is
/// followed: a command may have aimed one at a hidden file, which the copy would then show.
pub(super) fn read(path: &Path) -> Option<Vec<u8>> {
    let folder = path.parent()?;
    let _ = fs::create_dir(folder);
    folder.canonicalize().ok().filter(|real| real == folder)?;
    let flags = OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666)).ok()?);
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok().map(|_| bytes)
}
