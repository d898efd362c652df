//! What a suggestion and its place are like, in numbers that say nothing of their text.

use ibeam_protocol::accounts::{Sign, Signals};

use super::place::Place;
use super::shape::is_word;

/// How much of what is already typed must match too, for a suggestion to count as an echo.
const ECHO_LEAD: usize = 4;
const LONGEST_ECHO: usize = 80;

pub(super) fn of(place: &Place, text: &str) -> Signals {
    let (head, nearby) = (place.head().trim_start(), place.nearby());
    let is_known = |piece: &str| nearby.iter().any(|side| side.contains(piece));
    let begun = &head[head.trim_end_matches(is_word).len()..];
    let whole = format!("{begun}{text}");
    let words = whole.split(|it| !is_word(it)).filter(|word| word.len() > begun.len().min(1));
    let lead = &head[head.floor_char_boundary(head.len().saturating_sub(ECHO_LEAD))..];
    let starts = text.char_indices().take(LONGEST_ECHO).map(|(at, it)| &text[..at + it.len_utf8()]);
    Signals {
        column: head.chars().count() as u32,
        rest: place.rest().chars().count() as u32,
        before: sign(head.chars().next_back()).into(),
        first: sign(text.chars().next()).into(),
        last: sign(text.chars().next_back()).into(),
        new_words: words.filter(|word| !is_known(word)).count() as u32,
        echo: starts.take_while(|start| is_known(&format!("{lead}{start}"))).count() as u32,
        ..Signals::default()
    }
}

fn sign(character: Option<char>) -> Sign {
    match character {
        None | Some('\n') => Sign::Line,
        Some(it) if is_word(it) => Sign::Word,
        Some(it) if it.is_whitespace() => Sign::Space,
        Some('(' | '[' | '{') => Sign::Opener,
        Some(')' | ']' | '}' | ';' | ':') => Sign::Closer,
        Some(_) => Sign::Other,
    }
}
