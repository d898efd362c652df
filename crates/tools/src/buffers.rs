//! Files whose latest text is in the user's editor, and not yet on disk.
//!
//! Invariant: such a file is only ever written by the editor. Writing it on disk would leave the
//! user to choose between their typing and the agent's edit.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use ibeam_edit::tidy;
use ibeam_workspace::{Located, Policy, SourceFile};
use parking_lot::Mutex;

use crate::commit::changed_meanwhile;
use crate::{MAX_FILE_BYTES, disk, without_change};

const BOM: &str = "\u{feff}";
/// How long an editor may take to reload a file, and how often it is asked meanwhile.
const RELOADING: Duration = Duration::from_millis(1500);
const ASK_EVERY: Duration = Duration::from_millis(50);
const SAVE_ATTEMPTS: usize = 4;
/// An editor that can't list its unsaved files is asked about no more than this many at once.
const MAX_ASKED: usize = 200;

/// Paths are absolute, with links resolved. Every call blocks.
pub trait Editor: Send + Sync {
    /// `None` if it can't tell, and so must be asked for each file's text.
    fn unsaved_files(&self) -> anyhow::Result<Option<Vec<PathBuf>>>;
    /// `None` if it does not have that file.
    fn text(&self, path: &Path) -> anyhow::Result<Option<String>>;
    /// Puts `text` in the buffer and saves it. It may refuse if the buffer is not as `expected`.
    fn save(&self, path: &Path, text: &str, expected: &str) -> anyhow::Result<()>;
}

pub struct Buffers {
    editor: Box<dyn Editor>,
    /// Texts that each file has had on disk. An editor that has one of them has yet to reload.
    saved_versions: Mutex<HashMap<PathBuf, HashSet<blake3::Hash>>>,
    found_unsaved: Mutex<HashSet<PathBuf>>,
}

pub(crate) struct Unsaved {
    /// As the editor gave it.
    text: String,
    /// As the file would be if it were saved.
    bytes: Vec<u8>,
    is_utf8: bool,
}

impl Buffers {
    pub fn new(editor: impl Editor + 'static) -> Self {
        let (saved_versions, found_unsaved) = Default::default();
        Self { editor: Box::new(editor), saved_versions, found_unsaved }
    }

    /// The file as the user sees it: in their editor, if there is one.
    pub fn latest(
        buffers: Option<&Self>,
        policy: &Policy,
        file: &Located,
    ) -> anyhow::Result<SourceFile> {
        let saved = policy.read(file)?;
        let unsaved = buffers.map_or(Ok(None), |buffers| buffers.unsaved(file.absolute()));
        let unsaved = unsaved.with_context(|| format!("cannot read {}", file.path()))?;
        Ok(unsaved.map_or(saved, |unsaved| policy.clear_bytes(file, unsaved.bytes)))
    }

    /// `None` if the disk has the file's latest text.
    pub(crate) fn unsaved(&self, path: &Path) -> anyhow::Result<Option<Unsaved>> {
        let unsaved = match self.editor.unsaved_files()? {
            Some(listed) if !listed.iter().any(|it| it == path) => None,
            Some(_) => {
                let text = self.editor.text(path)?.context("the editor did not give its text")?;
                let on_disk = disk::current(path)?.unwrap_or_default();
                Some(Unsaved::new(text, &on_disk))
            }
            None => self.compare(path)?,
        };
        let is_too_large = unsaved.as_ref().is_some_and(|it| it.bytes.len() > MAX_FILE_BYTES);
        ensure!(!is_too_large, "its unsaved text is over 16 MiB; ask the user to save it");
        Ok(unsaved)
    }

    /// For an editor that only gives text, which may be older than the disk's as well as newer.
    fn compare(&self, path: &Path) -> anyhow::Result<Option<Unsaved>> {
        self.found_unsaved.lock().remove(path);
        for _ in 0..=RELOADING.div_duration_f32(ASK_EVERY) as u32 {
            let Some((text, on_disk)) = self.unknown_text(path)? else { return Ok(None) };
            let age = path.metadata()?.modified()?.elapsed();
            if !age.is_ok_and(|age| age < RELOADING) {
                self.found_unsaved.lock().insert(path.to_owned());
                return Ok(Some(Unsaved::new(text, on_disk.as_bytes())));
            }
            std::thread::sleep(ASK_EVERY);
        }
        // It is still being written on disk, so the editor's text is the older.
        Ok(None)
    }

