//! Parses with a bound on the work. The bound counts steps and not time, so that a slow machine
//! gives up on exactly the same files as a fast one.

use std::cell::Cell;
use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::language::Language;

/// Text is handed over in small slices, so that a lexer that keeps rereading it is charged too.
const SLICE_BYTES: usize = 1024;
/// A step is one slice, or a hundred of the parser's operations.
const BYTES_PER_STEP: usize = 8;
const FREE_STEPS: usize = 200;
/// Under a millisecond's work, yet seldom enough for many threads to share what they look at.
const STEPS_PER_PAUSE: usize = 32;

/// `None` if the language has no grammar, or the text is too much for it.
pub(super) fn parse(language: &Language, text: &str, pause: fn()) -> Option<Tree> {
    let grammar = language.grammar?();
    let mut parser = Parser::new();
    parser.set_language(&grammar).ok()?;
    let steps_left = Cell::new(FREE_STEPS + text.len() / BYTES_PER_STEP);
    let take_step = || {
        if steps_left.get().is_multiple_of(STEPS_PER_PAUSE) {
            pause();
        }
        steps_left.replace(steps_left.get().saturating_sub(1)) > 0
    };
    let mut read = |offset: usize, _| {
        let rest = text.as_bytes().get(offset..).filter(|_| take_step()).unwrap_or_default();
        &rest[..rest.len().min(SLICE_BYTES)]
    };
    let mut progress = |_: &ParseState| match take_step() {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    parser.parse_with_options(&mut read, None, Some(options)).filter(|_| steps_left.get() > 0)
}

/// Whether `after` has more errors than `before`, by the grammar that `path` implies. A file that
/// could not be parsed at all before has nothing to lose.
pub fn adds_syntax_error(path: &str, before: &str, after: &str) -> bool {
    let errors = |text| syntax_tree(path, text).map(|tree| count_errors(&tree));
    errors(before).is_some_and(|before| errors(after).is_none_or(|after| after > before))
}

/// Without recursion, since a tree may be very deep.
fn count_errors(tree: &Tree) -> usize {
    let (mut waiting, mut errors) = (vec![tree.root_node()], 0);
    while let Some(node) = waiting.pop() {
        let known = waiting.len();
        waiting.extend(node.children(&mut node.walk()).filter(|child| child.has_error()));
        // A missing token that the grammar hides has no node, and shows only in its parent.
        errors += usize::from(node.is_error() || (node.has_error() && waiting.len() == known));
    }
    errors
}

/// By the grammar that `path` implies. `None` if there is none, or the text is too much for it.
pub fn syntax_tree(path: &str, text: &str) -> Option<Tree> {
    parse(Language::of(path), text, || ())
}
