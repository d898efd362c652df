//! The files that a small model may choose from, each with the region that it would rewrite.

use ibeam_protocol::agent::{Excerpt, Task};
use ibeam_protocol::tools::Tool;

const MAX_CANDIDATES: usize = 4;
/// Past this, a small model starts dropping lines, and takes minutes.
const MAX_REGION_LINES: u32 = 40;
const WHOLE_FILE_LINES: u32 = 25;
const PREVIEW_BYTES: usize = 100;

pub(super) struct Candidate {
    pub(super) path: String,
    pub(super) preview: String,
    lines: (u32, u32),
}

impl Candidate {
    pub(super) fn read(self) -> Tool {
        let (start, end) = self.lines;
        Tool::ReadFile { path: self.path, start_line: Some(start), end_line: Some(end) }
    }

    fn of(excerpt: &Excerpt) -> Self {
        let (start, end) = match excerpt.file_lines {
            ..=WHOLE_FILE_LINES => (1, WHOLE_FILE_LINES),
            _ => (excerpt.start_line, excerpt.end_line),
        };
        let first = excerpt.text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("");
        Self {
            path: excerpt.path.clone(),
            preview: first[..first.floor_char_boundary(PREVIEW_BYTES)].to_owned(),
            lines: (start, end.min(start.saturating_add(MAX_REGION_LINES - 1))),
        }
    }
}

pub(super) fn candidates(task: &Task) -> Vec<Candidate> {
    let mut files: Vec<Candidate> = Vec::new();
    for excerpt in task.hits.iter().chain(&task.open_files) {
        if files.len() < MAX_CANDIDATES && files.iter().all(|file| file.path != excerpt.path) {
            files.push(Candidate::of(excerpt));
        }
    }
    files
}
