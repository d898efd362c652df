//! Cuts a file into the pieces that are searched and shown.
//!
//! Invariants: chunks are whole lines, in order, and every line that isn't blank is in exactly one.
//! They depend only on the language and the text, so every client makes the same ones.

mod definitions;
mod digest;
mod guess;
mod lines;
mod markdown;
mod names;
mod parse;
mod syntax;

use std::ops::Range;

use ibeam_protocol::words;
use tree_sitter::Node;

pub use self::guess::name_defined_by;
use self::lines::Lines;
pub use self::parse::{adds_syntax_error, syntax_tree};
use crate::Cleared;
use crate::language::Language;

/// Anything up to this size stays whole.
const WHOLE_BYTES: usize = 1_500;
/// Neighbours are merged up to this size.
const MERGED_BYTES: usize = 750;
/// A heading, signature or closing bracket may take a chunk this far past [`WHOLE_BYTES`].
const SLACK_BYTES: usize = 200;
/// Less than this says too little to be found on its own.
const SCRAP_BYTES: usize = 80;
/// A chunk with more names than this is a table, and only its functions and types are listed.
const MAX_MINOR_NAMES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Counts from 1.
    pub start_line: u32,
    /// Inclusive.
    pub end_line: u32,
    pub text: Cleared,
    /// The short text that is embedded in its place.
    pub digest: Cleared,
    /// What it defines.
    pub names: Vec<Cleared>,
}

/// `path` gives only the language.
pub fn chunks(path: &str, text: &Cleared) -> Vec<Chunk> {
    chunks_with_pauses(path, text, || ())
}

/// A large file takes long, so `pause` is called all through it, and may sleep.
pub fn chunks_with_pauses(path: &str, text: &Cleared, pause: fn()) -> Vec<Chunk> {
    let language = Language::of(path);
    let lines = Lines::new(text.as_str());
    let tree = parse::parse(language, text.as_str(), pause);
    let pieces = match &tree {
        Some(tree) if language.is_markdown() => markdown::pieces(&lines, tree.root_node()),
        Some(tree) => syntax::pieces(&lines, tree.root_node()),
        None => Piece::new(lines.all(), &[]).by_paragraphs(&lines),
    };
    let code = tree.as_ref().filter(|_| !language.is_markdown());
    let mut names =
        code.map(|it| names::defined_in(it.root_node())).unwrap_or_default().into_iter().peekable();
    let guess = if language.is_markdown() { guess::name_in_heading } else { name_defined_by };
    let chunks = merge(&lines, pieces).into_iter().map(|piece| {
        pause();
        let is_here = |name: &names::Name| name.node.start_position().row < piece.rows.end;
        let mut own: Vec<_> = std::iter::from_fn(|| names.next_if(is_here)).collect();
        if own.len() > MAX_MINOR_NAMES {
            own.retain(|name| name.is_major);
        }
        let unparsed =
            if code.is_none() && !language.is_prose() { lines.text(&piece.rows) } else { "" };
        let guessed = unparsed.lines().filter_map(guess).take(MAX_MINOR_NAMES);
        let own = own.iter().map(|name| lines.of_node(name.node)).chain(guessed);
        Chunk {
            start_line: piece.rows.start as u32 + 1,
            end_line: piece.rows.end as u32,
            text: text.excerpt(lines.text(&piece.rows)),
            digest: text.excerpt(digest::of(&lines, &piece)),
            names: own
                .filter(|name| words::is_identifier(name))
                .map(|it| text.excerpt(it))
                .collect(),
        }
    });
    chunks.collect()
}

/// A run of lines on its way to being a chunk, or part of one.
struct Piece<'a> {
    /// Counts from 0.
    rows: Range<usize>,
    /// The names of the definitions or sections that it is part of, outermost first.
    scope: Vec<&'a str>,
    /// The code in it, where that is known.
    nodes: Vec<Node<'a>>,
    /// It only introduces what follows, as a heading or a signature does.
    is_lead_in: bool,
}

impl<'a> Piece<'a> {
    fn new(rows: Range<usize>, scope: &[&'a str]) -> Self {
        Self { rows, scope: scope.to_vec(), nodes: Vec::new(), is_lead_in: false }
    }

    /// Cuts without syntax: at blank lines, and between the lines of a paragraph that is too long.
    fn by_paragraphs(&self, lines: &Lines) -> Vec<Self> {
        let starts = self.rows.clone().filter(|&row| lines.starts_paragraph(row));
        let parts = lines::cut(&self.rows, starts).into_iter().flat_map(|paragraph| {
            let is_long = lines.size(&paragraph) > WHOLE_BYTES;
            lines::cut(&paragraph, paragraph.clone().filter(|_| is_long))
        });
        parts.map(|rows| Self::new(rows, &self.scope)).collect()
    }

    fn can_take(&self, next: &Self, lines: &Lines) -> bool {
        let size = lines.size(&(self.rows.start..next.rows.end));
        // A lone word, such as `<?php`, is of no use as a chunk.
        let is_lone_word = lines.text(&self.rows).split_whitespace().nth(1).is_none();
        let leads_in = self.is_lead_in || (is_lone_word && !next.is_lead_in);
        let belong_together = (leads_in && next.scope.starts_with(&self.scope))
            || lines.only_close_brackets(&next.rows);
        (belong_together && size <= WHOLE_BYTES + SLACK_BYTES)
            || (self.scope == next.scope && !next.is_lead_in && size <= MERGED_BYTES)
    }
}

fn merge<'a>(lines: &Lines, pieces: Vec<Piece<'a>>) -> Vec<Piece<'a>> {
    let mut merged: Vec<Piece> = Vec::new();
    for mut piece in pieces {
        piece.rows = lines.trim(&piece.rows);
        match merged.last_mut() {
            _ if piece.rows.is_empty() => {}
            Some(last) if last.can_take(&piece, lines) => {
                if last.is_lead_in {
                    last.scope = piece.scope;
                }
                last.is_lead_in &= piece.is_lead_in;
                last.rows.end = piece.rows.end;
                last.nodes.append(&mut piece.nodes);
            }
            _ => merged.push(piece),
        }
    }
    // What is left over between large parts of one definition joins the part before it.
    merged.dedup_by(|scrap, kept| {
        let joins = lines.size(&scrap.rows) < SCRAP_BYTES
            && !scrap.scope.is_empty()
            && scrap.scope == kept.scope
            && lines.size(&(kept.rows.start..scrap.rows.end)) <= WHOLE_BYTES + SLACK_BYTES;
        if joins {
            kept.rows.end = scrap.rows.end;
            kept.nodes.append(&mut scrap.nodes);
        }
        joins
    });
    merged
}
