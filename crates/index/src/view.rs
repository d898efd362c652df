//! The files of one snapshot, by the numbers that their chunks have in one catalog.

use std::collections::HashMap;
use std::ops::Range;

use ibeam_protocol::Id;

pub struct View {
    /// In the order of their chunks, so that a scan moves forwards through memory.
    files: Vec<(Id, Range<usize>)>,
    by_id: HashMap<Id, Range<usize>>,
}

impl View {
    pub fn new(by_id: HashMap<Id, Range<usize>>) -> Self {
        let mut files: Vec<_> = by_id.iter().map(|(id, chunks)| (*id, chunks.clone())).collect();
        files.sort_unstable_by_key(|(_, chunks)| (chunks.start, chunks.end));
        Self { files, by_id }
    }

    pub fn files(&self) -> impl Iterator<Item = (Id, Range<usize>)> {
        self.files.iter().cloned()
    }

    pub fn chunks(&self) -> impl Iterator<Item = usize> {
        self.files().flat_map(|(_, chunks)| chunks)
    }

    /// Empty for a file that is not in the snapshot.
    pub fn chunks_of(&self, file: Id) -> Range<usize> {
        self.by_id.get(&file).cloned().unwrap_or_default()
    }

    /// Every chunk's number is below this.
    pub fn end(&self) -> usize {
        self.files.last().map_or(0, |(_, chunks)| chunks.end)
    }
}
