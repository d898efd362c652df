//! The user's recent changes, with the keystrokes that made each one taken together.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crop::Rope;
use ibeam_protocol::tab as wire;

use super::Tab;
use super::buffer::{Edit, lines_around, slice};

const MAX_CHANGES: usize = 16;
/// More than this is a paste or a reformatting, from which nothing follows.
const MAX_CHANGE_BYTES: usize = 4096;
/// After so long, typing at the same place is another change.
const CONTINUES_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Change {
    /// Stays the same while the change grows.
    pub id: u64,
    pub path: PathBuf,
    /// Where `after` now is in the buffer.
    pub lines: Range<usize>,
    /// Whole lines, just as the buffer had them.
    pub before: String,
    pub after: String,
    /// The part of `lines` that was typed, where more typing continues this change.
    typed: Range<usize>,
    time: Instant,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct History {
    changes: Vec<Change>,
    count: u64,
}

impl History {
    pub fn record(&mut self, path: &Path, old: &Rope, new: &Rope, edit: &Edit) {
        let continued = self.changes.iter().rposition(|it| it.is_continued_by(path, old, edit));
        let change = continued
            .and_then(|index| self.changes[index].extended(old, new, edit).map(|it| (index, it)))
            .map(|(index, extended)| {
                self.changes.remove(index);
                extended
            });
        for other in self.changes.iter_mut().filter(|other| other.path == path) {
            other.follow(edit);
        }
        self.count += 1;
        let change =
            change.or_else(|| Change::empty(self.count, path, edit).extended(old, new, edit));
        self.changes.extend(change.filter(|change| change.before != change.after));
        self.changes.drain(..self.changes.len().saturating_sub(MAX_CHANGES));
    }

    pub fn forget(&mut self, path: &Path) {
        self.changes.retain(|change| change.path != path);
    }
}

impl Change {
    fn empty(id: u64, path: &Path, edit: &Edit) -> Self {
        let at = edit.removed.start;
        let (before, after, time) = (String::new(), String::new(), Instant::now());
        Self { id, path: path.to_owned(), lines: at..at, before, after, typed: at..at, time }
    }

    fn is_continued_by(&self, path: &Path, text: &Rope, edit: &Edit) -> bool {
        // A name that was deleted is still waiting for its replacement.
        let is_fresh = self.typed.is_empty() || self.time.elapsed() < CONTINUES_WITHIN;
        // Going back to a line that was written a moment ago is a change of its own.
        let last_line = lines_around(text, self.typed.end..self.typed.end).start;
        let open = self.typed.start.max(last_line)..=self.typed.end;
        self.path == path
            && is_fresh
            && (edit.removed.start <= *open.end() && *open.start() <= edit.removed.end)
            && self.lines.len() == self.after.len()
            && slice(text, self.lines.clone()) == self.after
    }

    /// `None` if it would be too large.
    fn extended(&self, old: &Rope, new: &Rope, edit: &Edit) -> Option<Self> {
        let touched = lines_around(old, edit.removed.clone());
        let was = touched.start.min(self.lines.start)..touched.end.max(self.lines.end);
        let lines = was.start..was.end - edit.removed.end + edit.inserted.end;
        if (was.len() - self.lines.len() + self.before.len()).max(lines.len()) > MAX_CHANGE_BYTES {
            return None;
        }
        let (head, tail) =
            (slice(old, was.start..self.lines.start), slice(old, self.lines.end..was.end));
        let typed_end = edit.moved(self.typed.end).max(edit.inserted.end);
        Some(Self {
            id: self.id,
            path: self.path.clone(),
            before: head + &self.before + &tail,
            after: slice(new, lines.clone()),
            lines,
            typed: self.typed.start.min(edit.inserted.start)..typed_end,
            time: Instant::now(),
        })
    }

    fn follow(&mut self, edit: &Edit) {
        for range in [&mut self.lines, &mut self.typed] {
            *range = edit.moved(range.start)..edit.moved(range.end);
        }
    }
}

impl Tab {
    /// Oldest first, over all buffers.
    pub(super) fn changes(&self) -> Vec<Change> {
        self.state.lock().history.changes.clone()
    }

    /// The changes that the policy lets a model see, as it lets it see them.
    pub(super) fn cleared_changes(&self) -> Vec<wire::Change> {
        let policy = Arc::new(self.project.workspace.policy());
        let cleared = |change: Change| {
            let file = self.snapshot_under(&policy, &change.path, false)?;
            let [before, after] = [change.before, change.after].map(|it| file.clear_lines(&it));
            Some(wire::Change { path: file.name().to_owned(), before, after })
        };
        self.changes().into_iter().filter_map(cleared).collect()
    }
}
