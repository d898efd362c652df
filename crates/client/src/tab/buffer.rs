//! The text that an editor has open, and the only way for it to reach a model.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crop::Rope;
use ibeam_workspace::{KnownSecrets, Located, Policy, Withheld};
use tokio::sync::watch;

use super::Tab;
use super::snippets::Related;

/// Text this long was not typed, and may hold a secret that is longer than its line.
const PASTED_BYTES: usize = 16;

pub(super) struct Buffer {
    pub language: String,
    pub text: Rope,
    /// Never the same for two buffers, and greater for the one that changed later.
    pub version: watch::Sender<u64>,
    /// Where the user last was.
    pub caret: usize,
    /// The time between the last two changes.
    pub pace: Duration,
    pub related: Option<Arc<Related>>,
    changed: Option<(Instant, usize)>,
    secrets: KnownSecrets,
}

/// One replacement, as small as it can be.
pub(super) struct Edit {
    /// In the text before it.
    pub removed: Range<usize>,
    /// In the text after it.
    pub inserted: Range<usize>,
}

impl Edit {
    /// Where an offset has gone. What is inserted right at it comes after it.
    pub fn moved(&self, offset: usize) -> usize {
        if offset <= self.removed.start {
            offset
        } else {
            offset.max(self.removed.end) - self.removed.end + self.inserted.end
        }
    }
}

impl Buffer {
    pub fn new(language: &str, text: String) -> Self {
        let mut secrets = KnownSecrets::default();
        secrets.learn(&text);
        Self {
            language: language.to_owned(),
            text: text.into(),
            version: watch::Sender::default(),
            caret: 0,
            pace: Duration::MAX,
            related: None,
            changed: None,
            secrets,
        }
    }

    /// `None` if that changes nothing.
    pub fn replace(&mut self, range: Range<usize>, new: &str, version: u64) -> Option<Edit> {
        let range = clamped(&self.text, range);
        let old = slice(&self.text, range.clone());
        let head = same_bytes(old.chars(), new.chars());
        let tail = same_bytes(old[head..].chars().rev(), new[head..].chars().rev());
        let (removed, new) = (range.start + head..range.end - tail, &new[head..new.len() - tail]);
        if removed.is_empty() && new.is_empty() {
            return None;
        }

        // Only once the user has left a line: half of a name can look like a password.
        if let Some((time, at)) = self.changed {
            self.pace = time.elapsed();
            if self.text.line_of_byte(at) != self.text.line_of_byte(removed.start) {
                self.learn_secrets(at..at);
            }
        }
        let (around, cut) = surroundings(&self.text, &removed, &self.secrets);
        self.secrets.learn_remains(&around, cut);
        self.text.replace(removed.clone(), new);
        let inserted = removed.start..removed.start + new.len();
        if new.len() >= PASTED_BYTES || new.contains('\n') {
            self.learn_secrets(inserted.clone());
        }
        (self.caret, self.changed) = (inserted.end, Some((Instant::now(), inserted.end)));
        self.version.send_replace(version);
        Some(Edit { removed, inserted })
    }

    fn learn_secrets(&mut self, range: Range<usize>) {
        let (around, _) = surroundings(&self.text, &range, &self.secrets);
        self.secrets.learn(&around);
    }
}

fn same_bytes(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).map(|(same, _)| same.len_utf8()).sum()
}

/// A buffer at one moment, which the policy has just allowed.
pub(super) struct Snapshot {
    pub path: PathBuf,
    pub language: String,
    pub text: Rope,
    pub version: u64,
    pub policy: Arc<Policy>,
    file: Located,
    secrets: KnownSecrets,
    versions: watch::Receiver<u64>,
}

impl Tab {
    /// A file that git ignores needs the user's permission, and asking for a suggestion gives it.
    pub(super) fn snapshot(&self, path: &Path, invoked: bool) -> Option<Snapshot> {
        self.snapshot_under(&Arc::new(self.project.workspace.policy()), path, invoked)
    }

