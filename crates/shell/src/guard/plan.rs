//! What the sandbox must mount for the guard to hold.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ibeam_workspace::{Hidden, git};

use super::{Guard, attributes};

/// A mount comes loose when the user replaces its file, so plans differ when these do.
#[derive(Clone, PartialEq)]
pub(crate) struct Stamp {
    inode: u64,
    created: Option<SystemTime>,
    /// Not for a folder, whose entries may come and go.
    changed: Option<(i64, i64)>,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let found = path.metadata().ok()?;
        let changed = (!found.is_dir()).then(|| (found.ctime(), found.ctime_nsec()));
        Some(Self { inode: found.ino(), created: found.created().ok(), changed })
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Plan {
    pub writable: Vec<PathBuf>,
    pub read_only: BTreeMap<PathBuf, Stamp>,
    pub hidden: Vec<(Hidden, Stamp)>,
    /// The folders above those. Renaming one would carry them out of the rules' reach.
    pub pinned: BTreeSet<PathBuf>,
    /// With the root, which a command may yet make one.
    pub work_trees: BTreeSet<PathBuf>,
    /// The `info/attributes` of each of the user's repositories that has hidden files, and its text.
    pub attributes: BTreeMap<PathBuf, (Stamp, Vec<u8>)>,
}

impl Plan {
    pub fn work_tree_of(&self, path: &Path) -> Option<&Path> {
        path.ancestors().skip(1).find_map(|up| self.work_trees.get(up)).map(PathBuf::as_path)
    }
}

impl Guard {
    pub fn hidden(&self) -> impl Iterator<Item = &Hidden> {
        let is_installed = |path: &Path| self.installed.iter().any(|it| path.starts_with(it));
        self.survey.hidden().filter(move |hidden| !is_installed(&hidden.path))
    }

    pub fn plan(&self) -> Plan {
        // Nothing can be mounted on a link, so the file that it leads to is covered.
        let behind_link = |hidden: &Hidden| {
            let path = hidden.path.canonicalize().ok()?;
            let reason = hidden.reason.clone();
            (path.starts_with(&self.root) && path.is_file()).then_some(Hidden { path, reason })
        };
        let hidden = self.hidden().filter_map(|hidden| {
            if hidden.path.is_symlink() { behind_link(hidden) } else { Some(hidden.clone()) }
        });
        let hidden: BTreeMap<_, _> = hidden.map(|it| (it.path.clone(), it)).collect();
        let is_covered = |path: &Path| path.ancestors().skip(1).any(|up| hidden.contains_key(up));

        let read_only = self.accepted.present.iter().filter(|path| !is_covered(path));
        let read_only: BTreeMap<_, _> =
            read_only.filter_map(|path| Some((path.clone(), Stamp::of(path)?))).collect();
        let covered = hidden.values().filter(|it| !is_covered(&it.path));
        let covered = covered.filter_map(|it| Some((it.clone(), Stamp::of(&it.path)?))).collect();
        let fixed = hidden.keys().chain(read_only.keys()).chain(self.accepted.links.keys());
        let above =
            fixed.flat_map(|path| path.ancestors().skip(1).take_while(|it| self.is_writable(it)));
        let mut plan = Plan {
            pinned: above.filter(|path| !is_covered(path)).map(Path::to_owned).collect(),
            writable: self.writable.clone(),
            work_trees: self.survey.work_trees().chain([&self.root]).cloned().collect(),
            attributes: BTreeMap::new(),
            hidden: covered,
            read_only,
        };
        plan.attributes = self.attributes_for(&plan);
        plan
    }

    fn attributes_for(&self, plan: &Plan) -> BTreeMap<PathBuf, (Stamp, Vec<u8>)> {
        let work_trees = plan.hidden.iter().filter_map(|(it, _)| plan.work_tree_of(&it.path));
        let repositories = BTreeSet::from_iter(work_trees).into_iter().filter_map(git::Folders::of);
        let users = repositories.filter(|it| self.repositories.users.contains(&it.common));
        let files = users.map(|it| attributes::path_in(&it)).filter_map(|path| {
            let text = attributes::read(&path)?;
            Some((path.clone(), (Stamp::of(&path)?, text)))
        });
        files.collect()
    }
}
