//! Whole folders, which commands may have filled with anything. No link is ever followed.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ibeam_host::files::{create_private_folder, write_error};

/// One with a name of its own, and with any that are missing above it.
pub(crate) fn new_folder(parent: &Path, prefix: &str) -> anyhow::Result<PathBuf> {
    create_private_folder(parent)
        .and_then(|()| tempfile::Builder::new().prefix(prefix).tempdir_in(parent.canonicalize()?))
        .map(tempfile::TempDir::keep)
        .map_err(|error| write_error(parent, &error))
}

/// Visits `top` and all that is below it, each folder before its entries. Whatever its owner can't
/// read, or a folder that its owner can't change, is opened up first.
pub(crate) fn walk(
    top: &Path,
    mut visit: impl FnMut(&Path, &Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let about = open_to_owner(&path)?;
        visit(&path, &about)?;
        if about.is_dir() {
            for entry in path.read_dir()? {
                pending.push(entry?.path());
            }
        }
    }
    Ok(())
}

pub(crate) fn open_to_owner(path: &Path) -> io::Result<Metadata> {
    let about = path.symlink_metadata()?;
    let (mode, needed) = (about.permissions().mode(), if about.is_dir() { 0o700 } else { 0o400 });
    if mode & needed != needed && !about.is_symlink() {
        fs::set_permissions(path, Permissions::from_mode(mode | needed))?;
    }
    Ok(about)
}

/// Removes a file or a folder, even one with read-only folders in it. It need not exist.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(about) if about.is_dir() => fs::remove_dir_all(path)
            .or_else(|_| walk(path, |_, _| Ok(())).and_then(|()| fs::remove_dir_all(path))),
        _ => fs::remove_file(path),
    }
}

/// `to` must not exist.
pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    walk(from, |path, about| {
        let below = path.strip_prefix(from).into_iter().flat_map(Path::components);
        copy_entry(path, about, &to.components().chain(below).collect::<PathBuf>())
    })
}

/// A file keeps its time, by which git, Python and build tools judge it.
pub(crate) fn copy_entry(from: &Path, about: &Metadata, to: &Path) -> io::Result<()> {
    if about.is_dir() {
        fs::create_dir(to)
    } else if about.is_symlink() {
        symlink(from.read_link()?, to)
    } else if about.is_file() {
        let mut copy = File::create_new(to)?;
        io::copy(&mut File::open(from)?, &mut copy)?;
        copy.set_permissions(Permissions::from_mode(about.permissions().mode() & 0o777 | 0o400))?;
        copy.set_modified(about.modified()?)
    } else {
        Ok(())
    }
}
