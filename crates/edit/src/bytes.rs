//! Carries an edit of the tidy text over to the file's own bytes.

use std::char::REPLACEMENT_CHARACTER;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::EditError;

const BOM: &[u8] = b"\xef\xbb\xbf";

struct RawLine<'a> {
    content: &'a [u8],
    ending: &'a [u8],
}

/// The file's new bytes, given that `original` was shown as `shown` and should now show as
/// `wanted`. The lines of `shown` must correspond one to one with those of `original`.
///
/// `restore` undoes whatever else was done to a line before it was shown.
pub fn to_bytes(
    original: &[u8],
    shown: &str,
    wanted: &str,
    restore: impl Fn(&str) -> String,
) -> Result<Vec<u8>, EditError> {
    let body = original.strip_prefix(BOM).unwrap_or(original);
    let raw: Vec<_> = body.split_inclusive(|&byte| byte == b'\n').map(split_ending).collect();
    let old: Vec<_> = shown.split_terminator('\n').collect();
    let new: Vec<_> = wanted.split_terminator('\n').collect();
    let is_utf8 = str::from_utf8(body).is_ok();

    let mut output = original[..original.len() - body.len()].to_vec();
    for operation in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        let replaced = &raw[old_range.clone()];
        let mut hidden = replaced.iter().flat_map(|line| behind_replacements(line.content));
        if tag != DiffTag::Equal && !is_utf8 {
            let kept: usize =
                new[new_range.clone()].iter().map(|line| line.matches('\u{fffd}').count()).sum();
            if kept != 0 && kept != hidden.clone().count() {
                return Err(EditError::UndecodableBytes { line: old_range.start + 1 });
            }
        }
        for (offset, position) in new_range.enumerate() {
            if tag == DiffTag::Equal {
                output.extend(replaced[offset].content);
            } else {
                encode(&restore(new[position]), &mut hidden, &mut output);
            }
            if position + 1 < new.len() || wanted.ends_with('\n') {
                let nearest = (old_range.start + offset).min(old_range.end.saturating_sub(1));
                output.extend(ending_near(&raw, nearest));
            }
        }
    }
    Ok(output)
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
