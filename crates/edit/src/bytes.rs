//! Carries an edit of the tidy text over to the file's own bytes.

use std::char::REPLACEMENT_CHARACTER;

use crate::{EditError, Merged};

const BOM: &[u8] = b"\xef\xbb\xbf";

struct RawLine<'a> {
    content: &'a [u8],
    ending: &'a [u8],
}

impl Merged<'_> {
    /// The file's new bytes. The lines of the text that was edited must correspond one to one with
    /// those of `original`. `restore` undoes whatever else was done to a line before it was shown.
    pub fn to_bytes(
        &self,
        original: &[u8],
        restore: impl Fn(&str) -> String,
    ) -> Result<Vec<u8>, EditError> {
        let body = original.strip_prefix(BOM).unwrap_or(original);
        let raw: Vec<_> = body.split_inclusive(|&byte| byte == b'\n').map(split_ending).collect();
        let is_utf8 = str::from_utf8(body).is_ok();
        let mut output = Vec::with_capacity(original.len());
        output.extend(&original[..original.len() - body.len()]);

        // The original's lines before `next` are dealt with.
        let (mut next, mut position, mut ending) = (0, 0, &b""[..]);
        while let Some(line) = self.lines.get(position) {
            if let Some(origin) = line.origin {
                output.extend(std::mem::replace(&mut ending, ending_near(&raw, origin)));
                output.extend(raw[origin].content);
                (next, position) = (origin + 1, position + 1);
                continue;
            }
            let added = self.lines[position..].iter().take_while(|line| line.origin.is_none());
            position += added.clone().count();
            let end = self.lines.get(position).and_then(|line| line.origin).unwrap_or(raw.len());
            let mut hidden =
                raw[next..end].iter().flat_map(|line| behind_replacements(line.content));
            let kept: usize = added.clone().map(|line| line.text.matches('\u{fffd}').count()).sum();
            if !is_utf8 && kept != 0 && kept != hidden.clone().count() {
                return Err(EditError::UndecodableBytes { line: next + 1 });
            }
            for (line, replaced) in added.zip(next..) {
                let nearest = replaced.min(end.saturating_sub(1));
                output.extend(std::mem::replace(&mut ending, ending_near(&raw, nearest)));
                encode(&restore(&line.text), &mut hidden, &mut output);
            }
        }
        if self.ends_in_newline {
            output.extend(ending);
        }
        Ok(output)
    }
}

fn split_ending(line: &[u8]) -> RawLine<'_> {
    let content = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    RawLine { content, ending: &line[content.len()..] }
}

/// Only the last line can lack an ending, and then it takes that of the line above.
fn ending_near<'a>(raw: &[RawLine<'a>], position: usize) -> &'a [u8] {
    let mut endings = raw.iter().take(position + 1).rev().map(|line| line.ending);
    endings.find(|ending| !ending.is_empty()).unwrap_or(b"\n")
}

/// The bytes behind each U+FFFD that a line was shown with, in order.
fn behind_replacements(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.utf8_chunks().flat_map(|chunk| {
        let genuine = chunk.valid().matches(REPLACEMENT_CHARACTER).map(str::as_bytes);
        genuine.chain(Some(chunk.invalid()).filter(|invalid| !invalid.is_empty()))
    })
}

fn encode<'a>(line: &str, hidden: &mut impl Iterator<Item = &'a [u8]>, output: &mut Vec<u8>) {
    for (position, piece) in line.split(REPLACEMENT_CHARACTER).enumerate() {
        if position > 0 {
            output.extend(hidden.next().unwrap_or("\u{fffd}".as_bytes()));
        }
        output.extend(piece.as_bytes());
    }
}
