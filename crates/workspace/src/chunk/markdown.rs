//! Cuts Markdown by section, and a long section between its blocks.

use tree_sitter::Node;

use super::lines::{self, Lines, rows_of};
use super::{Piece, WHOLE_BYTES};

pub(super) fn pieces<'a>(lines: &Lines<'a>, root: Node<'a>) -> Vec<Piece<'a>> {
    let blocks = blocks(root);
    let sections: Vec<_> = blocks.chunk_by(|_, next| level(*next).is_none()).collect();
    let mut headings: Vec<(usize, &str)> = Vec::new();
    let mut pieces = Vec::new();
    let mut rest = lines.all();
    for (position, section) in sections.iter().enumerate() {
        let end = sections.get(position + 1).map_or(rest.end, |next| rows_of(next[0]).start);
        let rows = rest.start..end.clamp(rest.start, rest.end);
        rest.start = rows.end;

        let level = level(section[0]);
        if let Some(level) = level {
            let title = section[0].child_by_field_name("heading_content");
            headings.retain(|&(outer, _)| outer < level);
            headings.push((level, title.map_or("", |title| lines.of_node(title).trim())));
        }
        let scope: Vec<_> = headings.iter().map(|&(_, title)| title).collect();

        let is_long = lines.size(&rows) > WHOLE_BYTES;
        let starts = section.iter().filter(|_| is_long).map(|block| rows_of(*block).start);
        for (part, rows) in lines::cut(&rows, starts).into_iter().enumerate() {
            let is_lead_in = level.is_some() && part == 0 && (is_long || section.len() == 1);
            let piece = Piece { is_lead_in, ..Piece::new(rows, &scope) };
            if lines.size(&piece.rows) > WHOLE_BYTES {
                pieces.extend(piece.by_paragraphs(lines));
            } else {
                pieces.push(piece);
            }
        }
    }
    pieces.extend(Piece::new(rest, &[]).by_paragraphs(lines));
    pieces
}

/// Headings, paragraphs, lists and the like, in order. The grammar's own sections are flattened
/// because underlined headings don't open one.
fn blocks(root: Node) -> Vec<Node> {
    let mut blocks = Vec::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if node == root || node.kind() == "section" {
            let inside: Vec<_> = node.named_children(&mut node.walk()).collect();
            pending.extend(inside.into_iter().rev());
        } else {
            blocks.push(node);
        }
    }
    blocks
}

/// `None` unless it is a heading.
fn level(block: Node) -> Option<usize> {
    if !block.kind().ends_with("_heading") {
        return None;
    }
    // The marker's kind is like `atx_h2_marker` or `setext_h1_underline`.
    block
        .children(&mut block.walk())
        .find_map(|part| part.kind().split_once("_h")?.1.get(..1)?.parse().ok())
}
