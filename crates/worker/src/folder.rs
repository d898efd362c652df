//! Folders that last as long as their holder. Whichever of a home's workers finds one that nobody
//! holds deletes it, so an ordinary end and a crash are cleaned up in the same way.

use std::fs::File;
use std::path::{Path, PathBuf};

use ibeam_client::Project;
use ibeam_environment::remove_tree;
use ibeam_host::files::{create_private_folder, write_error};
use ibeam_host::home::Home;
use ibeam_host::lock::Locked;
use ibeam_runs::random_name;

pub const CHECKOUT: &str = "checkout";

pub struct Folder {
    pub path: PathBuf,
    _lock: Locked,
}

fn parent(home: &Home) -> PathBuf {
    home.worker().join("runs")
}

fn lock_of(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}

impl Folder {
    pub fn new(home: &Home, run: &str) -> anyhow::Result<Self> {
        let (parent, name) = (parent(home), format!("{run}-{}", random_name()?));
        let make = || {
            create_private_folder(&parent)?;
            let path = parent.canonicalize()?.join(name);
            // Locked before the folder exists, so that nobody takes it for an abandoned one.
            let lock = Locked::wait_for(File::create(lock_of(&path))?)?;
            create_private_folder(&path)?;
            Ok(Self { path, _lock: lock })
        };
        make().map_err(|error| write_error(&parent, &error))
    }
}

/// Deletes the checkouts that no worker holds. It is safe beside workers.
pub async fn sweep(home: &Home) {
    let entries = parent(home).canonicalize().and_then(std::fs::read_dir).into_iter().flatten();
    let folders: Vec<_> = entries.flatten().map(|it| it.path()).filter(|it| it.is_dir()).collect();
    for folder in folders {
        let Ok(lock) = File::create(lock_of(&folder)) else { continue };
        let Ok(_lock) = Locked::if_free(lock) else { continue };
        Project::discard(home, &folder.join(CHECKOUT)).await;
        let tree = folder.clone();
        // What is left is tried again at the next sweep.
        let _ = tokio::task::spawn_blocking(move || remove_tree(&tree)).await;
        let _ = std::fs::remove_file(lock_of(&folder));
    }
}
