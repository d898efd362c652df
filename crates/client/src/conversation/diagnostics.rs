//! What the user's editor finds wrong, and when the model hears of it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ibeam_tools::Buffers;
use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};

use super::Session;

const MAX_TOLD: usize = 30;
const MAX_KEPT_FOR_A_FILE: usize = 200;
const MAX_MESSAGE_BYTES: usize = 500;
/// Each note may force a step, so an error that keeps changing must not keep a run going.
const MAX_NOTES: usize = 8;
const OPENING: &str = "The user's editor found these new errors after your changes. Fix those that \
    you caused and have not fixed since. Others may come from the user's own typing.";

#[derive(Clone, PartialEq)]
pub struct Diagnostic {
    pub line: u32,
    /// If not, it is a warning.
    pub is_error: bool,
    pub message: String,
}

type ByFile = BTreeMap<PathBuf, Vec<Diagnostic>>;

/// Paths are absolute, with links resolved.
#[derive(Default)]
pub struct Diagnostics(watch::Sender<Arc<ByFile>>);

impl Diagnostics {
    /// Replaces all of a file's.
    pub fn set(&self, path: PathBuf, mut diagnostics: Vec<Diagnostic>) {
        diagnostics.sort_by_key(|it| (!it.is_error, it.line));
        diagnostics.truncate(MAX_KEPT_FOR_A_FILE);
        self.0.send_modify(|files| match diagnostics.is_empty() {
            true => drop(Arc::make_mut(files).remove(&path)),
            false => drop(Arc::make_mut(files).insert(path, diagnostics)),
        });
    }

    /// All those of the files that a task names, and then errors elsewhere. Blocks.
    pub(super) fn for_task(&self, session: &Session, named: &[String]) -> Vec<String> {
        let files = self.0.borrow().clone();
        let is_named = |path: &Path| named.iter().any(|it| session.project.root().join(it) == path);
        let (here, elsewhere): (Vec<_>, Vec<_>) = each(&files).partition(|it| is_named(it.0));
        let elsewhere = elsewhere.into_iter().filter(|(_, it)| it.is_error);
        describe(session, here.into_iter().chain(elsewhere))
    }

    /// Follows the errors that appear from now on.
    pub(super) fn follow(&self) -> NewErrors {
        let mut errors = NewErrors {
            files: self.0.subscribe(),
            known: HashSet::new(),
            describing: None,
            notes_left: MAX_NOTES,
        };
        errors.take();
        errors
    }
}

pub(super) struct NewErrors {
    files: watch::Receiver<Arc<ByFile>>,
    /// Without their lines, which every edit above them moves.
    known: HashSet<(PathBuf, String)>,
    describing: Option<JoinHandle<Vec<String>>>,
    notes_left: usize,
}

impl NewErrors {
    /// A note for the model, of errors that appear while `is_its_doing`. Nothing is lost if the
    /// future is dropped.
    pub(super) async fn next(
        &mut self,
        session: &Session,
        is_its_doing: impl Fn() -> bool,
    ) -> String {
        loop {
            if let Some(describing) = &mut self.describing {
                let lines = describing.await.unwrap_or_default();
                self.describing = None;
                if !lines.is_empty() {
                    self.notes_left -= 1;
                    return format!("{OPENING}\n{}", lines.join("\n"));
                }
            }
            if self.notes_left == 0 || self.files.changed().await.is_err() {
                return std::future::pending().await;
            }
            let new = self.take();
            if !new.is_empty() && is_its_doing() {
                let session = session.clone();
                self.describing = Some(spawn_blocking(move || describe(&session, each(&new))));
            }
        }
    }

    fn take(&mut self) -> ByFile {
        let (files, mut new) = (self.files.borrow_and_update().clone(), ByFile::new());
        let key = |path: &Path, error: &Diagnostic| (path.to_owned(), error.message.clone());
        for (path, error) in each(&files).filter(|(_, it)| it.is_error) {
            if !self.known.contains(&key(path, error)) {
                new.entry(path.to_owned()).or_default().push(error.clone());
            }
        }
        self.known.extend(each(&new).map(|(path, error)| key(path, error)));
        new
    }
}

fn each(files: &ByFile) -> impl Iterator<Item = (&Path, &Diagnostic)> {
    files.iter().flat_map(|(path, all)| all.iter().map(move |it| (path.as_path(), it)))
}

/// A message may quote its file's unsaved text, so it is under that text's policy. Blocks.
fn describe<'a>(
    session: &Session,
    diagnostics: impl Iterator<Item = (&'a Path, &'a Diagnostic)>,
) -> Vec<String> {
    let (policy, mut sources) = (session.project.workspace.policy(), BTreeMap::new());
    let lines = diagnostics.filter_map(|(path, Diagnostic { line, is_error, message })| {
        let read = || {
            let file = policy.locate(path.to_str()?).ok().filter(|file| !file.gitignored())?;
            Some((Buffers::latest(session.buffers.as_deref(), &policy, &file).ok()?, file))
        };
        let (source, file) = sources.entry(path).or_insert_with(read).as_ref()?;
        let message = policy.clear_edit(message, source);
        let message = Vec::from_iter(message.as_str().split_whitespace()).join(" ");
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let severity = if *is_error { "error" } else { "warning" };
        Some(format!("{}:{line}: {severity}: {message}", file.path()))
    });
    lines.take(MAX_TOLD).collect()
}
