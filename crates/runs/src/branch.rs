//! Brings a run's work into the user's repository, as a branch and nothing else.

use std::path::Path;

use anyhow::ensure;

use crate::records::{Brief, Delivery};
use crate::{Git, Run, blocking};

pub fn branch_name(id: &str) -> String {
    format!("ibeam/{id}")
}

impl Run {
    /// A branch that is there already is left as it is: the user may have built on it.
    pub async fn fetch(
        &self,
        root: &Path,
        brief: &Brief,
        delivery: &Delivery,
    ) -> anyhow::Result<()> {
        let (git, branch) = (Git::users(root), format!("refs/heads/{}", branch_name(self.id())));
        let (head, commit) = (brief.source.head.clone(), delivery.commit.clone());
        let (pack, began_in) = (self.download(&delivery.pack).await?, brief.workspace.clone());
        blocking(move || {
            let exists = || git.text(&["show-ref", "--verify", "--quiet", &branch]).is_ok();
            if exists() {
                return Ok(());
            }
            ensure!(
                git.text(&["cat-file", "-e", "--end-of-options", &head]).is_ok(),
                "this repository lacks commit {head}, on which the run's branch stands; run this in \
                 {began_in}, or fetch that commit first"
            );
            ensure!(
                git.text(&["show-ref", "--verify", "--quiet", "refs/heads/ibeam"]).is_err(),
                "git can't have the run's branch beside one named ibeam; rename that one, with \
                 `git branch -m ibeam NAME`, and run this again"
            );
            git.given_file(pack, &["unpack-objects", "-q", "--strict"])?;
            // The empty value has git refuse a branch that another command has just made.
            let made = git.text(&["update-ref", "-m", "ibeam bg", "--", &branch, &commit, ""]);
            made.map(drop).or_else(|error| if exists() { Ok(()) } else { Err(error) })
        })
        .await
    }
}
