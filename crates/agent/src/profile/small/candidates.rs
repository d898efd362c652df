//! The places that a small model may be asked to change.

use ibeam_protocol::agent::{Excerpt, Task};
use ibeam_protocol::tools::Tool;
use ibeam_protocol::words::{self, Mentions, is_prose_file};

use super::region::regions;

const PREVIEW_BYTES: usize = 100;
/// Enough of a file's end to stand in it only once.
const ENDING_LINES: u32 = 10;

pub(super) struct Candidate {
    pub(super) path: String,
    pub(super) preview: String,
    /// `None` for a file that is to be created.
    lines: Option<(u32, u32)>,
}

impl Candidate {
    pub(super) fn place(&self) -> String {
        match self.lines {
            Some((start, end)) => format!("{}:{start}-{end}", self.path),
            None => format!("{}, a new file", self.path),
        }
    }

    /// A new file is read too: search may have missed it, and it must not be overwritten unread.
    pub(super) fn read(self) -> Tool {
        let (start_line, end_line) = self.lines.unzip();
        Tool::ReadFile { path: self.path, start_line, end_line }
    }
}

/// The likeliest first. A file may have several. `written` is what an earlier turn wrote.
pub(super) fn candidates(task: &Task, written: Option<&Excerpt>) -> Vec<Candidate> {
    let instruction = &task.instruction;
    // It doesn't say where the file ends.
    let written = written.filter(|it| !is_appending(instruction, &it.path));
    let mut excerpts: Vec<&Excerpt> =
        written.into_iter().chain(&task.hits).chain(&task.open_files).collect();
    let mentions = Mentions::new(instruction);
    let mut named = excerpts.clone();
    named.retain(|excerpt| mentions.names(&excerpt.path));
    if let Some(path) = file_to_create(instruction)
        && !named.iter().any(|excerpt| excerpt.path.ends_with(path))
    {
        return vec![Candidate { path: path.into(), preview: "(new)".into(), lines: None }];
    }
    // A bare name may fit many files, of which search ranked the likeliest first.
    let name = |path: &str| path.rsplit('/').next().map(str::to_owned);
    let first_so_named =
        |path| named.iter().find(|it| name(&it.path) == name(path)).map(|it| &it.path);
    if !named.is_empty() {
        excerpts.retain(|excerpt| first_so_named(&excerpt.path) == Some(&excerpt.path));
    }

    let likeliest = regions(instruction, &excerpts).into_iter();
    let candidates = likeliest.map(|region| {
        let file = task.hits.iter().chain(&task.open_files).find(|it| it.path == region.path);
        let lines = match file.map(|excerpt| excerpt.file_lines) {
            Some(last) if is_appending(instruction, &region.path) => {
                (last.saturating_sub(ENDING_LINES) + 1, last)
            }
            _ => (region.start_line, region.end_line),
        };
        // A file that only an earlier turn showed may have been hidden since.
        let line = file.map_or("(just changed)", |_| &region.best_line);
        let preview = line[..line.floor_char_boundary(PREVIEW_BYTES)].to_owned();
        Candidate { path: region.path, preview, lines: Some(lines) }
    });
    candidates.collect()
}

/// Whether the task adds to a prose file, and names no place in it but its end.
pub(super) fn is_appending(instruction: &str, path: &str) -> bool {
    const PLACES: [&str; 9] =
        ["under", "below", "after", "above", "before", "top", "start", "beginning", "list"];
    let instruction = instruction.to_lowercase();
    let has_any = |wanted: &[&str]| words::identifiers(&instruction).any(|it| wanted.contains(&it));
    is_prose_file(path) && has_any(&["add", "append"]) && !has_any(&PLACES)
}

/// The file in a task such as "create hello.py, which…" or "add a new file docs/faq.md".
fn file_to_create(instruction: &str) -> Option<&str> {
    const NOUNS: [&str; 3] = ["file", "script", "module"];
    const LEAD_INS: [&str; 6] = ["a", "an", "the", "new", "called", "named"];
    let tokens: Vec<_> = instruction
        .split_whitespace()
        .map(|it| it.trim_matches([',', ':', '`', '"', '\'']))
        .collect();
    let (verb, rest) = tokens.split_first()?;
    let position = rest.iter().position(|it| !LEAD_INS.contains(it) && !NOUNS.contains(it))?;
    // "Add self.timeout" names no file.
    let is_creating = match verb.to_lowercase().as_str() {
        "create" => true,
        "add" | "write" | "make" => rest[..position].iter().any(|token| NOUNS.contains(token)),
        _ => false,
    };
    Some(rest[position].trim_end_matches('.')).filter(|name| is_creating && name.contains('.'))
}
