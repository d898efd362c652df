//! Reads the user's files, under one policy.
//!
//! A [`Policy`] decides which files may be read, and is the only source of [`Cleared`] text. A
//! [`Scanner`] applies the same rules to build the Merkle [`Tree`], and [`chunks`] cuts a file up
//! for the index. Nothing here writes a file or knows of the network.

mod chunk;
mod cleared;
mod content;
mod explain;
mod folder_watch;
pub mod git;
mod guard;
mod identity;
mod ignore_file;
mod language;
mod listing;
mod names;
mod paths;
mod policy;
mod rules;
mod scan;
mod secrets;
mod survey;
mod withheld;
mod workspace;

pub use chunk::{
    Chunk, adds_syntax_error, chunks, chunks_with_pauses, name_defined_by, syntax_tree,
};
pub use cleared::{Cleared, PLACEHOLDER_OPENING, Secret, SourceFile, placeholders};
pub use explain::{Explanation, Standing};
pub use folder_watch::{FolderWatch, Interest};
pub use guard::{GUARDED_ENDINGS, Guard};
pub use identity::Origins;
pub use ignore_file::Rule;
pub use language::language_of;
pub use paths::follow_links;
pub use policy::{Located, Policy};
pub use scan::{Changes, Difference, Folder, IndexedFile, Scanner, Skipped, Tree};
pub use secrets::KnownSecrets;
pub use survey::{Hidden, Survey};
pub use tree_sitter::Node as SyntaxNode;
pub use withheld::{SkipReason, Withheld};
pub use workspace::Workspace;

/// Part of every file's id. Raise it when the same bytes would give other chunks: after a change
/// to clearing, chunking, digests or a grammar.
const RECIPE: u32 = 1;
