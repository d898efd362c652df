//! Merges a model's edit into a file's text. Internal to ibeam.
//!
//! A model sees a file as tidy text: no BOM, LF endings, and U+FFFD for bytes that aren't UTF-8.
//! [`replace`] and [`rewrite`] edit that text, and [`to_bytes`] carries the result over to the file.
//!
//! Invariant: lines that an edit does not change come back byte for byte, endings included. An
//! edit that fits two places is refused. No I/O happens here.

mod bytes;
mod elision;
mod text;

pub use bytes::to_bytes;
pub use text::{replace, rewrite};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("`old` is empty, so nothing was changed; give the text to replace, or use write_file")]
    EmptyTarget,
    #[error(
        "`old` is not in the file, so nothing was changed; read the file again and copy the text \
         exactly, with its indentation and without line numbers"
    )]
    NotFound,
    #[error(
        "`old` fits at line {first} and at line {second}, so nothing was changed; \
         add a nearby line that only one of them has, such as the function's signature"
    )]
    Ambiguous { first: usize, second: usize },
    #[error(
        "line {line} of the new text is a comment that stands for code left out, so nothing was \
         changed; write that code in full, or use replace_text on just the part that changes"
    )]
    Elided { line: usize },
    #[error(
        "the edit moves or copies bytes that are not UTF-8 (shown as \u{fffd}) near line {line}, \
         so nothing was changed; leave them where they are"
    )]
    UndecodableBytes { line: usize },
}
