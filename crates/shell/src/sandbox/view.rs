//! The workspace as commands see it: guarded files are read-only, and each hidden file or folder
//! is covered by a stand-in that holds nothing of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_workspace::{FolderWatch, Interest, git};

use super::bubblewrap::{Arguments, Holder, Programs};
use super::git_settings::{UserGit, attributes_name};
use crate::guard::Plan;

/// In the base, it has a folder for each view. In a view, it is that folder.
pub(super) const STAND_INS: &str = "/run/ibeam";

/// Bubblewrap takes 9,000 arguments.
const MAX_MOUNTS: usize = 2900;

/// A comment in most formats, so that a program that loads a hidden `.env` finds it empty.
const NOTICE: &str = "# Withheld by ibeam: this is not the real file.";

/// Tools must be able to write these even when they are hidden. What they write lasts as long as
/// the session.
const BUILD_FOLDERS: &[&str] =
    &["node_modules", "target", "build", "dist", "out", "coverage", ".venv", ".next", ".cache"];

pub(super) struct View {
    pub plan: Plan,
    pub holder: Holder,
    user_git: UserGit,
    number: usize,
    watch: FolderWatch,
}

impl View {
    pub fn new(
        programs: &Programs,
        base: &Holder,
        plan: Plan,
        user_git: &UserGit,
    ) -> anyhow::Result<Self> {
        let mut watch = FolderWatch::default();
        let holder = build(programs, base, &plan, user_git, 0, &mut watch)?;
        Ok(Self { plan, holder, user_git: user_git.clone(), number: 0, watch })
    }

    /// Commands that are running keep the view that they have.
    pub fn replace(
        &mut self,
        programs: &Programs,
        base: &Holder,
        plan: Plan,
    ) -> anyhow::Result<()> {
        self.number += 1;
        self.holder = build(programs, base, &plan, &self.user_git, self.number, &mut self.watch)?;
        self.plan = plan;
        Ok(())
    }

    pub fn variables() -> [(OsString, OsString); 3] {
        let file = format!("{STAND_INS}/git");
        [
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "include.path"),
            ("GIT_CONFIG_VALUE_0", &file),
        ]
        .map(|(name, value)| (name.into(), value.into()))
    }

    pub fn take_opened(&mut self) -> Vec<PathBuf> {
        let (mut opened, view) = (Vec::new(), self.number.to_string());
        self.watch.drain(|path| {
            let is_present = path.parent().is_some_and(|folder| folder.ends_with(&view));
            let number = path.file_name().and_then(|name| name.to_str()?.parse::<usize>().ok());
            let cover = number.filter(|_| is_present).and_then(|it| self.plan.hidden.get(it));
            opened.extend(cover.map(|(hidden, _)| hidden.path.clone()));
        });
        opened
    }
}

fn build(
    programs: &Programs,
    base: &Holder,
    plan: &Plan,
    user_git: &UserGit,
    number: usize,
    watch: &mut FolderWatch,
) -> anyhow::Result<Holder> {
    let mounts =
        plan.pinned.len() + plan.read_only.len() + plan.hidden.len() + plan.attributes.len();
    ensure!(
        mounts <= MAX_MOUNTS,
        "it would have to cover {mounts} hidden or guarded places, and can cover {MAX_MOUNTS}; the \
         user can hide whole folders instead of their files, or use .cursorindexingignore"
    );
    let folder = Path::new(STAND_INS).join(number.to_string());
    make_stand_ins(&base.reach(&folder), plan, user_git).context("cannot cover hidden files")?;

    let mut arguments = Arguments::default();
    arguments.words(["--dev-bind", "/", "/"]);
    // A folder with a mount on it can't be renamed, even once that mount is covered. And covered,
    // it is no boundary to files that are moved or linked across it.
    plan.pinned.iter().rev().for_each(|path| arguments.option("--tmpfs", [path]));
    plan.writable.iter().for_each(|path| arguments.option("--bind", [path, path]));
    plan.read_only.keys().for_each(|path| arguments.option("--ro-bind", [path, path]));
    for (index, path) in plan.attributes.keys().enumerate() {
        arguments.option("--ro-bind", [&folder.join(attributes_name(index)), path]);
    }
    for (index, (hidden, _)) in plan.hidden.iter().enumerate() {
        let option = if is_build_folder(&hidden.path) { "--bind" } else { "--ro-bind" };
        arguments.option(option, [&stand_in_for(&hidden.path, &folder, index), &hidden.path]);
    }
    arguments.option("--ro-bind", [&folder, Path::new(STAND_INS)]);
    let holder = programs.hold(Some(base), arguments)?;
    if !plan.hidden.is_empty() {
        watch.add(&base.reach(&folder), Interest::Opens);
    }
    Ok(holder)
}

