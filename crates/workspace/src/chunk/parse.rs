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

/// `None` if the language has no grammar, or the text is too much for it.
pub(super) fn parse(language: &Language, text: &str) -> Option<Tree> {
    let grammar = language.grammar?();
    let mut parser = Parser::new();
    parser.set_language(&grammar).ok()?;
    let steps_left = Cell::new(FREE_STEPS + text.len() / BYTES_PER_STEP);
    let take_step = || steps_left.replace(steps_left.get().saturating_sub(1)) > 0;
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
