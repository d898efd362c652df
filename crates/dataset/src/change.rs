//! What one commit did to one file, and the edits that would do the same.

use std::ops::Range;
use std::time::Duration;

use ibeam_protocol::tools::Tool;
use ibeam_workspace::Cleared;
use similar::TextDiff;

const DIFF_EFFORT: Duration = Duration::from_secs(1);
/// On each side, to make a piece of text the only one like it.
const MAX_CONTEXT_LINES: usize = 4;

pub(crate) struct Change {
    pub path: String,
    /// `None` for a new file.
    pub old: Option<Cleared>,
    pub new: Cleared,
    pub hunks: Vec<Hunk>,
}

/// Lines, from 0.
pub(crate) struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub(crate) fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

impl Change {
    pub fn new(path: String, old: Option<Cleared>, new: Cleared) -> Self {
        let (before, after) =
            (lines(old.as_ref().map_or("", Cleared::as_str)), lines(new.as_str()));
        let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_slices(&before, &after);
        let (mut hunks, mut old_at, mut new_at) = (Vec::<Hunk>::new(), 0, 0);
        for step in diff.ops() {
            let old = old_at..old_at + step.old_range().len();
            let new = new_at..new_at + step.new_range().len();
            (old_at, new_at) = (old.end, new.end);
            match hunks.last_mut() {
                _ if step.tag() == similar::DiffTag::Equal => {}
                // One unchanged line doesn't part two edits.
                Some(last) if old.start <= last.old.end + 1 => {
                    (last.old.end, last.new.end) = (old.end, new.end)
                }
                _ => hunks.push(Hunk { old, new }),
            }
        }
        Self { path, old, new, hunks }
    }

    pub fn old_text(&self) -> &str {
        self.old.as_ref().map_or("", Cleared::as_str)
    }

    /// The shortest calls that make it, as the real merger confirms.
    pub fn calls(&self) -> Option<Vec<Tool>> {
        let (path, wanted) = (&self.path, lines(self.new.as_str()));
        if self.old.is_none() {
            return Some(vec![Tool::WriteFile {
                path: path.clone(),
                content: self.new.to_string(),
            }]);
        }
        let (mut text, mut calls) = (self.old_text().to_owned(), Vec::new());
        for hunk in &self.hunks {
            // The hunks above have been made, so it now begins where it does in the new text.
            let (now, start) = (lines(&text), hunk.new.start);
            let (end, added) = (start + hunk.old.len(), wanted[hunk.new.clone()].concat());
            let goal = [now[..start].concat(), added.clone(), now[end..].concat()].concat();
            let (old, new) = (0..=2 * MAX_CONTEXT_LINES).find_map(|margin| {
                let above = now[start.saturating_sub(margin.div_ceil(2))..start].concat();
                let below = now[end..now.len().min(end + margin / 2)].concat();
                let old = [&*above, &now[start..end].concat(), &below].concat();
                let (old, new) = trimmed(&old, &[&*above, &added, &below].concat());
                let works =
                    ibeam_edit::replace(&text, &old, &new).is_ok_and(|it| it.text() == goal);
                (works && !old.trim().is_empty()).then_some((old, new))
            })?;
            calls.push(Tool::ReplaceText { path: path.clone(), old, new });
            text = goal;
        }
        Some(calls)
    }
}

/// Without the white space that both begin and end with.
fn trimmed(old: &str, new: &str) -> (String, String) {
    let shared = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b && b" \t".contains(a));
    let indent = shared.count();
    let (old, new) = (&old[indent..], &new[indent..]);
    let (old, new) = old.strip_suffix('\n').zip(new.strip_suffix('\n')).unwrap_or((old, new));
    (old.to_owned(), new.to_owned())
}
