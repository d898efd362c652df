//! Which repository a workspace belongs to, as this home has come to know it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use ibeam_host::files::{read_cached, write_cached, write_error, write_private};
use ibeam_host::home::Home;
use ibeam_protocol::Id;
use ibeam_workspace::Origins;

use super::{name_of, state_folder, states_folder};

const FILE: &str = "identity.v1";
const BIRTH_FILE: &str = "git-birth.v1";

/// Finding a root commit walks all history, so it is done once. Keeping the first answer also keeps
/// the index, and the placeholders in saved conversations, when a folder later becomes a repository.
pub(super) fn of(home: &Home, root: &Path) -> Vec<u8> {
    let file = file_of(home, root);
    forget_if_replaced(root, &file);
    read_cached(&file).unwrap_or_else(|| {
        let origins = Origins::of(root);
        let of_parent = origins.parent.as_ref().map(|parent| {
            let saved = read_cached(&file_of(home, parent));
            saved.unwrap_or_else(|| work_out(home, &Origins::of(parent)))
        });
        let identity = of_parent.unwrap_or_else(|| work_out(home, &origins));
        // Without the copy, the next command is only slower.
        let _ = write_cached(&file, &identity);
        identity
    })
}

pub(super) fn assign(home: &Home, root: &Path, identity: &[u8]) -> anyhow::Result<()> {
    let file = file_of(home, root);
    write_private(&file, identity).map_err(|error| write_error(&file, &error))
}

/// Another repository may be cloned where an earlier one was. Its `.git` is then a newer file.
fn forget_if_replaced(root: &Path, identity: &Path) {
    let Ok(git) = root.join(".git").metadata() else { return };
    let born = git.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let birth = born.map_or(git.ino().into(), |born| born.as_nanos()).to_string();
    let file = identity.with_file_name(BIRTH_FILE);
    match read_cached(&file) {
        Some(saved) if saved == birth.as_bytes() => return,
        Some(_) => drop(std::fs::remove_file(identity)),
        None => {}
    }
    let _ = write_cached(&file, birth.as_bytes());
}

/// A shallow clone can't know its root commit, but a full clone of its remote may have told it.
fn work_out(home: &Home, origins: &Origins) -> Vec<u8> {
    let Some(remote) = &origins.remote else { return origins.identity() };
    let remote = Id::from(blake3::hash(remote.as_bytes()));
    let file = home.client().join("remotes").join(format!("{remote}.v1"));
    if origins.is_shallow {
        return read_cached(&file).unwrap_or_else(|| origins.identity());
    }
    let identity = origins.identity();
    let _ = write_cached(&file, &identity);
    identity
}

/// The names of this home's workspaces that share an index with the named one, and that name.
pub(super) fn sharing_with(home: &Home, name: &str) -> Vec<String> {
    let saved = |name: &str| read_cached(&state_folder(home, name).join(FILE));
    let own = saved(name);
    let all = std::fs::read_dir(states_folder(home)).into_iter().flatten().flatten();
    let others = all.filter_map(|entry| entry.file_name().into_string().ok());
    let others = others.filter(|other| other != name && own.is_some() && saved(other) == own);
    others.chain([name.to_owned()]).collect()
}

fn file_of(home: &Home, root: &Path) -> PathBuf {
    state_folder(home, &name_of(root)).join(FILE)
}
