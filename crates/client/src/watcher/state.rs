//! What a watcher keeps in its workspace's state folder.

use std::io::ErrorKind;
use std::path::Path;

use ibeam_host::files::write_error;

pub(super) const STAT_CACHE: &str = "stat-cache";
pub(super) const MARKERS: &str = "markers";
pub(super) const TALLY: &str = "tally.v1";
pub(crate) const HOLDER: &str = "holder.v1";
/// There once the user has agreed to index the workspace.
pub(crate) const CONSENT: &str = "may-index";

/// Conversations and checkpoints share the folder, and stay.
pub(crate) fn delete(folder: &Path) -> anyhow::Result<()> {
    for name in [STAT_CACHE, MARKERS, TALLY, HOLDER, CONSENT] {
        let path = folder.join(name);
        let remove = if path.is_dir() { std::fs::remove_dir_all } else { std::fs::remove_file };
        if let Some(error) = remove(&path).err().filter(|it| it.kind() != ErrorKind::NotFound) {
            return Err(write_error(&path, &error));
        }
    }
    Ok(())
}
