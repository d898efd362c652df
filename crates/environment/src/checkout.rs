//! Keeps what installs, services and checks leave in a checkout out of its branch.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use ibeam_host::files::{Durability, Staged, write_error};

use crate::project::Project;

/// How a checkout was before some commands ran.
pub(crate) struct Snapshot {
    project: Project,
    modified: BTreeSet<PathBuf>,
}

impl Snapshot {
    pub fn take(root: &Path) -> anyhow::Result<Self> {
        Ok(Self { project: Project::read(root)?, modified: list(root, &["--modified"])? })
    }

    /// Excludes the files that are new, and puts back those that were as git has them.
    pub fn tidy(self) -> anyhow::Result<()> {
        let Self { project, modified } = self;
        let root = &project.root;
        let untracked = list(root, &["--others", "--exclude-standard"])?;
        let new = untracked.iter().filter(|path| !project.has(path));
        // Git lists a folder only if it is a repository, which may have been there before.
        let new = new.filter(|path| !root.join(path).join(".git").exists());
        exclude(root, new.map(|path| pattern_for(project.top_of_new(path))))?;

        let changed = list(root, &["--modified"])?;
        if changed.is_subset(&modified) {
            return Ok(());
        }
        let mut names = tempfile::tempfile()?;
        for path in changed.difference(&modified) {
            names.write_all(&[path.as_os_str().as_bytes(), b"\0"].concat())?;
        }
        names.rewind()?;
        output(git(root).args(["checkout-index", "--force", "-z", "--stdin"]).stdin(names))
            .map(drop)
    }
}

/// The files that these options of `git ls-files` select.
pub(crate) fn list(root: &Path, options: &[&str]) -> anyhow::Result<BTreeSet<PathBuf>> {
    let listing = output(git(root).args(["ls-files", "-z"]).args(options))?;
    let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
}

/// In the user's own repository, by the user's own settings.
pub(crate) fn is_ignored(root: &Path, file: &str) -> bool {
    let mut git = Command::new("git");
    git.current_dir(root).args(["-c", "core.fsmonitor=false", "check-ignore", "--quiet", file]);
    git.stdin(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// Adds lines to `.git/info/exclude`, unless it has them.
pub(crate) fn exclude(
    root: &Path,
    patterns: impl IntoIterator<Item = Vec<u8>>,
) -> anyhow::Result<()> {
    let (folder, file) = (root.join(".git/info"), root.join(".git/info/exclude"));
    ensure!(
        !folder.is_symlink() && !file.is_symlink() && (file.is_file() || !file.exists()),
        "a command replaced .git/info/exclude with something that is not a file"
    );
    let mut text = std::fs::read(&file).unwrap_or_default();
    let mut new = BTreeSet::from_iter(patterns);
    text.split(|&byte| byte == b'\n').for_each(|line| _ = new.remove(line));
    if new.is_empty() {
        return Ok(());
    }
    text.extend((!text.is_empty() && !text.ends_with(b"\n")).then_some(b'\n'));
    new.into_iter().for_each(|line| text.extend(line.into_iter().chain([b'\n'])));
    std::fs::create_dir_all(&folder)
        .and_then(|()| Staged::with(Durability::Eventual, &file, &text, 0o644)?.replace())
        .map(drop)
        .map_err(|error| write_error(&file, &error))
}

/// Matches this path from the root.
pub(crate) fn pattern_for(path: &Path) -> Vec<u8> {
    let mut pattern = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'*' | b'?' | b'[' | b'\\' | b' ' => pattern.extend([b'\\', byte]),
            b'\n' | b'\r' => pattern.push(b'?'),
            _ => pattern.push(byte),
        }
    }
    pattern
}

/// Takes settings only from the checkout's own file, which no command can write.
fn git(root: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(root).stdin(Stdio::null()).env_clear();
    git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.envs(["GIT_DIR", "GIT_COMMON_DIR"].map(|name| (name, root.join(".git"))));
    git.env("GIT_WORK_TREE", root).env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    git
}

fn output(git: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = git.output().context("cannot run git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
