//! Finds secrets in text, as a best effort that leaves ordinary code alone.
//!
//! The rules are plain scans and not regular expressions, because a short-lived command would spend
//! longer compiling those than running them.

mod assigned;
mod known;
mod pem;
mod tokens;
mod urls;

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub use self::known::KnownSecrets;

/// Byte offsets into the text.
type Span = Range<usize>;

/// A secret this long is replaced even inside a longer word.
const DISTINCTIVE_BYTES: usize = 8;
/// A secret shorter than this is replaced only where it was found.
const RECOGNISABLE_BYTES: usize = 4;

/// The places to replace: in order, apart from each other, and each within one line.
pub(crate) fn find(text: &str) -> Vec<Span> {
    find_with(text, None)
}

/// Like [`find`], and also wherever one of the `known` values appears.
fn find_with(text: &str, known: Option<&AhoCorasick>) -> Vec<Span> {
    let mut spans: Vec<_> = evident(text).collect();
    let found = searcher(&spans.iter().map(|span| &text[span.clone()]).collect());
    spans.extend(found.iter().chain(known).flat_map(|searcher| repeats(text, searcher)));
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// The secrets that their own form, or what is next to them, gives away.
fn evident(text: &str) -> impl Iterator<Item = Span> {
    tokens::find(text).chain(pem::find(text)).chain(urls::find(text)).chain(assigned::find(text))
}

fn searcher(values: &BTreeSet<&str>) -> Option<AhoCorasick> {
    let mut values = values.iter().filter(|value| value.len() >= RECOGNISABLE_BYTES).peekable();
    values.peek()?;
    // This kind is the quickest to build, which fails only with gigabytes of patterns.
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostLongest)
        .build(values)
        .ok()
}

/// Everywhere that the secrets appear, even with nothing nearby to give them away.
fn repeats(text: &str, secrets: &AhoCorasick) -> Vec<Span> {
    let stands_alone = |span: &Span| {
        !text[..span.start].ends_with(is_word) && !text[span.end..].starts_with(is_word)
    };
    let spans = secrets.find_iter(text).map(|hit| hit.range());
    spans.filter(|span| span.len() >= DISTINCTIVE_BYTES || stands_alone(span)).collect()
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Where `needle` starts, each time. Many times quicker than `str::match_indices`.
fn places<'a>(text: &'a str, needle: &'static str) -> impl Iterator<Item = usize> + 'a {
    memchr::memmem::find_iter(text.as_bytes(), needle)
}

/// The longest start of `text` whose characters all pass.
fn leading(text: &str, passes: impl Fn(char) -> bool) -> &str {
    &text[..text.len() - text.trim_start_matches(passes).len()]
}

/// Where `part`, which is a slice of `text`, lies in it.
fn span_of(text: &str, part: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Whether it stands for a value that is filled in later.
fn is_template(value: &str) -> bool {
    value.starts_with(['$', '%', '<', '[', '*']) || value.contains(['{', '}', '<'])
}

/// How often a letter or digit starts a new word, from 0 to 1. Names stay near 0.15, and random
/// text near 0.45. Unlike entropy, this tells the two apart even when they are short.
fn choppiness(value: &str) -> f32 {
    let bytes = value.as_bytes();
    let breaks = (1..bytes.len()).filter(|&at| {
        let (before, here) = (bytes[at - 1], bytes[at]);
        let lower_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        before.is_ascii_alphanumeric()
            && here.is_ascii_alphanumeric()
            && (before.is_ascii_digit() != here.is_ascii_digit()
                || (here.is_ascii_uppercase() && (before.is_ascii_lowercase() || lower_follows)))
    });
    breaks.count() as f32 / value.bytes().filter(u8::is_ascii_alphanumeric).count().max(1) as f32
}
