//! A text addressed by rows, which count from 0.

use std::ops::Range;

use tree_sitter::Node;

pub(super) struct Lines<'a> {
    source: &'a str,
    /// Where each row starts, and then where the text ends.
    offsets: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a str) -> Self {
        let ends = source.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { source, offsets: std::iter::once(0).chain(ends).collect() }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.offsets.len() - 1
    }

    pub fn text(&self, rows: &Range<usize>) -> &'a str {
        self.bytes(self.offsets[rows.start]..self.offsets[rows.end])
    }

    pub fn bytes(&self, range: Range<usize>) -> &'a str {
        self.source.get(range).unwrap_or_default()
    }

    pub fn of_node(&self, node: Node) -> &'a str {
        self.bytes(node.byte_range())
    }

    /// Without the blank rows at either end.
    pub fn trim(&self, rows: &Range<usize>) -> Range<usize> {
        let mut filled = rows.clone().filter(|&row| !self.is_blank(row));
        match filled.next() {
            Some(first) => first..filled.next_back().unwrap_or(first) + 1,
            None => rows.start..rows.start,
        }
    }

    /// In bytes, once trimmed.
    pub fn size(&self, rows: &Range<usize>) -> usize {
        self.text(&self.trim(rows)).len()
    }

    pub fn starts_paragraph(&self, row: usize) -> bool {
        row > 0 && self.is_blank(row - 1) && !self.is_blank(row)
    }

    pub fn only_close_brackets(&self, rows: &Range<usize>) -> bool {
        let closes = |word: &str| word == "end" || word.chars().all(|next| ")]};,".contains(next));
        self.text(rows).split_whitespace().all(closes)
    }

    fn is_blank(&self, row: usize) -> bool {
        self.text(&(row..row + 1)).trim_start().is_empty()
    }
}

/// Divides `rows` at those of the ascending `starts` that fall inside it.
pub(super) fn cut(rows: &Range<usize>, starts: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut rest = rows.clone();
    for start in starts {
        if rest.start < start && start < rest.end {
            parts.push(rest.start..start);
            rest.start = start;
        }
    }
    parts.push(rest);
    parts
}

/// The rows that a node has text on.
pub(super) fn rows_of(node: Node) -> Range<usize> {
    let (start, end) = (node.start_position(), node.end_position());
    start.row..(end.row + usize::from(end.column > 0)).max(start.row + 1)
}
