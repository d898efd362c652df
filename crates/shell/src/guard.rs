//! Keeps commands from loosening the agent's guard.
//!
//! Mounts protect what exists. They can't protect a link, or a name that nothing has yet, so
//! those are checked after each command, and whatever it made there is set aside.

mod attic;
pub(crate) mod attributes;
mod journal;
mod plan;
mod repositories;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};

use std::path::{Path, PathBuf};

use ibeam_workspace::{SkipReason, Survey, Workspace, follow_links, git};

use self::attic::Attic;
pub(crate) use self::journal::Journal;
use self::journal::Lifetime;
pub use self::journal::settle;
pub(crate) use self::plan::Plan;
use self::repositories::Repositories;

/// Links can lead to more links, but a command that is still running could go on making them.
const MAX_ROUNDS: usize = 4;

/// Who may have made a change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Suspect {
    /// A command that has just run.
    Command,
    /// The user, or else a command that was left running.
    Either,
    /// A command of a session that was killed, or the user since.
    Killed(Lifetime),
}

impl Suspect {
    /// Whether this was made or changed when no command was left to do it.
    fn has_alibi(self, path: &Path) -> bool {
        matches!(self, Self::Killed(lifetime) if lifetime.is_before(path))
    }
}

pub(crate) struct Guard {
    root: PathBuf,
    /// The workspace, and the repository of a linked worktree or a submodule.
    writable: Vec<PathBuf>,
    /// See [`crate::Outfit::installed`].
    pub installed: Vec<PathBuf>,
    survey: Survey,
    repositories: Repositories,
    attic: Attic,
    accepted: Accepted,
}

/// How the guarded places were when only the user can have changed them.
#[derive(Default)]
struct Accepted {
    /// As they are looked up, whether or not anything is there.
    names: BTreeSet<PathBuf>,
    /// Each link on the way to one, and what it holds.
    links: BTreeMap<PathBuf, PathBuf>,
    /// Where they lead, if something is there.
    present: BTreeSet<PathBuf>,
    unreadable: BTreeSet<PathBuf>,
    /// Kept only where no mount will protect them.
    contents: Option<Contents>,
}

type Contents = BTreeMap<PathBuf, (Vec<u8>, Permissions)>;

impl Guard {
    /// What is set aside goes into `state`, the workspace's private folder.
    pub fn new(workspace: &Workspace, state: &Path) -> Self {
        let root = workspace.root().to_owned();
        let repository = git::Folders::of(&root).filter(|it| !it.common.starts_with(&root));
        let outside = repository.filter(|it| it.claims(&root)).map(|it| it.common);
        let mut this = Self {
            writable: outside.into_iter().chain([root.clone()]).collect(),
            installed: Vec::new(),
            survey: Survey::new(workspace.clone()),
            repositories: Repositories::default(),
            attic: Attic::new(state.join("set-aside"), root.clone()),
            accepted: Accepted::default(),
            root,
        };
        this.accept();
        this
    }

    /// Takes everything as it is now for the user's wish.
    pub fn accept(&mut self) {
        self.survey.refresh();
        self.repositories.accept(&self.survey, &self.writable);
        self.note_places();
    }

    pub fn stop_watching(&mut self, workspace: &Workspace) {
        self.survey = Survey::new(workspace.clone());
    }

    /// Lets the next [`Self::restore`] undo changes to the guarded files themselves.
    pub fn keep_contents(&mut self) {
        self.accepted.contents = Some(self.contents());
    }

    /// Undoes what has been done to the guard since it was last accepted. Returns a sentence for
    /// each thing.
    pub fn restore(&mut self, suspect: Suspect) -> Vec<String> {
        for (link, target) in &self.accepted.links {
            if link.read_link().ok().as_ref() != Some(target) && !suspect.has_alibi(link) {
                self.attic.replace(link, || std::os::unix::fs::symlink(target, link));
            }
        }
        if let Some(before) = self.accepted.contents.take() {
            self.restore_contents(&before);
        }
        for _ in 0..MAX_ROUNDS {
            self.survey.refresh();
            let is_reopened = suspect != Suspect::Either && self.reopen_folders(suspect);
            let names = self.accepted.names.iter().chain(self.survey.guarded());
            let new: BTreeSet<_> = names.filter_map(|name| self.novelty(name, suspect)).collect();
            new.iter().for_each(|path| self.attic.remove(path));
            if new.is_empty() && !is_reopened {
                break;
            }
        }
        self.repositories.disarm(&self.survey, &self.writable, suspect, &mut self.attic);
        self.note_places();
        self.attic.take_report()
    }

