//! The copy of the project that an install works on, and which of its files were opened.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ibeam_workspace::{FolderWatch, Interest, Withheld};

use super::OBJECTS;
use crate::inputs::is_manifest;
use crate::{Build, trees};

/// What git needs besides its objects.
const OF_GIT: &[&str] = &["HEAD", "config", "index", "packed-refs", "refs", "reftable", "shallow"];
/// So that `git status`, which many builds run, has no reason to open every file.
const TRUSTING: &str = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n";

pub(super) struct Replica {
    pub root: PathBuf,
    /// All of the project's but those that are hidden.
    pub files: BTreeSet<PathBuf>,
    /// `None` if the system lost count.
    pub opened: Option<BTreeSet<PathBuf>>,
    watch: FolderWatch,
}

impl Replica {
    pub fn make(build: &Build<'_>, root: PathBuf) -> io::Result<Self> {
        let (project, policy) = (&build.project, build.site.workspace.policy());
        project.folders.iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
        let mut files = BTreeSet::new();
        for file in &project.files {
            let original = project.root.join(file);
            let about = original.symlink_metadata()?;
            // People hide lock files to keep them from a model, and no install works without them.
            let is_hidden = about.is_file()
                && !is_manifest(file)
                && matches!(policy.locate(&file.to_string_lossy()), Err(Withheld::Hidden { .. }));
            if !is_hidden {
                trees::copy_entry(&original, &about, &root.join(file))?;
                files.insert(file.clone());
            }
        }
        copy_git(&project.root.join(".git"), &root.join(".git"))?;
        let mut watch = FolderWatch::default();
        let is_watched =
            project.folders.iter().all(|it| watch.add(&root.join(it), Interest::Opens));
        Ok(Self { root, files, opened: is_watched.then(BTreeSet::new), watch })
    }

    /// Call it often, since the system holds only so many events.
    pub fn note_opened(&mut self) {
        let Self { root, files, opened, watch } = self;
        let is_whole = watch.drain(|path| {
            let file = path.strip_prefix(&*root).ok().and_then(|path| files.get(path));
            opened.iter_mut().for_each(|opened| opened.extend(file.cloned()));
        });
        opened.take_if(|_| !is_whole);
    }
}

/// An install may then read the history, and add hooks or settings that go no further.
fn copy_git(from: &Path, to: &Path) -> io::Result<()> {
    ["objects/info", "hooks"].iter().try_for_each(|folder| fs::create_dir_all(to.join(folder)))?;
    fs::write(to.join("objects/info/alternates"), OBJECTS)?;
    for name in
        OF_GIT.iter().filter(|name| from.join(name).exists() && !from.join(name).is_symlink())
    {
        trees::copy_tree(&from.join(name), &to.join(name))?;
    }
    File::options()
        .append(true)
        .create(true)
        .open(to.join("config"))?
        .write_all(TRUSTING.as_bytes())?;
    // Git doubts whatever is not older than its index.
    let later = SystemTime::now() + Duration::from_secs(2);
    File::open(to.join("index")).map_or(Ok(()), |index| index.set_modified(later))
}
