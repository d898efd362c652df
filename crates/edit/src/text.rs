//! The plainest edits: one piece of text, or all of it.

use crate::elision::refuse_elisions;
use crate::hunk::{Hunk, place_hunks};
use crate::{EditError, Merged};

/// Text as a model is shown it, and as an edit is read.
pub fn tidy(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n")
}

/// Replaces the one place where `old` stands. If there is none, its lines are looked for as a
/// hunk's are, forgiving trailing spaces and a shift of indentation.
pub fn replace<'a>(text: &'a str, old: &str, new: &str) -> Result<Merged<'a>, EditError> {
    let (old, new) = (tidy(old), tidy(new));
    let step = old.chars().next().ok_or(EditError::EmptyTarget)?.len_utf8();
    refuse_elisions(&old, &new)?;
    let Some(start) = text.find(&old) else {
        let [old, new] = [&old, &new].map(|text| text.split_terminator('\n').collect::<Vec<_>>());
        let mut merged = Merged::unchanged(text);
        merged.splice(place_hunks(&merged.texts(), &[Hunk::replacing(&old, &new)], 1)?);
        return Ok(merged);
    };
    // From just past the start, so that overlapping places count too.
    if let Some(offset) = text[start + step..].find(&old) {
        let (first, second) = (line_at(text, start), line_at(text, start + step + offset));
        return Err(EditError::Ambiguous { hunk: 1, first, second });
    }
    Ok(Merged::aligned(text, &[&text[..start], &new, &text[start + old.len()..]].concat()))
}

/// Replaces the whole text. Whether it ends in a newline stays as it was.
pub fn rewrite<'a>(text: &'a str, content: &str) -> Result<Merged<'a>, EditError> {
    let content = tidy(content);
    refuse_elisions(text, &content)?;
    let mut merged = Merged::aligned(text, &content);
    if !text.is_empty() {
        merged.ends_in_newline = text.ends_with('\n');
    }
    Ok(merged)
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}