    /// What has to go for a guarded name to be as it was.
    fn novelty(&self, name: &Path, suspect: Suspect) -> Option<PathBuf> {
        let mut new_link = None;
        let real = follow_links(name, |link, _| {
            if self.is_writable(link) && !self.accepted.links.contains_key(link) {
                new_link.get_or_insert(link.to_owned());
            }
        });
        // What the user's own link leads to is theirs too, however old it is.
        let mut way =
            new_link.iter().chain(self.accepted.links.keys().filter(|it| name.starts_with(it)));
        if way.any(|link| suspect.has_alibi(link)) {
            return None;
        }
        name.symlink_metadata().ok()?;
        // The user may well hide more while a server runs, and that can loosen nothing.
        let only_hides = || {
            name.to_string_lossy().ends_with("ignore")
                && name.is_file()
                && fs::read(name).is_ok_and(|text| !text.contains(&b'!'))
        };
        let is_new = |real: &PathBuf| {
            self.is_writable(real) && !self.accepted.present.contains(real) && real.exists()
        };
        new_link
            .or(real.ok().filter(is_new).filter(|real| !suspect.has_alibi(real)))
            .filter(|_| suspect == Suspect::Command || !only_hides())
    }

    /// Files in a folder that can't be listed may still be read by name, so it must be looked into.
    fn reopen_folders(&self, suspect: Suspect) -> bool {
        let closed = self.unreadable().filter(|path| !self.accepted.unreadable.contains(*path));
        let closed = closed.filter(|path| !suspect.has_alibi(path));
        closed.filter(|path| attic::open_to_owner(path).is_ok()).count() > 0
    }

    fn unreadable(&self) -> impl Iterator<Item = &PathBuf> {
        let hidden = self.survey.hidden();
        hidden.filter(|it| matches!(it.reason, SkipReason::Unreadable(_))).map(|it| &it.path)
    }

    fn restore_contents(&mut self, before: &Contents) {
        let now = self.contents();
        now.keys().filter(|path| !before.contains_key(*path)).for_each(|it| self.attic.remove(it));
        for (path, old) in before.iter().filter(|(path, old)| now.get(*path) != Some(old)) {
            // A repository that was deleted whole is the checkpoint's to bring back, or nobody's.
            if path.parent().is_some_and(Path::exists) {
                let (bytes, mode) = old.clone();
                self.attic
                    .replace(path, || fs::write(path, bytes).and(fs::set_permissions(path, mode)));
            }
        }
    }

    fn contents(&self) -> Contents {
        let files = self.accepted.present.iter().flat_map(|path| {
            let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            inside.chain([path.clone()])
        });
        let read = |path: PathBuf| {
            let found = path.metadata().ok().filter(fs::Metadata::is_file)?;
            Some((path.clone(), (fs::read(path).ok()?, found.permissions())))
        };
        files.filter_map(read).collect()
    }

    fn note_places(&mut self) {
        let mut names = self.repositories.controls(&self.survey);
        names.extend(self.survey.guarded().cloned());
        let (mut links, mut present) = (BTreeMap::new(), BTreeSet::new());
        for name in &names {
            let real = follow_links(name, |link, target| {
                links.extend(self.is_writable(link).then(|| (link.to_owned(), target.to_owned())));
            });
            present.extend(real.ok().filter(|real| self.is_writable(real) && real.exists()));
        }
        let unreadable = self.unreadable().cloned().collect();
        self.accepted = Accepted { names, links, present, unreadable, contents: None };
    }

    fn is_writable(&self, path: &Path) -> bool {
        is_inside(&self.writable, path)
    }
}

fn is_inside(folders: &[PathBuf], path: &Path) -> bool {
    folders.iter().any(|folder| path.starts_with(folder) && path != folder)
}
