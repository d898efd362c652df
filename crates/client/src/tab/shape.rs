//! Cuts what a model has written so far down to what fits at the cursor. No I/O happens here.
//!
//! Invariant: an offer is the start of the model's text, and holds no placeholder.

use ibeam_protocol::accounts::Confidence;
use ibeam_workspace::PLACEHOLDER_OPENING;

use super::brackets::{CLOSERS, Pair, pairs};
use super::place::{Place, indentation, is_blank};

const MAX_BLOCK_LINES: usize = 16;
const MAX_BLANK_LINES: usize = 3;
/// A model that has written the same words for this long will not stop.
const LOOP_BYTES: usize = 48;
/// Rules and padding repeat one sign for as long as a line is.
const RULE_BYTES: usize = 128;
const LOOP_TURNS: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Offer {
    /// With LF line endings. Empty if there is nothing to offer.
    pub text: String,
    /// How many bytes after the cursor the text replaces. They are closers that it has itself.
    pub replaced: usize,
    /// How much of the text can be inserted if nothing is replaced.
    pub insertable: usize,
    pub confidence: Option<Confidence>,
}

/// How much of the model's text there is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Growing,
    CutShort,
    Whole,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readiness {
    /// The first line is still being written, and the offer is its whole words.
    Words,
    /// The offer is whole lines of a block that may have more.
    Lines,
    /// Nothing that the model adds can change the offer.
    Settled,
}

/// A block that the model may fill.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// The indentation of the line that opened it.
    pub header: usize,
    /// Whether the user has typed the start of what the model wrote for it.
    pub is_begun: bool,
}

pub(super) fn shape(
    place: &Place,
    block: Option<Block>,
    written: &str,
    extent: Extent,
) -> (Offer, Readiness) {
    let usable = usable(written);
    let extent = if usable.len() < written.len() { Extent::Whole } else { extent };
    let is_mid_line = !place.rest().is_empty();
    let lead = usable.len() - usable.trim_start().len();
    let skipped_lines = usable[..lead].matches('\n').count();
    if skipped_lines > if is_mid_line { 0 } else { MAX_BLANK_LINES } {
        return (Offer::default(), Readiness::Settled);
    }

    let line_end = usable[lead..].find('\n').map(|length| lead + length);
    let is_line_whole = line_end.is_some() || extent == Extent::Whole;
    let first =
        if is_line_whole { &usable[..line_end.unwrap_or(usable.len())] } else { words(usable) };
    let starts_line = skipped_lines > 0 || is_blank(place.head());
    let (mut offer, is_settled) = match block {
        Some(Block { header, is_begun })
            if (starts_line || is_begun) && is_line_whole && !is_mid_line =>
        {
            let (text, is_closed) = block_of(place, header, usable, extent);
            (inserting(without_lines_below(place, text)), is_closed)
        }
        _ if starts_line && !is_mid_line => {
            (inserting(without_lines_below(place, first)), is_line_whole)
        }
        _ => (within_line(place, first), is_line_whole),
    };
    if is_blank(&offer.text) {
        offer = Offer::default();
    }
    let readiness = match (is_settled || extent != Extent::Growing, is_line_whole) {
        (true, _) => Readiness::Settled,
        (false, true) => Readiness::Lines,
        (false, false) => Readiness::Words,
    };
    (offer, readiness)
}

fn inserting(text: &str) -> Offer {
    Offer { text: text.to_owned(), insertable: text.len(), ..Offer::default() }
}

/// Up to a placeholder, a character that nobody types, or the place where the model began to loop.
fn usable(written: &str) -> &str {
    let is_junk = |it: char| it == '\u{fffd}' || (it.is_control() && !matches!(it, '\n' | '\t'));
    let ends = [written.find(PLACEHOLDER_OPENING), written.find(is_junk), loop_start(written)];
    &written[..ends.into_iter().flatten().min().unwrap_or(written.len())]
}

/// Where the text begins to repeat itself, if it does so up to its end. The line or the words
/// in which that begins are kept, unless there is nothing else.
fn loop_start(written: &str) -> Option<usize> {
    let bytes = written.trim_end().as_bytes();
    (1..=bytes.len() / LOOP_TURNS).find_map(|period| {
        let echoes = bytes.iter().rev().zip(bytes.iter().rev().skip(period));
        let length = period + echoes.take_while(|(later, earlier)| later == earlier).count();
        let start = bytes.len() - length;
        let turn = &bytes[start..start + period];
        let least =
            if turn.iter().any(u8::is_ascii_alphanumeric) { LOOP_BYTES } else { RULE_BYTES };
        (length >= least.max(period * LOOP_TURNS)).then(|| {
            let first_turn = &written[..written.floor_char_boundary(start + period)];
            match first_turn.rfind('\n').filter(|&at| at >= start) {
                Some(line_end) => line_end,
                None if start == 0 => 0,
                None => words(first_turn).len(),
            }
        })
    })
}

pub(super) fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Without the last word, which may be only half written, as may a placeholder.
fn words(text: &str) -> &str {
    let text = text.trim_end_matches(is_word);
    text.strip_suffix('<').unwrap_or(text)
}

