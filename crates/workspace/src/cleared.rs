//! Text with its secrets replaced.
//!
//! Invariant: the lines of cleared text, as `split_inclusive('\n')` gives them, correspond one to
//! one with the file's. No secret spans lines: a private key gets a placeholder for each.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use ibeam_protocol::keys::ClientKey;

use crate::{KnownSecrets, content, secrets};

/// What every placeholder starts with.
pub const PLACEHOLDER_OPENING: &str = "<secret:";
const PLACEHOLDER_DIGITS: usize = 12;

/// Text that may leave this machine: no BOM, LF line endings, and secrets replaced.
/// Only a [`Policy`](crate::Policy) makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cleared(String);

impl Cleared {
    /// A secret that lies only partly in `part` still becomes its whole placeholder.
    pub(crate) fn part(
        key: &ClientKey,
        text: &str,
        part: Range<usize>,
        known: &KnownSecrets,
    ) -> Self {
        let mut cleared = String::with_capacity(part.len());
        let mut copied = part.start;
        for span in known.find(text) {
            let (start, end) = (span.start.max(part.start), span.end.min(part.end));
            if start < end {
                cleared.extend([&text[copied..start], &placeholder(key, &text[span])]);
                copied = end;
            }
        }
        cleared.push_str(&text[copied..part.end]);
        Self(cleared.strip_prefix('\u{feff}').unwrap_or(&cleared).replace("\r\n", "\n"))
    }

    /// For text that is made only of pieces of this one.
    pub(crate) fn excerpt(&self, text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }

    /// Counts from 1 and includes `end`. Lines that don't exist are left out.
    pub fn lines(&self, start: u32, end: u32) -> Self {
        let skipped = start.saturating_sub(1);
        let rest = &self.0[length_of_lines(&self.0, skipped)..];
        Self(rest[..length_of_lines(rest, end.saturating_sub(skipped))].to_owned())
    }

    pub fn line_count(&self) -> u32 {
        let is_unfinished = !self.0.is_empty() && !self.0.ends_with('\n');
        memchr::memchr_iter(b'\n', self.0.as_bytes()).count() as u32 + u32::from(is_unfinished)
    }
}

/// The bytes in the first `count` lines. A search asks this for each candidate, and counting a
/// block's line ends is many times quicker than visiting them.
fn length_of_lines(text: &str, count: u32) -> usize {
    let (mut left, mut length) = (count as usize, 0);
    for block in text.as_bytes().chunks(2048) {
        let mut ends = memchr::memchr_iter(b'\n', block);
        let here = ends.clone().count();
        if left <= here {
            return length + left.checked_sub(1).and_then(|it| ends.nth(it)).map_or(0, |at| at + 1);
        }
        (left, length) = (left - here, length + block.len());
    }
    length
}

impl fmt::Display for Cleared {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    pub placeholder: String,
    pub value: String,
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.placeholder)
    }
}

/// A file's bytes, the text that may be sent in their place, and the way back.
#[derive(Clone)]
pub struct SourceFile {
    bytes: Vec<u8>,
    text: Cleared,
    secrets: Vec<Secret>,
}

impl SourceFile {
    pub(crate) fn new(key: &ClientKey, bytes: Vec<u8>) -> Self {
        let decoded = content::decode(&bytes);
        let mut plain = Cow::from(decoded.strip_prefix('\u{feff}').unwrap_or(&decoded));
        if memchr::memchr(b'\r', plain.as_bytes()).is_some() {
            plain = plain.replace("\r\n", "\n").into();
        }
        let mut text = String::with_capacity(plain.len());
        let mut secrets = Vec::new();
        let mut listed = HashSet::new();
        let mut copied = 0;
        for span in secrets::find(&plain) {
            let value = &plain[span.clone()];
            let placeholder = placeholder(key, value);
            text.extend([&plain[copied..span.start], &placeholder]);
            copied = span.end;
            if listed.insert(value) {
                secrets.push(Secret { placeholder, value: value.to_owned() });
            }
        }
        text.push_str(&plain[copied..]);
        Self { bytes, text: Cleared(text), secrets }
    }

    /// As on disk, secrets included.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn text(&self) -> &Cleared {
        &self.text
    }

    pub fn into_text(self) -> Cleared {
        self.text
    }

    /// Each one once, in order of first appearance.
    pub fn secrets(&self) -> &[Secret] {
        &self.secrets
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SourceFile").field("text", &self.text).finish_non_exhaustive()
    }
}

fn placeholder(key: &ClientKey, secret: &str) -> String {
    let hash = key.hash("secret", &[secret.as_bytes()]).to_string();
    format!("{PLACEHOLDER_OPENING}{}>", &hash[..PLACEHOLDER_DIGITS])
}

/// Every well-formed placeholder in `text`, whichever file it came from.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(PLACEHOLDER_OPENING).filter_map(|(start, opening)| {
        let placeholder = text.get(start..=start + opening.len() + PLACEHOLDER_DIGITS)?;
        let digits = placeholder[opening.len()..].strip_suffix('>')?;
        digits
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            .then_some(placeholder)
    })
}
