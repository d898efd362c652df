//! Which text the model is shown, chosen so that it has read nearly all of it before.
//!
//! A model's cache holds the start of its last prompt, so the prompt may change only at its end.
//! The prefix begins at an anchor that stays put while the user types, related code is frozen, and
//! a slow model that is also shown the suffix gets the newest typing after that. They move when the
//! user rests, or when they must.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crop::Rope;
use ibeam_protocol::tab::CompleteRequest;

use super::Tab;
use super::buffer::{Edit, Snapshot, boundary, end_within, lines_around, start_within};
use super::link::Model;
use super::snippets::Sourced;

// Sizes of the prefix, in 24ths of what the model can use.
/// With less, an anchor is no use.
const LEAST: usize = 3;
/// When somebody waits while a slow model reads it all.
const HURRIED: usize = 6;
/// When the user rests, an anchor outside this range is set again.
const COMFORTABLE: std::ops::RangeInclusive<usize> = 9..=21;
/// Leaves room to type.
const USUAL: usize = 16;

/// Changing related code makes a local model read everything again, so it is not done often.
const SNIPPETS_LAST: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Keystroke,
    /// The user asked, and will wait.
    Asked,
    /// Nobody is waiting.
    Rest,
}

#[derive(Clone)]
pub(super) struct Frame {
    path: PathBuf,
    anchor: usize,
    /// Where the prefix ends, and the newest typing begins.
    split: usize,
    /// How much followed the cursor. While that stays the same, so does the suffix.
    bytes_after: usize,
    pub snippets: Vec<Sourced>,
    frozen: Instant,
    /// The latest version of any other buffer at that time.
    elsewhere: u64,
}

impl Frame {
    pub fn follow(&mut self, path: &Path, edit: &Edit) {
        if path == self.path {
            (self.anchor, self.split) = (edit.moved(self.anchor), edit.moved(self.split));
        }
    }

    pub fn is_of(&self, path: &Path) -> bool {
        self.path == path
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.is_of(path) || self.snippets.iter().any(|snippet| snippet.source == path)
    }
}

/// Reading up to here prepares a model for any place near the top of a file.
pub(super) fn end_of_top(model: &Model, text: &Rope) -> usize {
    end_within(text, 0, model.abilities.prefix_bytes as usize * USUAL / 24)
}

impl Tab {
    /// A request for what follows the cursor once `assumed` has been typed there, and whether the
    /// model has more than the latest typing to read.
    pub(super) fn request(
        &self,
        model: &Model,
        snapshot: &Snapshot,
        cursor: usize,
        assumed: &str,
        occasion: Occasion,
    ) -> (CompleteRequest, bool) {
        let (text, abilities) = (&snapshot.text, &model.abilities);
        let cursor = boundary(text, cursor);
        let (frame, is_new) = self.frame(model, snapshot, cursor, occasion);
        let splits = model.reads_slowly() && abilities.suffix_bytes > 0;
        let mut prefix = snapshot.clear(frame.anchor..if splits { frame.split } else { cursor });
        let mut typed = if splits { snapshot.clear(frame.split..cursor) } else { String::new() };
        if splits { &mut typed } else { &mut prefix }.push_str(assumed);
        let suffix_bytes = abilities.suffix_bytes as usize;
        let mut suffix = snapshot.clear(cursor..end_within(text, cursor, suffix_bytes));

        // Placeholders and what is assumed can take it past the limits.
        let excess = (prefix.len() + typed.len()).saturating_sub(abilities.prefix_bytes as usize);
        prefix.drain(..prefix.ceil_char_boundary(excess));
        suffix.truncate(suffix.floor_char_boundary(suffix_bytes));
        let request = CompleteRequest {
            path: snapshot.name().to_owned(),
            language: snapshot.language.clone(),
            snippets: Sourced::still_allowed(&frame.snippets, &snapshot.policy),
            prefix,
            suffix,
            typed,
            ..CompleteRequest::default()
        };
        self.state.lock().frame = Some(frame);
        (request, is_new)
    }

    fn frame(
        &self,
        model: &Model,
        snapshot: &Snapshot,
        cursor: usize,
        occasion: Occasion,
    ) -> (Frame, bool) {
        let (text, warms) = (&snapshot.text, model.abilities.warms);
        let bytes = |parts: usize| model.abilities.prefix_bytes as usize * parts / 24;
        let is_hurried = model.reads_slowly() && occasion == Occasion::Keystroke;
        let (last, elsewhere) = {
            let state = self.state.lock();
            let others = state.buffers.iter().filter(|(path, _)| **path != snapshot.path);
            let versions = others.map(|(_, buffer)| *buffer.version.borrow());
            (state.frame.clone(), versions.max().unwrap_or(0))
        };
        let fitting = if occasion == Occasion::Keystroke { LEAST..=24 } else { COMFORTABLE };
        let last = last.filter(|last| {
            let least = if last.anchor == 0 { 0 } else { bytes(*fitting.start()) };
            let sizes = least..=bytes(*fitting.end());
            last.is_of(&snapshot.path)
                && cursor.checked_sub(last.anchor).is_some_and(|size| sizes.contains(&size))
        });

        let mut is_new = last.is_none();
        let mut frame = last.unwrap_or_else(|| {
            let size = if is_hurried { HURRIED } else { USUAL };
            let reaches_start = cursor <= bytes(if is_hurried { size } else { *COMFORTABLE.end() });
            Frame {
                path: snapshot.path.clone(),
                anchor: if reaches_start { 0 } else { start_within(text, cursor, bytes(size)) },
                split: usize::MAX,
                bytes_after: 0,
                snippets: Vec::new(),
                frozen: Instant::now(),
                elsewhere: u64::MAX,
            }
        });

        let is_due = !warms || frame.snippets.is_empty() || frame.frozen.elapsed() > SNIPPETS_LAST;
        let thaws = frame.elsewhere != elsewhere || (occasion != Occasion::Keystroke && is_due);
        if thaws && !is_hurried {
            let snippets = self.gather_snippets(model, snapshot, frame.anchor..cursor);
            is_new |= snippets != frame.snippets;
            (frame.snippets, frame.frozen, frame.elsewhere) = (snippets, Instant::now(), elsewhere);
        }
        let bytes_after = text.byte_len() - cursor;
        if is_new || bytes_after != frame.bytes_after || cursor < frame.split {
            // From the line's start, so that a backspace leaves the prefix alone.
            frame.split = lines_around(text, cursor..cursor).start.max(frame.anchor);
            (frame.bytes_after, is_new) = (bytes_after, true);
        }
        (frame, is_new)
    }
}