/// The whole lines of the block so far, and whether that is all of it.
fn block_of<'a>(place: &Place, header: usize, text: &'a str, extent: Extent) -> (&'a str, bool) {
    let (mut end, mut count, mut start) = (0, 0, 0);
    for line in text.split_inclusive('\n') {
        let is_whole = line.ends_with('\n') || extent == Extent::Whole;
        let line_end = start + line.trim_end().len();
        start += line.len();
        if is_blank(line) {
            continue;
        }
        if count > 0 && indentation(line) <= header {
            let is_closing = |line: &str| indentation(line) == header && closes_block(line);
            if !is_closing(line) || place.below().next().is_some_and(is_closing) {
                return (&text[..end], true);
            }
            return (&text[..if is_whole { line_end } else { end }], is_whole);
        }
        if !is_whole {
            break;
        }
        (end, count) = (line_end, count + 1);
        if count == MAX_BLOCK_LINES {
            return (&text[..end], true);
        }
    }
    (&text[..end], false)
}

fn closes_block(line: &str) -> bool {
    line.trim_start().starts_with([')', ']', '}']) || ["end", "fi", "done"].contains(&line.trim())
}

/// Stops where the model goes on to write the lines that are already there.
fn without_lines_below<'a>(place: &Place, text: &'a str) -> &'a str {
    let mut lines = Vec::new();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let head = if start == 0 { place.head() } else { "" };
        if !is_blank(line) {
            lines.push((start, format!("{head}{}", line.trim_end())));
        }
        start += line.len();
    }
    // Only indentation tells one closing bracket from another.
    let is_same = |ours: &str, theirs: &str| {
        ours == theirs.trim_end() || (!closes_block(ours) && ours.trim() == theirs.trim())
    };
    let repeated = (0..lines.len()).find(|&first| {
        let mut compared = lines[first..].iter().zip(place.below()).peekable();
        compared.peek().is_some() && compared.all(|((_, ours), theirs)| is_same(ours, theirs))
    });
    text[..repeated.map_or(text.len(), |first| lines[first].0)].trim_end()
}

/// Fits one line's worth of text to what already follows the cursor.
fn within_line(place: &Place, text: &str) -> Offer {
    let (head, rest) = (place.head(), place.rest());
    let span = head.len()..head.len() + text.len();
    let mut written = pairs(&format!("{head}{text}{rest}"));
    written.retain(|pair| pair.closed.is_some_and(|closed| span.contains(&closed)));
    let doubled = doubled_closers(place, &written);

    let end = doubled.first().map_or(text.len(), |(at, _)| *at);
    let drops_closer = |at: usize| {
        let mut closers = written.iter().filter_map(|pair| pair.closed_after(span.start + at));
        closers.any(|closed| closed < span.start + end)
    };
    let overlap = (text[..end].char_indices().map(|(at, _)| at))
        .find(|&at| overlaps(&text[at..end], rest) && !drops_closer(at));
    let insertion = &text[..overlap.unwrap_or(end)];

    // An editor has closed the brackets, and the line goes on after or between them.
    let closes_rest = !rest.is_empty() && doubled.iter().map(|(_, it)| *it).eq(rest.chars());
    if closes_rest && text[end..].trim_end() != rest {
        return Offer { replaced: rest.len(), insertable: end, ..inserting(text.trim_end()) };
    }
    inserting(if rest.is_empty() || !doubled.is_empty() { insertion.trim_end() } else { insertion })
}

/// The closers in a suggestion that the buffer has already, and where they are in it.
fn doubled_closers(place: &Place, written: &[Pair]) -> Vec<(usize, char)> {
    let (head, cursor) = (place.head(), place.head().len());
    let line = pairs(&format!("{head}{}", place.rest()));
    let unclosed = line.iter().filter(|pair| pair.closed.is_none());
    let mut lacking: Vec<_> = unclosed.map(|pair| pair.closer).collect();
    let closed_later = line.iter().filter(|pair| pair.closed_after(cursor).is_some());
    let mut present: Vec<_> = closed_later.map(|pair| pair.closer).collect();

    // A closer that starts the next line and is less indented belongs to an outer bracket.
    let next = place.below().next().unwrap_or_default();
    for closer in next.trim_start().chars().take_while(|it| CLOSERS[..3].contains(it)) {
        if !lacking.contains(&closer) || indentation(next) >= indentation(head) {
            take(&mut lacking, closer);
            present.push(closer);
        }
    }
    let closing =
        written.iter().filter_map(|it| Some((it.closed_after(cursor)? - cursor, it.closer)));
    closing.filter(|(_, closer)| !take(&mut lacking, *closer) && present.contains(closer)).collect()
}

fn take(closers: &mut Vec<char>, closer: char) -> bool {
    closers.iter().position(|it| *it == closer).map(|index| closers.remove(index)).is_some()
}

/// Whether the end of a suggestion runs into the rest of the line, as opposed to sharing a letter.
fn overlaps(ending: &str, rest: &str) -> bool {
    match rest.strip_prefix(ending) {
        Some(after) => !(ending.ends_with(is_word) && after.starts_with(is_word)),
        None => {
            let splits_word = |after: &str| rest.ends_with(is_word) && after.starts_with(is_word);
            let is_telling = rest.trim().len() > 1 || rest == ";";
            !rest.starts_with(CLOSERS)
                && is_telling
                && ending.strip_prefix(rest).is_some_and(|after| !splits_word(after))
        }
    }
}
