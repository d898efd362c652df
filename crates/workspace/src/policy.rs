//! The only way to read a file for a model, or to get text that may leave this machine.

use std::collections::HashMap;
use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::content::{self, ReadError};
use crate::rules::{Rules, Verdict};
use crate::{
    Cleared, Guard, IndexedFile, KnownSecrets, SourceFile, Withheld, Workspace, guard, paths,
};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

/// Reads each ignore file when it is first needed, and not again.
pub struct Policy {
    workspace: Workspace,
    rules_by_folder: Mutex<HashMap<String, Arc<Rules>>>,
}

/// A place for a regular file that is inside the workspace and not hidden. It may be empty.
#[derive(Clone)]
pub struct Located {
    workspace: Workspace,
    path: String,
    absolute: PathBuf,
    gitignored: bool,
    guard_by_name: Guard,
}

impl Located {
    /// Relative to the workspace, with links resolved.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    /// If so, reading needs the user's permission, which is the caller's to get.
    pub fn gitignored(&self) -> bool {
        self.gitignored
    }

    /// Asks git for its present settings, so call it once for each write and not for reads.
    pub fn guard(&self) -> Guard {
        self.guard_by_name.max(guard::by_use(&self.workspace, &self.path))
    }
}

impl fmt::Debug for Located {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Located").field(&self.path).finish()
    }
}

impl Policy {
    pub(crate) fn new(workspace: Workspace) -> Self {
        Self { workspace, rules_by_folder: Mutex::default() }
    }

    /// Confines a path from a model or a user, relative or absolute. Both the name as given and
    /// the place that it leads to must pass the rules.
    pub fn locate(&self, given: &str) -> Result<Located, Withheld> {
        if given.is_empty() || given.contains('\0') {
            return Err(Withheld::BadPath);
        }
        let path = || given.to_owned();
        if given.len() > MAX_PATH_BYTES {
            return Err(unreadable(given, &ErrorKind::InvalidFilename.into()));
        }
        let root = self.workspace.root();
        let joined = root.join(given);
        let absolute = paths::resolve(&joined).map_err(|error| unreadable(given, &error))?;
        let resolved =
            paths::relative(root, &absolute).ok_or_else(|| Withheld::Outside { path: path() })?;
        let metadata = absolute.metadata().ok();
        let is_folder = metadata.as_ref().map_or(given.ends_with('/'), |found| found.is_dir());

        let (mut gitignored, mut guard_by_name) = (false, Guard::None);
        let normal = paths::normalize(&joined);
        let alias = paths::relative(root, &normal).filter(|alias| *alias != resolved);
        for name in alias.into_iter().chain([resolved]).filter(|name| !name.is_empty()) {
            let verdict = self.judge(name, is_folder);
            if let Some(reason) = verdict.hidden {
                return Err(Withheld::Hidden { path: path(), reason });
            }
            gitignored |= verdict.gitignored.is_some();
            guard_by_name = guard_by_name.max(guard::by_name(name));
        }

        if is_folder {
            return Err(Withheld::Folder { path: path() });
        }
        if metadata.is_some_and(|found| !found.is_file()) {
            return Err(Withheld::NotAFile { path: path() });
        }
        let (workspace, path) = (self.workspace.clone(), resolved.to_owned());
        Ok(Located { workspace, path, absolute, gitignored, guard_by_name })
    }

    pub fn read(&self, file: &Located) -> Result<SourceFile, Withheld> {
        let path = file.path.clone();
        match content::read(&file.absolute, content::MAX_READ_BYTES) {
            Ok(bytes) => Ok(self.clear_bytes(file, bytes)),
            Err(ReadError::NotAFile) => Err(Withheld::NotAFile { path }),
            Err(ReadError::Binary) => Err(Withheld::Binary { path }),
            Err(ReadError::TooLarge) => Err(Withheld::TooLarge { path }),
            Err(ReadError::Io(error)) => Err(match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Withheld::Missing { path },
                _ => unreadable(&path, &error),
            }),
        }
    }

    /// `None` if the file has since changed, gone, or come under an ignore rule.
    pub fn read_indexed(&self, file: &IndexedFile) -> Option<SourceFile> {
        let located = self.locate(&file.path).ok().filter(|located| !located.gitignored)?;
        if self.judge(&located.path, false).unindexed.is_some() {
            return None;
        }
        let bytes = content::read(&located.absolute, content::MAX_INDEXED_BYTES).ok()?;
        let id = content::file_id(&self.workspace.keys().client, &file.path, &bytes);
        (id == file.id).then(|| self.clear_bytes(&located, bytes))
    }

    /// What [`Self::read`] would give if the file held `bytes`. The [`Located`] is the proof that
    /// they don't belong to a hidden file.
    pub fn clear_bytes(&self, _file: &Located, bytes: Vec<u8>) -> SourceFile {
        SourceFile::new(&self.workspace.keys().client, bytes)
    }

    /// Clears `part` of `text`, for a caller that can't afford to clear the whole file. `text` must
    /// reach [`KnownSecrets::margin`] past both ends of the part, where the file does.
    pub fn clear_part(
        &self,
        _file: &Located,
        text: &str,
        part: Range<usize>,
        known: &KnownSecrets,
    ) -> Cleared {
        Cleared::part(&self.workspace.keys().client, text, part, known)
    }

    /// For the user's own words, such as a prompt or a query.
    pub fn clear_text(&self, text: &str) -> Cleared {
        SourceFile::new(&self.workspace.keys().client, text.into()).into_text()
    }

    /// For an edit to `source`, which may quote one of its secrets without what gave that away.
    pub fn clear_edit(&self, text: &str, source: &SourceFile) -> Cleared {
        let mut secrets: Vec<_> = source.secrets().iter().collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.value.len()));
        let cleared = self.clear_text(text);
        cleared.excerpt(secrets.iter().fold(cleared.to_string(), |text, secret| {
            text.replace(&secret.value, &secret.placeholder)
        }))
    }

    fn judge(&self, path: &str, is_folder: bool) -> Verdict {
        let mut rules = self.rules(None, "");
        for (end, _) in path.match_indices('/') {
            rules = self.rules(Some(&rules), &path[..end]);
        }
        rules.judge(path, is_folder)
    }

    fn rules(&self, parent: Option<&Arc<Rules>>, folder: &str) -> Arc<Rules> {
        let mut known = self.rules_by_folder.lock();
        let load = || Rules::load(&self.workspace, parent, folder, None);
        known.entry(folder.to_owned()).or_insert_with(load).clone()
    }
}

fn unreadable(path: &str, error: &std::io::Error) -> Withheld {
    Withheld::Unreadable { path: path.to_owned(), cause: error.to_string() }
}
