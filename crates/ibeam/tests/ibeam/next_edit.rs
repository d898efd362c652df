//! Next edits.
