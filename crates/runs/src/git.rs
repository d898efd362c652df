//! Runs git's plumbing, with no hooks. All of it blocks.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

#[derive(Clone)]
pub struct Git {
    folder: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    /// With the user's own settings.
    pub fn users(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), variables: Vec::new() }
    }

    /// With none of this machine's settings, so that every worker makes the same of the same files.
    pub fn plain(folder: &Path) -> Self {
        Self::users(folder)
            .with("GIT_CONFIG_GLOBAL", "/dev/null")
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("GIT_ATTR_NOSYSTEM", "1")
            .with("XDG_CONFIG_HOME", "/dev/null")
            // Should the repository have been deleted, git must not find one above it.
            .with("GIT_CEILING_DIRECTORIES", folder.parent().unwrap_or(folder))
    }

    pub fn with(mut self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((variable, value.as_ref().to_owned()));
        self
    }

    /// Makes its commits as `Name <address>`.
    pub fn as_author(self, author: &str) -> Self {
        let (name, address) = author.trim_end_matches('>').split_once(" <").unwrap_or((author, ""));
        self.with("GIT_AUTHOR_NAME", name)
            .with("GIT_COMMITTER_NAME", name)
            .with("GIT_AUTHOR_EMAIL", address)
            .with("GIT_COMMITTER_EMAIL", address)
    }

    /// What it prints, trimmed.
    pub fn text(&self, arguments: &[&str]) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end().to_owned())
    }

    pub fn bytes(&self, arguments: &[&str]) -> anyhow::Result<Vec<u8>> {
        self.run(arguments, Stdio::null(), Stdio::piped())
    }

    pub fn given(&self, input: &[u8], arguments: &[&str]) -> anyhow::Result<String> {
        self.given_file(file_of(input)?, arguments)
    }

    pub fn given_file(&self, input: File, arguments: &[&str]) -> anyhow::Result<String> {
        let output = self.run(arguments, input.into(), Stdio::piped())?;
        Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    /// A pack of the objects that `git rev-list` finds for these arguments.
    pub fn pack(&self, revisions: &[&str]) -> anyhow::Result<File> {
        let objects = self.bytes(&[&["rev-list", "--objects"], revisions, &["--"]].concat())?;
        let pack = tempfile::tempfile()?;
        let arguments = ["pack-objects", "--quiet", "--stdout"];
        self.run(&arguments, file_of(&objects)?.into(), pack.try_clone()?.into())?;
        Ok(pack)
    }

    fn run(&self, arguments: &[&str], input: Stdio, output: Stdio) -> anyhow::Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.current_dir(&self.folder).args(["--no-replace-objects", "--no-optional-locks"]);
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
        git.args(["-c", "core.splitIndex=false", "-c", "commit.gpgSign=false"]);
        // These are set when ibeam is itself run by a hook, perhaps another repository's.
        for name in ["DIR", "COMMON_DIR", "WORK_TREE", "OBJECT_DIRECTORY", "INDEX_FILE"] {
            git.env_remove(format!("GIT_{name}"));
        }
        git.envs(self.variables.iter().map(|(name, value)| (name, value)));
        let ended = git.args(arguments).stdin(input).stdout(output).output();
        let ended = ended.with_context(|| {
            format!("cannot run git in {}; check that it is installed", self.folder.display())
        })?;
        let complaint = String::from_utf8_lossy(&ended.stderr);
        ensure!(ended.status.success(), "git {} failed: {}", arguments.join(" "), complaint.trim());
        Ok(ended.stdout)
    }
}

/// A pipe would need a thread to fill it.
fn file_of(bytes: &[u8]) -> std::io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
