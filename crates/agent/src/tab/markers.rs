//! Keeps a model's markers in the user's text from being read as markers.
//!
//! A server that gets a raw prompt turns `<|im_end|>` into a control token wherever it stands. So a
//! zero-width space goes after its first character, and is taken out of the reply again.
//!
//! Invariant: restoring defused text gives the text, however it is cut into pieces.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2_iter;

const OPENERS: [char; 2] = ['<', '['];
const WEDGE: char = '\u{200b}';

/// Those that formats declare, and all of the shape `<|name|>`.
#[derive(Default)]
pub struct Markers(Vec<String>);

impl Markers {
    /// Returns whether it has a marker's form.
    pub fn declare(&mut self, marker: &str) -> bool {
        let is_marker = marker.len() > 1 && marker.starts_with(OPENERS);
        self.0.extend(is_marker.then(|| marker.to_owned()));
        is_marker
    }

    pub fn find_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        openers(text).filter_map(|at| Some(at..at + self.length_at_start(&text[at..])?))
    }

    pub fn defuse<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // A wedge of the user's own gets a second, so that restoring leaves one.
        let needs_wedge = |&at: &usize| {
            text[at + 1..].starts_with(WEDGE) || self.length_at_start(&text[at..]).is_some()
        };
        let (mut defused, mut done) = (String::new(), 0);
        for at in openers(text).filter(needs_wedge) {
            defused.push_str(&text[done..=at]);
            defused.push(WEDGE);
            done = at + 1;
        }
        if done == 0 { text.into() } else { (defused + &text[done..]).into() }
    }

    fn length_at_start(&self, text: &str) -> Option<usize> {
        let declared = || self.0.iter().find(|marker| text.starts_with(*marker)).map(String::len);
        barred_length(text).or_else(declared)
    }
}

fn openers(text: &str) -> impl Iterator<Item = usize> {
    memchr2_iter(b'<', b'[', text.as_bytes())
}

fn barred_length(text: &str) -> Option<usize> {
    const BARS: [char; 2] = ['|', '｜'];
    let name = text.strip_prefix('<')?.strip_prefix(BARS)?;
    let after = name.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_▁-/".contains(c));
    let rest = after.strip_prefix(BARS)?.strip_prefix('>')?;
    (after.len() < name.len()).then_some(text.len() - rest.len())
}

/// Takes the wedges out of a reply, piece by piece.
pub struct Restorer {
    is_after_opener: bool,
}

impl Restorer {
    /// For a reply that continues `text`.
    pub fn after(text: &str) -> Self {
        Self { is_after_opener: text.ends_with(OPENERS) }
    }

    pub fn restore(&mut self, piece: &mut String) {
        piece.retain(|c| {
            !(std::mem::replace(&mut self.is_after_opener, OPENERS.contains(&c)) && c == WEDGE)
        });
    }
}
