//! The git repositories in a workspace. The user's have their settings and hooks protected. Those
//! that commands make stay theirs to change and delete, but lose whatever would run a program.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ibeam_workspace::{Survey, git};

use super::Suspect;
use super::attic::Attic;
use super::plan::Stamp;
use crate::sandbox::render_git_settings;

const SETTINGS_FILES: [&str; 2] = ["config", "config.worktree"];

/// What `git init`, `clone` and everyday work set. A `*` stands for a remote's or a branch's name.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates",
    "core.ignorecase", "core.precomposeunicode", "core.symlinks", "core.autocrlf", "core.eol",
    "core.sparsecheckout", "core.sparsecheckoutcone", "extensions.objectformat",
    "extensions.refstorage", "extensions.worktreeconfig", "user.name", "user.email",
    "commit.gpgsign", "init.defaultbranch", "pull.rebase", "remote.*.url", "remote.*.fetch",
    "remote.*.tagopt", "remote.*.mirror", "branch.*.remote", "branch.*.merge", "submodule.active",
    "submodule.*.url", "submodule.*.active", "remote.*.promisor", "remote.*.partialclonefilter",
];

#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "post-applypatch", "post-checkout",
    "post-commit", "post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
    "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
    "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout", "reference-transaction",
    "sendemail-validate", "update",
];

#[derive(Default)]
pub(super) struct Repositories {
    /// Git's own folders, such as `.git` and `.git/modules/x`.
    pub users: BTreeSet<PathBuf>,
    /// Those that commands made, as they were when last found harmless.
    made: BTreeMap<PathBuf, Vec<Option<Stamp>>>,
    /// For each work tree, what its settings name, which takes a run of git to learn.
    named: BTreeMap<PathBuf, Vec<(PathBuf, Option<Stamp>)>>,
}

impl Repositories {
    pub fn accept(&mut self, survey: &Survey, writable: &[PathBuf]) {
        // One that the user has since set up is theirs.
        self.made.retain(|folder, known| *known == stamps(folder));
        self.users = find(survey, writable);
        self.users.retain(|folder| !self.made.contains_key(folder));
    }

    pub fn disarm(
        &mut self,
        survey: &Survey,
        writable: &[PathBuf],
        suspect: Suspect,
        attic: &mut Attic,
    ) {
        for folder in find(survey, writable).difference(&self.users) {
            if self.made.get(folder) != Some(&stamps(folder)) && !suspect.has_alibi(folder) {
                SETTINGS_FILES.iter().for_each(|name| disarm_settings(&folder.join(name), attic));
                let hooks = folder.join("hooks");
                if hooks.is_symlink() {
                    attic.remove(&hooks);
                }
                let hooks =
                    HOOKS.iter().map(|name| hooks.join(name)).filter(|it| !suspect.has_alibi(it));
                hooks.filter(|it| it.symlink_metadata().is_ok()).for_each(|it| attic.remove(&it));
                self.made.insert(folder.clone(), stamps(folder));
            }
        }
    }

    /// Every path from which the user's repositories take settings or hooks, or could.
    pub fn controls(&mut self, survey: &Survey) -> BTreeSet<PathBuf> {
        let mut names = BTreeSet::new();
        let here = survey.work_trees().filter_map(|top| Some(git::Folders::of(top)?.own));
        let here: BTreeSet<_> = here.collect();
        for folder in &self.users {
            // A worktree that the sandbox lacks looks abandoned, and git would prune its index.
            if folder.parent().is_some_and(|up| up.ends_with("worktrees")) && !here.contains(folder)
            {
                names.insert(folder.clone());
                continue;
            }
            let own = SETTINGS_FILES.iter().chain(&["commondir", "hooks"]);
            names.extend(own.map(|name| folder.join(name)));
        }
        for top in survey.work_trees() {
            if !git::Folders::of(top).is_some_and(|it| self.users.contains(&it.own)) {
                continue;
            }
            let marker = top.join(".git");
            // By way of the marker, in case that is a link.
            names.insert(if marker.is_dir() { marker.join("config") } else { marker });
            let named = self.named.entry(top.clone()).or_default();
            if named.is_empty() || named.iter().any(|(path, known)| Stamp::of(path) != *known) {
                let places = git::settings_and_hooks(top).into_iter();
                *named = places.map(|path| (path.clone(), Stamp::of(&path))).collect();
            }
            for (place, _) in named {
                // Hooks may be kept in the top folder, which has to stay writable.
                if place.canonicalize().is_ok_and(|real| top.starts_with(real)) {
                    names.extend(HOOKS.iter().map(|name| place.join(name)));
                } else {
                    names.insert(place.clone());
                }
            }
        }
        names
    }
}

/// Git's folders that a command could write, with links resolved.
fn find(survey: &Survey, writable: &[PathBuf]) -> BTreeSet<PathBuf> {
    let markers = survey.work_trees().map(|top| top.join(".git"));
    let mut pending: Vec<_> = (markers.map(|it| git::pointed_to(&it, "gitdir: ").unwrap_or(it)))
        .chain(survey.bare_repositories().cloned())
        .collect();
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(folder) = pending.pop() {
        let Ok(folder) = folder.canonicalize() else { continue };
        if !writable.iter().any(|it| folder.starts_with(it)) || !seen.insert(folder.clone()) {
            continue;
        }
        let has = |name| folder.join(name).symlink_metadata().is_ok();
        let below = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
        if has("HEAD") || (has("objects") && has("refs")) || folder.ends_with(".git") {
            pending.extend(git::pointed_to(&folder.join("commondir"), ""));
            let inner = below(folder.join("modules")).chain(below(folder.join("worktrees")));
            pending.extend(inner.map(|entry| entry.path()));
            found.insert(folder);
        } else if folder.ancestors().any(|up| up.ends_with("modules")) {
            // A submodule's name may have slashes in it.
            pending.extend(below(folder).map(|entry| entry.path()));
        }
    }
    found
}

fn stamps(folder: &Path) -> Vec<Option<Stamp>> {
    let settings = SETTINGS_FILES.iter().map(|name| folder.join(name));
    let hooks = HOOKS.iter().map(|name| folder.join("hooks").join(name));
    settings.chain(hooks).map(|path| Stamp::of(&path)).collect()
}

fn disarm_settings(file: &Path, attic: &mut Attic) {
    let Ok(found) = file.symlink_metadata() else { return };
    let read = || git::settings(Path::new("/"), &["--file", file.to_str()?]);
    match found.is_file().then(read).flatten() {
        Some(settings) if settings.iter().all(is_harmless) => {}
        Some(settings) => {
            let kept = settings.iter().filter(|setting| is_harmless(setting));
            let text = render_git_settings(kept.map(|(key, value)| (&**key, &**value)));
            attic.replace(file, || fs::write(file, text));
        }
        None if found.is_dir() => {}
        None => attic.remove(file),
    }
}

fn is_harmless((key, value): &(String, String)) -> bool {
    let is_listed = HARMLESS.iter().any(|harmless| match harmless.split_once('*') {
        Some((section, name)) => key.starts_with(section) && key.ends_with(name),
        None => key == harmless,
    });
    // An address such as `ext::sh -c ...` names a program.
    is_listed && !value.contains("::")
}
