//! Cuts code along its syntax tree, in the same way for every grammar.
//!
//! A piece that is too large has its largest node replaced by that node's children, and is then cut
//! wherever two nodes don't share a line. Comments and decorators stay with what follows them.

use tree_sitter::Node;

use super::definitions::{self, is_preamble};
use super::lines::{Lines, rows_of};
use super::{Piece, SCRAP_BYTES, SLACK_BYTES, WHOLE_BYTES};

/// Syntax nested more deeply than this says little about where to cut.
const MAX_DEPTH: usize = 48;

pub(super) fn pieces<'a>(lines: &Lines<'a>, root: Node<'a>) -> Vec<Piece<'a>> {
    let top_level = Piece { nodes: children(root), ..Piece::new(lines.all(), &[]) };
    let mut pending: Vec<_> =
        between_nodes(top_level).into_iter().rev().map(|top| (top, 0)).collect();
    let mut pieces = Vec::new();
    while let Some((piece, depth)) = pending.pop() {
        if lines.size(&piece.rows) <= WHOLE_BYTES || lines.trim(&piece.rows).len() == 1 {
            pieces.push(piece);
        } else if depth < MAX_DEPTH
            && let Some(parts) = without_preamble(lines, &piece).or_else(|| opened(lines, &piece))
        {
            pending.extend(parts.into_iter().rev().map(|part| (part, depth + 1)));
        } else {
            pieces.extend(piece.by_paragraphs(lines));
        }
    }
    pieces
}

/// Parts a definition from its comments, if that is enough to keep it whole.
fn without_preamble<'a>(lines: &Lines<'a>, piece: &Piece<'a>) -> Option<Vec<Piece<'a>>> {
    let first = piece.nodes.iter().position(|node| !definitions::is_comment(*node))?;
    let (comments, code) = piece.nodes.split_at(first);
    let row = rows_of(code[0]).start;
    let (above, below) = (piece.rows.start..row, row..piece.rows.end);
    if comments.is_empty()
        || above.is_empty()
        || below.is_empty()
        || lines.size(&below) > WHOLE_BYTES
    {
        return None;
    }
    let mut scope = piece.scope.clone();
    let defined = definitions::find(code[0]).map(|definition| definition.name);
    scope.extend(defined.map(|name| lines.of_node(name)));
    Some(vec![
        Piece { nodes: comments.to_vec(), ..Piece::new(above, &scope) },
        Piece { nodes: code.to_vec(), ..Piece::new(below, &piece.scope) },
    ])
}

fn opened<'a>(lines: &Lines<'a>, piece: &Piece<'a>) -> Option<Vec<Piece<'a>>> {
    let nodes = piece.nodes.iter().copied().enumerate();
    let divisible = nodes.filter(|(_, node)| node.child_count() > 0 && rows_of(*node).len() > 1);
    let (position, largest) = divisible.max_by_key(|(_, node)| node.byte_range().len())?;

    let mut whole =
        Piece { nodes: piece.nodes.clone(), ..Piece::new(piece.rows.clone(), &piece.scope) };
    whole.nodes.splice(position..=position, children(largest));
    let name = definitions::name(largest);
    whole.scope.extend(name.map(|name| lines.of_node(name)));

    let mut parts = between_nodes(whole);
    let opens_definition = name.is_some() || piece.is_lead_in;
    if let Some(first) = parts.first_mut() {
        // A part that is still too large hands the mark on to its own first part.
        let size = lines.size(&first.rows);
        first.is_lead_in = size < SCRAP_BYTES
            || (opens_definition && !(SLACK_BYTES..=WHOLE_BYTES).contains(&size));
    }
    Some(parts)
}

/// Divides a piece's rows among its nodes.
fn between_nodes(piece: Piece) -> Vec<Piece> {
    let mut parts = Vec::new();
    let mut current = Piece::new(piece.rows.clone(), &piece.scope);
    let mut next_free_row = piece.rows.start;
    let mut only_preamble = true;
    for node in piece.nodes {
        let rows = rows_of(node);
        let is_introduced = only_preamble && rows.start == next_free_row;
        let is_apart = !current.nodes.is_empty() && rows.start >= next_free_row && !is_introduced;
        if is_apart && current.rows.start < rows.start && rows.start < piece.rows.end {
            current.rows.end = rows.start;
            parts.push(current);
            current = Piece::new(rows.start..piece.rows.end, &piece.scope);
            only_preamble = true;
        }
        only_preamble &= is_preamble(node);
        next_free_row = next_free_row.max(rows.end);
        current.nodes.push(node);
    }
    parts.push(current);
    parts
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}