fn is_build_folder(path: &Path) -> bool {
    BUILD_FOLDERS.iter().any(|name| path.ends_with(name)) && path.is_dir()
}

/// A build folder's lies beside the view's folder, so that all views share it.
fn stand_in_for(path: &Path, view: &Path, index: usize) -> PathBuf {
    if !is_build_folder(path) {
        return view.join(index.to_string());
    }
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(path);
    view.with_file_name(format!("built-{hash:x}"))
}

fn make_stand_ins(folder: &Path, plan: &Plan, user_git: &UserGit) -> io::Result<()> {
    fs::create_dir(folder)?;
    // Commands may have put links in these, so ibeam writes there no more.
    let mut kept = Vec::new();
    let (mut by_work_tree, mut folders) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for (index, (hidden, _)) in plan.hidden.iter().enumerate() {
        let (path, stand_in) = (&*hidden.path, stand_in_for(&hidden.path, folder, index));
        kept.extend(stand_in.exists().then_some(path));
        imitate(path, &path.symlink_metadata()?, &stand_in)?;
        folders.extend(path.is_dir().then_some((path, stand_in)));
        plan.work_tree_of(path).inspect(|top| by_work_tree.entry(*top).or_default().push(path));
    }
    // Git would take a tracked file that is missing for one that was deleted, and commit that.
    for (work_tree, paths) in &by_work_tree {
        let here: Vec<_> = paths.iter().copied().filter(|it| folders.contains_key(it)).collect();
        let has_none = here.is_empty() || git::Folders::of(work_tree).is_none();
        let tracked = if has_none { Vec::new() } else { git::tracked(work_tree, &here) };
        for path in tracked {
            let stand_in = path.ancestors().skip(1).find_map(|hidden| {
                Some(folders.get(hidden)?.join(path.strip_prefix(hidden).ok()?))
            });
            let stand_in = stand_in.filter(|_| !path.ancestors().any(|up| kept.contains(&up)));
            if let (Some(stand_in), Ok(real)) = (stand_in, path.symlink_metadata()) {
                fs::create_dir_all(stand_in.parent().unwrap_or(folder))?;
                imitate(&path, &real, &stand_in)?;
            }
        }
    }
    let settings = user_git.for_stand_ins(STAND_INS, plan, &by_work_tree);
    settings.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
}

/// Gives a stand-in the kind, size, time and executable bit of the real thing.
fn imitate(path: &Path, real: &Metadata, stand_in: &Path) -> io::Result<()> {
    if real.is_dir() {
        return fs::create_dir_all(stand_in);
    } else if real.is_symlink() {
        return std::os::unix::fs::symlink(path.read_link()?, stand_in);
    }
    let mode = 0o644 | (real.mode() & 0o111);
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(mode).open(stand_in)?;
    let length = real.len().min(16 << 10) as usize;
    let mut text = format!("{NOTICE:length$}");
    text.truncate(length.saturating_sub(1));
    file.write_all((text + "\n").as_bytes())?;
    file.set_len(real.len())?;
    file.set_modified(real.modified()?)
}
