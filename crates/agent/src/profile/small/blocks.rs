//! Cuts an excerpt into blocks, by its indentation alone: the server has no parser.

use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::words;

/// Prose and tests mention everything, and are seldom what a task that doesn't name them is about.
const ASIDE: f32 = 0.5;
pub(super) const DOCSTRING: &str = "\"\"\"";

pub(super) struct Block<'a> {
    pub(super) path: &'a str,
    pub(super) start_line: u32,
    pub(super) lines: Vec<&'a str>,
    pub(super) weight: f32,
    starts_in_docstring: bool,
}

/// Whether each line is a comment, or in a docstring.
pub(super) fn commentary<'a>(block: &'a Block<'_>) -> impl Iterator<Item = bool> + 'a {
    let is_code = !words::is_prose_file(block.path);
    block.lines.iter().scan(block.starts_in_docstring, move |in_docstring, line| {
        let line = line.trim_start();
        let is_comment =
            ["# ", "#:", "//", "/*", "* ", DOCSTRING].iter().any(|it| line.starts_with(it));
        let was_in_docstring = *in_docstring;
        *in_docstring ^= line.matches(DOCSTRING).count() % 2 == 1;
        Some(is_code && (is_comment || was_in_docstring))
    })
}

/// A chunk may begin inside a docstring, and then its first quotes follow prose, not a signature.
fn begins_in_docstring(text: &str) -> bool {
    text.split_once(DOCSTRING).is_some_and(|(before, after)| {
        after.starts_with('\n') && before.trim_end().ends_with(|last| !":=(".contains(last))
    })
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub(super) fn opens_body(line: &str, next: &str) -> bool {
    indent(next) > indent(line) || next.trim() == "{"
}

/// Splits where a blank line is followed by one that is no more indented than the block's first,
/// so a definition stays whole. So does a code fence, and a lone line, which may stand twice in a
/// file, stays with what follows unless that has a body.
pub(super) fn blocks(excerpt: &Excerpt, weight: f32) -> Vec<Block<'_>> {
    let is_prose = words::is_prose_file(&excerpt.path);
    let is_aside = is_prose || words::is_side_file(&excerpt.path);
    let weight = if is_aside { weight * ASIDE } else { weight };
    let mut starts_in_docstring = begins_in_docstring(&excerpt.text);
    let (mut blocks, mut blanks, mut in_fence) = (Vec::<Block>::new(), Vec::new(), false);
    let followers = excerpt.text.lines().skip(1).chain([""]);
    for ((line, next), number) in
        excerpt.text.lines().zip(followers).zip(excerpt.start_line..u32::MAX)
    {
        if line.trim().is_empty() {
            blanks.push(line);
            continue;
        }
        match blocks.last_mut() {
            Some(Block { lines, .. })
                if blanks.is_empty()
                    || in_fence
                    || (lines.len() == 1 && (is_prose || !opens_body(line, next)))
                    || indent(line) > indent(lines[0]) =>
            {
                lines.extend(blanks.iter().copied().chain([line]));
            }
            _ => blocks.push(Block {
                path: &excerpt.path,
                start_line: number,
                lines: vec![line],
                weight,
                starts_in_docstring,
            }),
        }
        blanks.clear();
        starts_in_docstring ^= line.matches(DOCSTRING).count() % 2 == 1;
        in_fence ^= line.starts_with("```");
    }
    blocks
}
