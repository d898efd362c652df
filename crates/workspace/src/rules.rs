//! The one implementation of which paths are hidden, gitignored or unindexed.
//!
//! 1. What a folder is, everything in it is: no `!` reaches inside an excluded folder.
//! 2. Version control's data, ibeam's own, and known secret files are hidden, whatever else says.
//! 3. Each kind of ignore file is judged on its own, so a `!` in one never undoes another kind.
//! 4. Within a kind, the nearest file with a matching line decides, by the last such line.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::{SkipReason, Workspace, content, git, names, paths};

const MAX_IGNORE_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// Never read or written.
    pub hidden: Option<SkipReason>,
    /// Read only with permission.
    pub gitignored: Option<SkipReason>,
    /// Read freely, but not indexed.
    pub unindexed: Option<SkipReason>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ibeam,
    Cursor,
    Git,
    Indexing,
}

const IGNORE_FILES: [(Kind, &str); 4] = [
    (Kind::Ibeam, ".ibeamignore"),
    (Kind::Cursor, ".cursorignore"),
    (Kind::Git, ".gitignore"),
    (Kind::Indexing, ".cursorindexingignore"),
];

/// An ignore file as it was read.
#[derive(PartialEq)]
struct Source {
    kind: Kind,
    name: String,
    /// `None` if it is there but can't be read.
    text: Option<String>,
}

/// The rules in force for the entries of one folder.
pub(crate) struct Rules {
    workspace: Workspace,
    parent: Option<Arc<Rules>>,
    folder: String,
    /// The verdict on the folder itself.
    inherited: Verdict,
    /// As in git, `.gitignore` files above a work tree don't reach into it.
    is_work_tree: bool,
    /// In order of precedence.
    sources: Vec<Source>,
    /// One for each source.
    patterns: Vec<Option<Gitignore>>,
}

impl Rules {
    /// Reads the ignore files in `folder`. Returns `earlier` itself if nothing that bears on it has
    /// changed, here or above.
    pub fn load(
        workspace: &Workspace,
        parent: Option<&Arc<Self>>,
        folder: &str,
        earlier: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let absolute = workspace.root().join(folder);
        let mut sources: Vec<_> = (IGNORE_FILES.iter())
            .filter_map(|&(kind, name)| {
                Source::read(kind, &absolute.join(name), paths::join(folder, name))
            })
            .collect();
        let git = git::Folders::of(&absolute);
        if let Some(git) = &git {
            let name = paths::join(folder, ".git/info/exclude");
            sources.extend(Source::read(Kind::Git, &git.common.join("info/exclude"), name));
            // People set this to /dev/null to mean that there is none.
            if let Some(global) = gitconfig_excludes_path().filter(|path| path.is_file()) {
                sources.extend(Source::read(Kind::Git, &global, "git's global ignore file".into()));
            }
        }
        let is_work_tree = git.is_some();
        let unchanged = earlier.filter(|earlier| {
            earlier.parent.as_ref().map(Arc::as_ptr) == parent.map(Arc::as_ptr)
                && earlier.is_work_tree == is_work_tree
                && earlier.sources == sources
        });
        unchanged.cloned().unwrap_or_else(|| {
            Arc::new(Self {
                workspace: workspace.clone(),
                parent: parent.cloned(),
                folder: folder.to_owned(),
                inherited: parent.map(|parent| parent.judge(folder, true)).unwrap_or_default(),
                is_work_tree,
                patterns: sources.iter().map(Source::compile).collect(),
                sources,
            })
        })
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// Why the whole folder is left out of the index, if it is.
    pub fn why_unindexed(&self) -> Option<SkipReason> {
        self.inherited.unindexed.clone()
    }

    /// `path` is relative to the workspace, and names an entry of this folder.
    pub fn judge(&self, path: &str, is_folder: bool) -> Verdict {
        let folded = paths::fold(path);
        let (_, name) = paths::split(&folded);
        let is_secret = if is_folder { names::is_secret_folder } else { names::is_secret_file };
        let excluded = |kind| self.excluded(kind, path, is_folder);
        let Verdict { hidden, gitignored, unindexed } = self.inherited.clone();
        Verdict {
            hidden: hidden
                .or_else(|| names::is_version_control(name).then_some(SkipReason::VersionControl))
                .or_else(|| self.workspace.reserved(&folded))
                .or_else(|| is_secret(name).then_some(SkipReason::Secret))
                .or_else(|| excluded(Kind::Ibeam))
                .or_else(|| excluded(Kind::Cursor)),
            gitignored: gitignored.or_else(|| excluded(Kind::Git)),
            unindexed: if is_folder && names::is_dependencies_or_cache(name) {
                Some(SkipReason::Dependencies)
            } else {
                (unindexed.or_else(|| excluded(Kind::Indexing)))
                    .or_else(|| {
                        (!is_folder && names::is_generated(name)).then_some(SkipReason::Generated)
                    })
                    .or_else(|| (!is_folder && names::is_data(name)).then_some(SkipReason::Data))
            },
        }
    }

    fn excluded(&self, kind: Kind, path: &str, is_folder: bool) -> Option<SkipReason> {
        for rules in std::iter::successors(Some(self), |rules| rules.parent.as_deref()) {
            let below = path[rules.folder.len()..].trim_start_matches('/');
            let files = rules.sources.iter().zip(&rules.patterns);
            for (source, patterns) in files.filter(|(source, _)| source.kind == kind) {
                let Some(patterns) = patterns else {
                    return Some(SkipReason::BrokenIgnoreFile(source.name.clone()));
                };
                match patterns.matched(below, is_folder) {
                    Match::None => {}
                    Match::Whitelist(_) => return None,
                    Match::Ignore(_) => return Some(source.reason()),
                }
            }
            if kind == Kind::Git && rules.is_work_tree {
                break;
            }
        }
        None
    }
}

impl Source {
    /// `None` if there is no such file.
    fn read(kind: Kind, path: &Path, name: String) -> Option<Self> {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        let found = path.symlink_metadata().map_err(|error| error.kind());
        if matches!(found, Err(NotFound | NotADirectory | InvalidFilename)) {
            return None;
        }
        let bytes = content::read(&paths::real(path), MAX_IGNORE_FILE_BYTES).ok();
        let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Some(Self { kind, name, text })
    }

    fn compile(&self) -> Option<Gitignore> {
        let hides = matches!(self.kind, Kind::Ibeam | Kind::Cursor);
        let mut builder = GitignoreBuilder::new(".");
        for line in self.text.as_ref()?.trim_start_matches('\u{feff}').lines() {
            // Doubt about case is settled in favour of hiding.
            builder.case_insensitive(hides && !line.starts_with('!')).ok()?;
            // As in git, a bad pattern matches nothing and the others still hold.
            _ = builder.add_line(None, line);
        }
        builder.build().ok()
    }

    fn reason(&self) -> SkipReason {
        match self.kind {
            Kind::Ibeam | Kind::Cursor => SkipReason::Hidden(self.name.clone()),
            Kind::Git => SkipReason::Gitignored(self.name.clone()),
            Kind::Indexing => SkipReason::Unindexed(self.name.clone()),
        }
    }
}
