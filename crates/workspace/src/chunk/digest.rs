//! The short text that stands for a chunk when it is embedded.
//!
//! Embedding takes time in proportion to length, so this keeps what says most: names as plain
//! words, a signature, and the start of the documentation. Prose gives its headings and opening.

use ibeam_protocol::words;

use super::Piece;
use super::definitions::{self, Definition};
use super::lines::Lines;

const DIGEST_BYTES: usize = 250;
const NAMES_BYTES: usize = 110;
const SIGNATURE_BYTES: usize = 70;
const ENCLOSING_NAMES: usize = 2;

pub(super) fn of(lines: &Lines, piece: &Piece) -> String {
    let mut defined = defined_in(piece);
    // Functions and types come before constants and variables.
    defined.sort_by_key(|definition| !definition.is_major());
    let main = defined.first().filter(|main| main.is_major() || piece.scope.is_empty());
    let members = defined.iter().flat_map(Definition::members).filter(Definition::is_major);
    let named = defined.iter().copied().filter(|each| each.is_major() || piece.scope.is_empty());
    let enclosing = &piece.scope[piece.scope.len().saturating_sub(ENCLOSING_NAMES)..];
    let mut names = enclosing.to_vec();
    names.extend(named.chain(members).map(|definition| lines.of_node(definition.name)));
    names.dedup();

    let mut digest = String::new();
    for name in names {
        let words = words::identifiers(name).flat_map(words::parts);
        append(&mut digest, ", ", words, NAMES_BYTES);
    }
    if let Some(main) = main {
        let limit = digest.len() + SIGNATURE_BYTES;
        append(&mut digest, "\n", signature(lines, main).split_whitespace(), limit);
    }
    let mut described = documentation(lines, piece, main);
    if described.is_empty() {
        // With nothing written about it, the text has to speak for itself.
        let body = main.and_then(Definition::body).map(|body| lines.of_node(body));
        described.push(body.unwrap_or_else(|| without_heading(lines.text(&piece.rows), piece)));
    }
    append(&mut digest, "\n", described.into_iter().flat_map(prose), DIGEST_BYTES);
    if digest.is_empty() {
        let text = lines.text(&piece.rows).trim();
        digest.push_str(&text[..text.floor_char_boundary(DIGEST_BYTES)]);
    }
    digest
}

fn defined_in<'a>(piece: &Piece<'a>) -> Vec<Definition<'a>> {
    // Python and Ruby keep a class's methods one node further down.
    let statements = piece.nodes.iter().flat_map(|node| match node.kind() {
        "block" | "body_statement" => node.named_children(&mut node.walk()).collect(),
        _ => vec![*node],
    });
    statements.filter_map(definitions::find).collect()
}

fn signature<'a>(lines: &Lines<'a>, definition: &Definition) -> &'a str {
    match definition.body() {
        Some(body) => lines.bytes(definition.node.start_byte()..body.start_byte()),
        None => lines.of_node(definition.node).lines().next().unwrap_or_default(),
    }
}

/// The docstring of the main definition, or else the comments just before it. Without such a
/// definition, those that open the piece.
fn documentation<'a>(lines: &Lines<'a>, piece: &Piece, main: Option<&Definition>) -> Vec<&'a str> {
    let own = main.and_then(Definition::body).and_then(definitions::docstring);
    if let Some(docstring) = own {
        return vec![lines.of_node(docstring)];
    }
    let before = match main {
        Some(main) => piece.nodes.partition_point(|node| node.end_byte() <= main.node.start_byte()),
        None => piece.nodes.iter().take_while(|node| definitions::is_preamble(**node)).count(),
    };
    let preamble = piece.nodes[..before].rsplit(|node| !definitions::is_preamble(*node)).next();
    let comments = preamble.into_iter().flatten().filter(|node| definitions::is_comment(**node));
    let mut texts: Vec<_> = comments.map(|comment| lines.of_node(*comment)).collect();
    if texts.is_empty() {
        let opening = piece.nodes.iter().find_map(|node| definitions::docstring(*node));
        texts.extend(opening.map(|docstring| lines.of_node(docstring)));
    }
    texts
}

/// A section's title is already among the names.
fn without_heading<'a>(text: &'a str, piece: &Piece) -> &'a str {
    let title = piece.scope.last().copied().unwrap_or_default();
    let rest = text.trim_start_matches(['#', ' ']).strip_prefix(title);
    rest.filter(|rest| rest.starts_with('\n')).unwrap_or(text)
}

/// The words of a text, without comment markers, quotes and rules.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split_whitespace().map(|word| word.trim_matches(['/', '*', '#', '"', '\'', '`']));
    words.filter(|word| word.contains(char::is_alphanumeric))
}

/// Adds as many whole words as fit within `limit` bytes.
fn append<'a>(
    digest: &mut String,
    separator: &str,
    words: impl Iterator<Item = &'a str>,
    limit: usize,
) {
    let mut separator = if digest.is_empty() { "" } else { separator };
    for word in words {
        let room = limit.saturating_sub(digest.len() + separator.len());
        // Scripts that put no spaces between words have to be cut somewhere.
        let fitting = if word.is_ascii() { word } else { &word[..word.floor_char_boundary(room)] };
        if fitting.is_empty() || fitting.len() > room {
            break;
        }
        digest.extend([separator, fitting]);
        separator = " ";
    }
}