    /// The editor's text and the disk's, if the first is none that the file has had.
    fn unknown_text(&self, path: &Path) -> anyhow::Result<Option<(String, String)>> {
        // How an editor decodes any other file is not known, so it can't be compared.
        let on_disk = disk::current(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(on_disk) = on_disk else { return Ok(None) };
        let Some(text) = self.editor.text(path)? else { return Ok(None) };
        let [saved, held] = [&on_disk, &text].map(|it| blake3::hash(tidy(it).as_bytes()));
        let mut files = self.saved_versions.lock();
        let versions = files.entry(path.to_owned()).or_default();
        if held == saved {
            // It has caught up, so an older text would from now on be the user's own undo.
            versions.clear();
        }
        versions.insert(saved);
        Ok((!versions.contains(&held)).then_some((text, on_disk)))
    }

    /// Looks whether the editor has reloaded these files, which have been written on disk.
    pub fn note_reloads(&self, paths: impl Iterator<Item = PathBuf>) {
        let compared = paths.filter(|path| self.saved_versions.lock().contains_key(path));
        // One that can't be asked about is compared again before it is next read.
        compared.take(MAX_ASKED).for_each(|path| drop(self.unknown_text(&path)));
    }

    /// The bytes of all that are known to be unsaved, without asking about every file.
    pub(crate) fn all_unsaved(&self) -> anyhow::Result<HashMap<PathBuf, Vec<u8>>> {
        let listed = self.editor.unsaved_files()?;
        let paths = listed.unwrap_or_else(|| self.found_unsaved.lock().iter().cloned().collect());
        let bytes_of = |path: PathBuf| self.unsaved(&path).ok()?.map(|it| (path, it.bytes));
        Ok(paths.into_iter().filter_map(bytes_of).collect())
    }

    /// Saves those of these files that are unsaved, so that they can be changed on disk.
    pub fn save_all(&self, paths: impl Iterator<Item = PathBuf>) -> anyhow::Result<()> {
        let mut paths: Vec<_> = paths.filter(|path| path.is_file()).collect();
        paths.sort();
        paths.dedup();
        match self.editor.unsaved_files()? {
            Some(listed) => paths.retain(|path| listed.contains(path)),
            None => paths.truncate(MAX_ASKED),
        }
        paths.iter().try_for_each(|path| {
            let Some(Unsaved { text, .. }) = self.unsaved(path)? else { return Ok(()) };
            let saved = self.editor.save(path, &text, &text);
            saved.with_context(|| format!("save {} first, then try again", path.display()))
        })
    }

    /// Makes the change from `before` to `after` in the editor, keeping all that is typed
    /// meanwhile. Returns the bytes that it was given. `has_begun` is set once the buffer has them,
    /// even if it can't be saved.
    pub(crate) fn edit(
        &self,
        (path, name): (&Path, &str),
        mut now: Unsaved,
        (before, after): (&[u8], &[u8]),
        has_begun: &mut bool,
    ) -> anyhow::Result<Vec<u8>> {
        let mut attempts = 1;
        loop {
            let bytes = now.with_change(name, before, after)?;
            let Err(error) = self.editor.save(path, &now.in_its_form(&bytes), &now.text) else {
                *has_begun = true;
                return Ok(bytes);
            };
            let later = self.unsaved(path)?.filter(|later| later.text != now.text);
            let is_in_buffer = later.as_ref().is_some_and(|later| later.bytes == bytes);
            *has_begun |= is_in_buffer;
            match later.filter(|_| !is_in_buffer && attempts < SAVE_ATTEMPTS) {
                Some(later) => (now, attempts) = (later, attempts + 1),
                None => return Err(error.context(format!("the editor could not save {name}"))),
            }
        }
    }
}

impl Unsaved {
    /// Editors drop a BOM, and some give every line a plain newline.
    fn new(text: String, on_disk: &[u8]) -> Self {
        let first_line = on_disk.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut whole = match first_line.ends_with(b"\r\n") && !text.contains('\r') {
            true => text.replace('\n', "\r\n"),
            false => text.clone(),
        };
        if on_disk.starts_with(BOM.as_bytes()) && !whole.starts_with(BOM) {
            whole.insert_str(0, BOM);
        }
        Self { text, bytes: whole.into(), is_utf8: str::from_utf8(on_disk).is_ok() }
    }

    fn in_its_form(&self, bytes: &[u8]) -> String {
        let whole = String::from_utf8_lossy(bytes);
        let text = if self.text.starts_with(BOM) { &whole } else { whole.trim_start_matches(BOM) };
        if self.text.contains('\r') { text.to_owned() } else { text.replace("\r\n", "\n") }
    }

    pub(crate) fn with_change(
        &self,
        name: &str,
        before: &[u8],
        after: &[u8],
    ) -> anyhow::Result<Vec<u8>> {
        ensure!(
            self.is_utf8,
            "{name} has unsaved changes and is not UTF-8, so nothing was changed; \
             ask the user to save it"
        );
        // To take out the way back from `after` is to make the change.
        without_change(&self.bytes, after, before).with_context(|| changed_meanwhile(name))
    }
}
