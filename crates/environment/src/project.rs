//! The files that a checkout came with, or that the agent has added: those that git would commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::checkout;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Paths are relative to the root, and none passes through a link.
pub(crate) struct Project {
    pub root: PathBuf,
    /// Regular files and links.
    pub files: BTreeSet<PathBuf>,
    /// Those above them. The root is the empty path.
    pub folders: BTreeSet<PathBuf>,
}

impl Project {
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let mut files = checkout::list(root, &["--cached", "--others", "--exclude-standard"])?;
        let kind = |path: &Path| root.join(path).symlink_metadata().map(|it| it.file_type());
        let mut is_real = BTreeMap::new();
        files.retain(|file| {
            let mut above = file.ancestors().skip(1);
            let is_folder = |path: &Path| {
                *is_real
                    .entry(path.to_owned())
                    .or_insert_with(|| kind(path).is_ok_and(|it| it.is_dir()))
            };
            above.all(is_folder) && kind(file).is_ok_and(|it| it.is_file() || it.is_symlink())
        });
        let above = files.iter().flat_map(|file| file.ancestors().skip(1)).chain([Path::new("")]);
        let folders = BTreeSet::from_iter(above).into_iter().map(Path::to_owned).collect();
        Ok(Self { root: root.to_owned(), files, folders })
    }

    pub fn has(&self, file: impl AsRef<Path>) -> bool {
        self.files.contains(file.as_ref())
    }

    /// Empty if the project lacks it.
    pub fn text(&self, file: impl AsRef<Path>) -> anyhow::Result<String> {
        let file = file.as_ref();
        if self.has(file) { read_text(&self.root, file) } else { Ok(String::new()) }
    }

    /// The first folder on the way to a new file that the project lacks, or else the file.
    pub fn top_of_new<'a>(&self, file: &'a Path) -> &'a Path {
        file.ancestors().take_while(|it| !self.folders.contains(*it)).last().unwrap_or(file)
    }
}

/// With no byte-order mark, and LF for line ends.
pub(crate) fn read_text(root: &Path, file: &Path) -> anyhow::Result<String> {
    let unreadable = || format!("cannot read {}", file.display());
    let real = root.join(file).canonicalize().with_context(unreadable)?;
    let (name, about) = (file.display(), real.metadata().with_context(unreadable)?);
    ensure!(
        real.starts_with(root.canonicalize()?) && about.is_file(),
        "{name} is not a file in the repository; put one there"
    );
    ensure!(
        about.len() <= MAX_TEXT_BYTES,
        "{name} is over {} MiB; shorten it",
        MAX_TEXT_BYTES >> 20
    );
    let bytes = std::fs::read(real).with_context(unreadable)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Empty if it isn't UTF-8.
pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
