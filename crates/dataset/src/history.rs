//! Reads commits, and of their files only those that are indexed today.

use std::path::Path;

use anyhow::ensure;
use ibeam_agent::Prompts;
use ibeam_runs::Git;
use ibeam_workspace::{Cleared, Policy, Standing, Workspace};
use rayon::prelude::*;

use crate::Example;
use crate::change::Change;
use crate::lessons::Teacher;

/// A larger commit is an import or a reformatting.
const MAX_FILES: usize = 20;
const MAX_FILE_BYTES: usize = 256 << 10;

pub struct Range {
    /// The latest ones.
    pub commits: u32,
    /// As `git log --author` takes it.
    pub author: Option<String>,
}

pub(crate) struct Commit<'a> {
    pub id: &'a str,
    pub subject: Cleared,
    pub changes: Vec<Change>,
    /// Whether those are all of its changes.
    pub is_whole: bool,
}

/// Newest first.
pub fn from_history(
    workspace: &Workspace,
    prompts: &Prompts,
    range: &Range,
) -> anyhow::Result<Vec<Example>> {
    ensure!(workspace.is_git(), "this is no git repository; add --from conversations");
    let git = Git::users(workspace.root()).with("GIT_NO_LAZY_FETCH", "1");
    let count = format!("--max-count={}", range.commits);
    let author = format!("--author={}", range.author.as_deref().unwrap_or_default());
    let listing = ["rev-list", "--no-merges", "--min-parents=1", "--no-commit-header"];
    let listing =
        [&listing[..], &["--format=%H %s", &count, &author, "--ignore-missing", "HEAD", "--"]];
    let listing = git.text(&listing.concat())?;
    let reader = Reader { workspace, policy: workspace.policy(), git };
    let teacher = Teacher::new(prompts)?;
    let lines = Vec::from_iter(listing.lines().filter_map(|line| line.split_once(' ')));
    let examples =
        lines.par_iter().map(|(id, subject)| teacher.examples(&reader.commit(id, subject)?));
    Ok(examples.collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect())
}

struct Reader<'a> {
    workspace: &'a Workspace,
    policy: Policy,
    git: Git,
}

impl Reader<'_> {
    fn commit<'a>(&self, id: &'a str, subject: &str) -> anyhow::Result<Commit<'a>> {
        let listing =
            self.git.text(&["diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", id])?;
        let fields = Vec::from_iter(listing.split_terminator('\0'));
        let files = fields.as_chunks::<2>().0;
        let few = files.iter().filter(|_| files.len() <= MAX_FILES);
        let changes = Vec::from_iter(few.filter_map(|[entry, path]| self.change(entry, path)));
        let (subject, is_whole) = (self.policy.clear_text(subject), changes.len() == files.len());
        Ok(Commit { id, subject, changes, is_whole })
    }

    /// A file that has gone may live on under a hidden name, so its past is left out too.
    fn change(&self, entry: &str, path: &str) -> Option<Change> {
        let today = self.workspace.explain(Path::new(path));
        let file = self.policy.locate(path).ok();
        let file = file.filter(|_| today.exists && matches!(today.standing, Standing::Indexed))?;
        let text = |mode: &str, blob: &str| {
            let size: usize = self.git.text(&["cat-file", "-s", blob]).ok()?.parse().ok()?;
            let is_plain =
                mode.trim_start_matches(':').starts_with("100") && size <= MAX_FILE_BYTES;
            let bytes = is_plain.then(|| self.git.bytes(&["cat-file", "blob", blob]))?.ok()?;
            (!bytes.contains(&0)).then(|| self.policy.clear_bytes(&file, bytes).into_text())
        };
        let (old, new) = match Vec::from_iter(entry.split(' '))[..] {
            [_, mode, _, blob, "A"] => (None, text(mode, blob)?),
            [old_mode, mode, old, blob, "M"] => (Some(text(old_mode, old)?), text(mode, blob)?),
            _ => return None,
        };
        Some(Change::new(path.to_owned(), old, new))
    }
}
