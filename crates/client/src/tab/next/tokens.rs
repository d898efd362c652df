//! Text as words and marks, and the differences between two texts in those terms.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

/// A run of tokens that was replaced, as bytes of the text before and after.
pub(super) struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub(super) fn is_word_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// Whether all of it is one word, and not a number.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| !it.is_numeric()) && text.chars().all(is_word_part)
}

/// Words, runs of blanks, line ends and single marks. Together they are the text.
pub(super) fn tokens(text: &str) -> Vec<&str> {
    let is_blank = |character| matches!(character, ' ' | '\t');
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            _ if is_word_part(first) => rest.find(|it| !is_word_part(it)),
            _ if is_blank(first) => rest.find(|it| !is_blank(it)),
            _ if rest.starts_with("\r\n") => Some(2),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(rest.len()));
        tokens.push(token);
    }
    tokens
}

/// Where each piece starts, and then where the last one ends.
pub(super) fn starts(pieces: &[&str]) -> Vec<usize> {
    let ends = pieces.iter().scan(0, |end, piece| {
        *end += piece.len();
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// Where `word` stands alone, and not as part of a longer one.
pub(super) fn places_of<'a>(word: &'a str, text: &'a str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(word).map(|(at, word)| at..at + word.len()).filter(|place| {
        !text[..place.start].ends_with(is_word_part) && !text[place.end..].starts_with(is_word_part)
    })
}

/// Two that only blanks would part are one.
pub(super) fn hunks(before: &str, after: &str) -> Vec<Hunk> {
    let mut joined: Vec<Hunk> = Vec::new();
    for hunk in differences(&tokens(before), &tokens(after)) {
        match joined.last_mut() {
            Some(last)
                if before[last.old.end..hunk.old.start].trim_matches([' ', '\t']).is_empty() =>
            {
                (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end);
            }
            _ => joined.push(hunk),
        }
    }
    joined
}

pub(super) fn differences(before: &[&str], after: &[&str]) -> Vec<Hunk> {
    let (old_starts, new_starts) = (starts(before), starts(after));
    let (mut hunks, mut old, mut new) = (Vec::<Hunk>::new(), 0, 0);
    // Counted here, since the library's index into the side that a step leaves alone can be stale.
    for step in capture_diff_slices(Algorithm::Myers, before, after) {
        let (old_end, new_end) = (old + step.old_range().len(), new + step.new_range().len());
        if step.tag() != DiffTag::Equal {
            let hunk = Hunk {
                old: old_starts[old]..old_starts[old_end],
                new: new_starts[new]..new_starts[new_end],
            };
            match hunks.last_mut().filter(|last| last.old.end == hunk.old.start) {
                Some(last) => (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end),
                None => hunks.push(hunk),
            }
        }
        (old, new) = (old_end, new_end);
    }
    hunks
}

pub(super) fn shifted(range: &Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}
