//! What a suggestion and its place are like, in numbers that say nothing of their text.

use ibeam_protocol::accounts::{Confidence, Sign, Signals};
use ibeam_protocol::tab::Score;

use super::place::Place;
use super::shape::{Offer, is_word};

/// How much of what is already typed must match too, for a suggestion to count as an echo.
const ECHO_LEAD: usize = 4;
const LONGEST_ECHO: usize = 80;

pub(super) fn of(place: &Place, Offer { text, confidence, .. }: &Offer) -> Signals {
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
        confidence: *confidence,
        ..Signals::default()
    }
}

/// Of the part of a reply that begins at byte `start`. A token that the user has begun to type
/// counts as certain.
pub(super) fn confidence(text: &str, start: usize, scores: &[Score]) -> Option<Confidence> {
    let mut ahead = scores.iter().skip_while(|it| (it.start as usize) < start).peekable();
    let (mut doubt, mut first_doubt, mut reach, mut has_word) = (0.0_f32, None, 0.0, false);
    for (at, character) in text.char_indices() {
        if has_word && !is_word(character) {
            first_doubt.get_or_insert(doubt);
        }
        has_word |= is_word(character);
        while let Some(score) = ahead.next_if(|it| it.start as usize <= start + at) {
            doubt -= score.log_probability;
        }
        reach += (-doubt).exp();
    }
    let tenths = |doubt: f32| (10.0 * doubt).round() as u32;
    (!scores.is_empty()).then(|| Confidence {
        doubt: tenths(doubt),
        first_doubt: tenths(first_doubt.unwrap_or(doubt)),
        reach: reach.round() as u32,
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_that_begin_within_a_suggestion_cast_doubt_on_it() {
        // "return", " first", " +", " é" and the line's end, of which "ret" has been typed.
        let scores = [(0, 0.1), (6, 0.5), (12, 1.0), (14, 0.25), (17, 0.01)]
            .map(|(start, chance): (u32, f32)| Score { start, log_probability: chance.ln() });
        let found = confidence("urn first + é", 3, &scores);
        assert_eq!(found, Some(Confidence { doubt: 21, first_doubt: 0, reach: 7 }));
        assert_eq!(confidence(" first", 6, &scores).unwrap().first_doubt, 7);
        assert_eq!(confidence("urn", 3, &[]), None);
    }
}
