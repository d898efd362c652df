//! Packs the user's commit and uncommitted work, so that no git host is needed.
//!
//! Invariant: nothing in the user's repository is written, and no uncommitted byte of a hidden file
//! is packed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, ensure};
use ibeam_workspace::git::Folders;
use ibeam_workspace::{Withheld, Workspace};

use crate::Git;

const MAX_UNCOMMITTED_BYTES: u64 = 500 << 20;
const IGNORE_FILES: [&str; 2] = [".ibeamignore", ".cursorignore"];
const NOBODY: &str = "ibeam <ibeam@localhost>";

pub(crate) struct Packed {
    pub head: String,
    pub base: String,
    pub pack: File,
    pub author: String,
    pub ignore_files: BTreeMap<String, Vec<u8>>,
    pub notices: Vec<String>,
}

/// Blocks.
pub(crate) fn pack(workspace: &Workspace) -> anyhow::Result<Packed> {
    let root = workspace.root();
    let folders = Folders::of(root).with_context(|| {
        format!(
            "{} is not a git repository, and a background run gives its work as a branch; run \
             `git init`, and commit",
            root.display()
        )
    })?;
    let git = Git::users(root);
    let head = git.text(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]).ok();
    let head =
        head.context("this repository has no commit for a branch to start from; make one")?;
    let author = git.text(&["var", "GIT_AUTHOR_IDENT"]).unwrap_or_default();
    let author = author.rfind('>').map_or(NOBODY, |end| &author[..=end]).to_owned();
    let mut notices = Vec::new();
    let Uncommitted { deleted, changed } = uncommitted(workspace, &git, &mut notices)?;

    // New objects and the index go to a folder of our own.
    let scratch = tempfile::tempdir()?;
    std::fs::create_dir(scratch.path().join("info"))?;
    let objects = folders.common.join("objects");
    std::fs::write(scratch.path().join("info/alternates"), objects.as_os_str().as_bytes())?;
    let git = git
        .with("GIT_OBJECT_DIRECTORY", scratch.path())
        .with("GIT_INDEX_FILE", scratch.path().join("index"))
        .as_author(&author);
    git.text(&["read-tree", &head])?;
    git.given(&deleted, &["update-index", "--force-remove", "-z", "--stdin"])?;
    git.given(&changed, &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])?;
    let tree = git.text(&["write-tree"])?;
    let base = if tree == git.text(&["rev-parse", &format!("{head}^{{tree}}")])? {
        head.clone()
    } else {
        let message = "Uncommitted work, as it was when the background run began";
        git.text(&["commit-tree", &tree, "-p", &head, "-m", message])?
    };

    let listing = git.bytes(&["ls-files", "-z"])?;
    let files: BTreeSet<_> = paths_in(&listing).collect();
    if files.contains(Path::new(".gitmodules")) {
        notices.push("Submodules are not carried: their folders are empty in the run.".to_owned());
    }
    let attributes = std::fs::read(root.join(".gitattributes")).unwrap_or_default();
    if String::from_utf8_lossy(&attributes).contains("filter=") {
        let notice = "Git's filters don't run there: the run sees LFS pointers, not their files.";
        notices.push(notice.to_owned());
    }
    let (pack, ignore_files) = (git.pack(&["--no-walk", &head, &base])?, left_out(root, &files)?);
    Ok(Packed { head, base, pack, author, ignore_files, notices })
}

/// The paths to carry that differ from the commit, each ended by a NUL.
#[derive(Default)]
struct Uncommitted {
    deleted: Vec<u8>,
    changed: Vec<u8>,
}

fn uncommitted(
    workspace: &Workspace,
    git: &Git,
    notices: &mut Vec<String>,
) -> anyhow::Result<Uncommitted> {
    let options = ["--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
    let status = git.bytes(&[&["status", "--porcelain", "-z"], &options[..]].concat())?;
    let (policy, mut carried, mut kept_back) =
        (workspace.policy(), Uncommitted::default(), Vec::new());
    let mut bytes = 0;
    for (state, path) in status.split(|&byte| byte == 0).filter_map(|it| it.split_at_checked(3)) {
        let name = String::from_utf8_lossy(path);
        // Git lists a folder only if it is a repository of its own.
        if name.ends_with('/') || matches!(policy.locate(&name), Err(Withheld::Hidden { .. })) {
            kept_back.push(name);
            continue;
        }
        let metadata = workspace.root().join(OsStr::from_bytes(path)).symlink_metadata();
        bytes += metadata.map_or(0, |it| it.len());
        ensure!(
            bytes <= MAX_UNCOMMITTED_BYTES,
            "uncommitted files, such as {name}, come to over {} MiB; have git ignore the large ones",
            MAX_UNCOMMITTED_BYTES >> 20
        );
        let is_deleted = state.contains(&b'D') && !state.contains(&b'U');
        let list = if is_deleted { &mut carried.deleted } else { &mut carried.changed };
        list.extend(path.iter().chain(&[0]));
    }
    if let [first, others @ ..] = kept_back.as_slice() {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        notices.push(format!(
            "Uncommitted work in hidden files and inner repositories stays here: {first}{others}."
        ));
    }
    Ok(carried)
}

/// The ignore files that are beside or above `files`, and not among them.
fn left_out(root: &Path, files: &BTreeSet<&Path>) -> anyhow::Result<BTreeMap<String, Vec<u8>>> {
    let folders: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    let places = folders.iter().flat_map(|folder| IGNORE_FILES.map(|name| folder.join(name)));
    places
        .filter(|path| !files.contains(path.as_path()) && root.join(path).is_file())
        .map(|path| {
            let name = path.to_string_lossy().into_owned();
            let bytes =
                std::fs::read(root.join(&path)).with_context(|| format!("cannot read {name}"))?;
            Ok((name, bytes))
        })
        .collect()
}

fn paths_in(listing: &[u8]) -> impl Iterator<Item = &Path> {
    let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}