    /// Like [`Self::snapshot`], without reading the ignore files again.
    pub(super) fn snapshot_under(
        &self,
        policy: &Arc<Policy>,
        path: &Path,
        invoked: bool,
    ) -> Option<Snapshot> {
        let file = locate(policy, path).ok().filter(|file| invoked || !file.gitignored())?;
        let state = self.state.lock();
        let buffer = state.buffers.get(path)?;
        Some(Snapshot {
            path: path.to_owned(),
            language: buffer.language.clone(),
            text: buffer.text.clone(),
            version: *buffer.version.borrow(),
            policy: policy.clone(),
            file,
            secrets: buffer.secrets.clone(),
            versions: buffer.version.subscribe(),
        })
    }
}

pub(super) fn locate(policy: &Policy, path: &Path) -> Result<Located, Withheld> {
    policy.locate(path.to_str().ok_or(Withheld::BadPath)?)
}

impl Snapshot {
    /// Relative to the workspace.
    pub fn name(&self) -> &str {
        self.file.path()
    }

    /// As it may be sent: with LF, no BOM, and a placeholder for any secret that reaches into it.
    pub fn clear(&self, range: Range<usize>) -> String {
        let range = clamped(&self.text, range);
        if range.is_empty() {
            return String::new();
        }
        let (text, part) = surroundings(&self.text, &range, &self.secrets);
        self.policy.clear_part(&self.file, &text, part, &self.secrets).into_string()
    }

    /// Like [`Self::clear`], for whole lines that the buffer has held at some time.
    pub fn clear_lines(&self, lines: &str) -> String {
        self.policy.clear_part(&self.file, lines, 0..lines.len(), &self.secrets).into_string()
    }

    /// That of the line at this offset, or else of the line before.
    pub fn line_ending(&self, at: usize) -> &'static str {
        let line = lines_around(&self.text, at..at);
        let end = [line.end, line.start].into_iter().find(|&end| follows(&self.text, end, b'\n'));
        if end.is_some_and(|end| follows(&self.text, end - 1, b'\r')) { "\r\n" } else { "\n" }
    }

    /// Completes once the buffer has changed or closed.
    pub async fn superseded(&self) {
        let _ = self.versions.clone().wait_for(|&version| version != self.version).await;
    }
}

fn follows(text: &Rope, offset: usize, byte: u8) -> bool {
    offset > 0 && text.byte(offset - 1) == byte
}

/// The nearest offset, at or before this one, at which the text can be cut.
pub(super) fn boundary(text: &Rope, offset: usize) -> usize {
    (0..=offset.min(text.byte_len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

fn clamped(text: &Rope, range: Range<usize>) -> Range<usize> {
    boundary(text, range.start)..boundary(text, range.end.max(range.start))
}

/// Enough text to hold any secret that reaches into `range`, and where the range lies in it.
fn surroundings(
    text: &Rope,
    range: &Range<usize>,
    secrets: &KnownSecrets,
) -> (String, Range<usize>) {
    let start = boundary(text, range.start.saturating_sub(secrets.margin()));
    (slice(text, start..range.end + secrets.margin()), range.start - start..range.end - start)
}

pub(super) fn slice(text: &Rope, range: Range<usize>) -> String {
    text.byte_slice(clamped(text, range)).chunks().collect()
}

/// Widens a range to whole lines, with the last one's ending.
pub(super) fn lines_around(text: &Rope, range: Range<usize>) -> Range<usize> {
    let range = clamped(text, range);
    let next = (text.line_of_byte(range.end) + 1).min(text.line_len());
    text.byte_of_line(text.line_of_byte(range.start))..text.byte_of_line(next)
}

/// Where at most `bytes` before `end` begin: at a line's start, unless that loses most of them.
pub(super) fn start_within(text: &Rope, end: usize, bytes: usize) -> usize {
    let Some(start) = end.checked_sub(bytes).filter(|&start| start > 0) else { return 0 };
    let line = lines_around(text, start - 1..start - 1).end;
    if line <= end - bytes / 2 { line.max(start) } else { boundary(text, start + 3).min(end) }
}

/// Where at most `bytes` after `start` end: at a line's end, unless that loses most of them.
pub(super) fn end_within(text: &Rope, start: usize, bytes: usize) -> usize {
    let end = boundary(text, start + bytes);
    let line = lines_around(text, end..end).start;
    if end < text.byte_len() && line >= start + bytes / 2 { line } else { end }
}
