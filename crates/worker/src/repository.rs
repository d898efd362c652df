//! A run's git objects on this worker: its source, and its attempts' checkpoints.
//!
//! It lies outside every checkout, so that no command can spoil it or set how git treats it.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use ibeam_host::home::Home;
use ibeam_runs::records::{Blob, Source};
use ibeam_runs::{Git, Run, blocking};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::folder::Folder;

const SHA_256_DIGITS: usize = 64;
const MAX_DIFF_BYTES: usize = 60_000;

/// An attempt's files after a step, less those that git ignores.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub tree: String,
    /// What the tree has and the one before it lacks.
    pub pack: Blob,
}

pub(crate) struct Repository {
    pub git: Git,
    pub source: Source,
    pub base_tree: String,
    /// The folders of the packs that it has.
    imported: Mutex<HashSet<String>>,
    folder: Folder,
}

impl Repository {
    pub async fn open(home: &Home, run: &Run, source: &Source) -> anyhow::Result<Self> {
        let (folder, pack) = (Folder::new(home, run.id())?, run.download(&source.pack).await?);
        let source = source.clone();
        blocking(move || {
            let git = Git::plain(&folder.path);
            init(&git, &folder.path, &source, "--bare")?;
            git.given_file(pack, &["index-pack", "--stdin"])?;
            let base_tree = git.text(&["rev-parse", &format!("{}^{{tree}}", source.base)])?;
            Ok(Self { git, source, base_tree, imported: Mutex::default(), folder })
        })
        .await
    }

    /// Makes an ordinary shallow clone at `root`, and returns the git that tracks it from outside,
    /// with its index at `index`. Blocks.
    pub fn check_out(&self, root: &Path, index: &Path) -> anyhow::Result<Git> {
        let (own, git_folder) = (Git::plain(root), root.join(".git"));
        std::fs::create_dir_all(git_folder.join("hooks"))?;
        init(&own, &git_folder, &self.source, "--no-bare")?;
        // Copies, since a command could write through a link.
        for pack in std::fs::read_dir(self.folder.path.join("objects/pack"))? {
            let pack = pack?;
            std::fs::copy(pack.path(), git_folder.join("objects/pack").join(pack.file_name()))?;
        }
        own.text(&["checkout", "--quiet", "--detach", &self.source.base])?;
        std::fs::copy(git_folder.join("index"), index)?;
        // Git trusts a file's times only if its index is newer.
        let written = git_folder.join("index").metadata()?.modified()?;
        File::options().write(true).open(index)?.set_modified(written)?;

        let mut excluded = String::new();
        for (path, bytes) in &self.source.ignore_files {
            std::fs::write(root.join(path), bytes)?;
            let escaped =
                path.chars().map(|it| if it == '/' { "/".into() } else { format!("\\{it}") });
            excluded += &format!("/{}\n", String::from_iter(escaped));
        }
        let exclude = git_folder.join("info/exclude");
        std::fs::write(&exclude, excluded)?;
        Ok(own
            .with("GIT_DIR", &self.folder.path)
            .with("GIT_WORK_TREE", root)
            .with("GIT_INDEX_FILE", index)
            .with("GIT_CONFIG_COUNT", "1")
            .with("GIT_CONFIG_KEY_0", "core.excludesFile")
            .with("GIT_CONFIG_VALUE_0", exclude))
    }

    pub async fn import(&self, run: &Run, checkpoints: Vec<Checkpoint>) -> anyhow::Result<()> {
        for checkpoint in checkpoints {
            if self.imported.lock().contains(&checkpoint.pack.folder) {
                continue;
            }
            let (git, pack) = (self.git.clone(), run.download(&checkpoint.pack).await?);
            blocking(move || git.given_file(pack, &["unpack-objects", "-q"])).await?;
            self.note_imported(&checkpoint);
        }
        Ok(())
    }

    pub fn note_imported(&self, checkpoint: &Checkpoint) {
        self.imported.lock().insert(checkpoint.pack.folder.clone());
    }

    /// From the run's start to `tree`: the list of files, then as much of the patch as fits. Blocks.
    pub fn diff(&self, tree: &str) -> anyhow::Result<String> {
        let options = ["diff-tree", "-r", "--find-renames", "--stat=200", "--patch"];
        let mut diff = self.git.text(&[&options[..], &[&self.base_tree, tree]].concat())?;
        if diff.len() > MAX_DIFF_BYTES {
            diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
            diff += "\n[The rest is left out. Read the files that it does not reach.]";
        }
        Ok(diff)
    }

    /// Blocks.
    pub fn changed_lines(&self, tree: &str) -> anyhow::Result<u64> {
        let counts = self.git.text(&["diff-tree", "-r", "--numstat", &self.base_tree, tree])?;
        let numbers = counts.lines().flat_map(|line| line.split('\t').take(2));
        Ok(numbers.filter_map(|number| number.parse::<u64>().ok()).sum())
    }

    /// The changed files, one a line, that hold any of `texts` more often than they did. Blocks.
    pub fn files_gaining(&self, tree: &str, texts: &[String]) -> anyhow::Result<String> {
        let mut found = String::new();
        if texts.is_empty() {
            return Ok(found);
        }
        let changes =
            self.git.text(&["diff-tree", "-r", "--diff-filter=d", &self.base_tree, tree])?;
        for (change, path) in changes.lines().filter_map(|line| line.split_once('\t')) {
            // Its modes, then its old object and its new one.
            let [old, new] = [2, 3].map(|field| {
                let object = change.split(' ').nth(field).unwrap_or_default();
                self.git.text(&["cat-file", "blob", object]).unwrap_or_default()
            });
            let mut texts = texts.iter().map(|text| text.trim_end());
            if texts.any(|text| new.matches(text).count() > old.matches(text).count()) {
                found += &format!("{path}\n");
            }
        }
        Ok(found)
    }

    /// Commits `tree`, and packs all that the user's repository lacks of that commit. Blocks.
    pub fn commit(&self, tree: &str, message: &str) -> anyhow::Result<(String, File)> {
        let Source { head, base, author, .. } = &self.source;
        let (git, message) = (self.git.clone().as_author(author), message.replace('\0', ""));
        let commit = git.given(message.as_bytes(), &["commit-tree", tree, "-p", base])?;
        let pack = git.pack(&[&commit, &format!("^{head}")])?;
        Ok((commit, pack))
    }
}

fn init(git: &Git, git_folder: &Path, source: &Source, kind: &str) -> anyhow::Result<()> {
    let format = if source.head.len() == SHA_256_DIGITS { "sha256" } else { "sha1" };
    git.text(&["init", "--quiet", "--template=", kind, &format!("--object-format={format}")])?;
    // Or a file that nobody touched could come back with other line endings.
    std::fs::create_dir_all(git_folder.join("info"))?;
    std::fs::write(git_folder.join("info/attributes"), "* -text -ident -working-tree-encoding\n")?;
    Ok(std::fs::write(git_folder.join("shallow"), format!("{}\n", source.head))?)
}
