//! The text near the cursor that decides what a suggestion may be. None of it is ever sent.

use super::buffer::{Snapshot, boundary, slice};

const NEARBY_BYTES: usize = 1024;
const OPENING_ENDS: [&str; 9] = ["{", "(", "[", ":", "=>", "->", " do", " then", " begin"];

/// With LF line endings.
#[derive(Clone)]
pub(super) struct Place {
    pub cursor: usize,
    pub line_ending: &'static str,
    before: String,
    after: String,
}

impl Place {
    pub fn new(snapshot: &Snapshot, cursor: usize) -> Self {
        let text = &snapshot.text;
        let cursor = boundary(text, cursor);
        let cursor =
            cursor - usize::from(slice(text, cursor.saturating_sub(1)..cursor + 1) == "\r\n");
        let near = |range| slice(text, range).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Self {
            cursor,
            line_ending: snapshot.line_ending(cursor),
            before: near(cursor.saturating_sub(NEARBY_BYTES)..cursor),
            after: near(cursor..cursor + NEARBY_BYTES),
        }
    }

    /// As it will read once `text` has been typed. The offset stays that of today's buffer.
    pub fn after_typing(&self, text: &str) -> Self {
        Self { before: format!("{}{text}", self.before), ..self.clone() }
    }

    /// The text before the cursor, and after it.
    pub fn nearby(&self) -> [&str; 2] {
        [&self.before, &self.after]
    }

    /// The cursor's line, up to the cursor.
    pub fn head(&self) -> &str {
        self.before.rsplit('\n').next().unwrap_or_default()
    }

    /// The cursor's line, from the cursor to its last visible character.
    pub fn rest(&self) -> &str {
        self.after.lines().next().unwrap_or_default().trim_end()
    }

    /// The lines after the cursor's that are not blank.
    pub fn below(&self) -> impl Iterator<Item = &str> {
        self.after.lines().skip(1).filter(|line| !is_blank(line))
    }

    /// The indentation of the line that has just opened a block, if one has.
    pub fn opened_block(&self) -> Option<usize> {
        let header = self.before.rsplit('\n').take(2).find(|line| !is_blank(line))?;
        let opens = OPENING_ENDS.iter().any(|end| header.trim_end().ends_with(end));
        let is_comment = ["#", "//", "* "].iter().any(|it| header.trim_start().starts_with(it));
        (opens && !is_comment && self.rest().is_empty()).then(|| indentation(header))
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(super) fn indentation(line: &str) -> usize {
    let blanks = line.chars().take_while(|it| matches!(it, ' ' | '\t'));
    blanks.map(|blank| if blank == '\t' { 4 } else { 1 }).sum()
}
