//! The edit that follows from the user's latest changes.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Tab;

/// Applies to the buffer as it was when this was returned.
#[derive(Clone, Debug, PartialEq)]
pub struct NextEdit {
    pub path: PathBuf,
    /// In order, apart, and as small as reads well. They are accepted together.
    pub replacements: Vec<(Range<usize>, String)>,
}

#[derive(Default)]
pub(super) struct NextEdits {}

#[allow(unused_variables)]
impl Tab {
    /// Nothing if the buffer changes first.
    pub async fn next_edit(self: &Arc<Self>, path: &Path, cursor: usize) -> Option<NextEdit> {
        None
    }

    /// As [`Self::next_edit`], but it never asks a model.
    pub async fn known_next_edit(self: &Arc<Self>, path: &Path, cursor: usize) -> Option<NextEdit> {
        None
    }

    /// The user turned down the latest proposal, so it is not made again.
    pub fn dismiss_next_edit(&self) {}
}
