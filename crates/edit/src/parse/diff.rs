//! Unified diffs. Their counts are often wrong, so a hunk runs until something else begins.

use super::{Edit, Step, is_fence, rows};
use crate::EditError;
use crate::hunk::{Hunk, Row};

const NO_FILE: &str = "/dev/null";
/// What git can say that is not about a file's lines.
const UNSUPPORTED: [&str; 5] =
    ["rename from ", "copy from ", "old mode ", "Binary files ", "GIT binary"];

pub(super) fn opens(line: &str) -> bool {
    line.strip_prefix("@@").is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

#[derive(Default)]
struct File<'a> {
    old_path: Option<&'a str>,
    new_path: Option<&'a str>,
    hunks: Vec<Hunk<'a>>,
    ends_in_newline: Option<bool>,
}

pub(super) fn read<'a>(lines: &[&'a str], edit: &mut Edit<'a>) -> Result<(), EditError> {
    let (mut file, mut position) = (File::default(), 0);
    while let Some(&line) = lines.get(position) {
        if let Some((old, new)) = header(&lines[position..]) {
            let next = File { old_path: Some(old), new_path: Some(new), ..File::default() };
            std::mem::replace(&mut file, next).add_to(edit);
            position += 2;
        } else if opens(line) {
            let body = body(line, &lines[position + 1..]);
            file.add_hunk(line, body);
            position += 1 + body.len();
        } else if UNSUPPORTED.iter().any(|start| line.starts_with(start)) {
            let cause = "renames, modes and binary files are not supported in a diff";
            return Err(EditError::Malformed { line: position + 1, cause });
        } else {
            position += 1;
        }
    }
    file.add_to(edit);
    Ok(())
}

fn header<'a>(lines: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let [old, new, hunk, ..] = lines else { return None };
    // A tab starts the file's date.
    let path = |text: &'a str| text.split('\t').next().unwrap_or(text).trim().trim_matches('"');
    opens(hunk).then_some((path(old.strip_prefix("--- ")?), path(new.strip_prefix("+++ ")?)))
}

/// The start, from 1, and the length of the old side, as in `@@ -12,3 +12,4 @@`.
fn old_range(heading: &str) -> Option<(usize, usize)> {
    let range = heading.split(' ').nth(1)?.strip_prefix('-')?;
    let (start, length) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

fn body<'a, 'b>(heading: &str, rest: &'b [&'a str]) -> &'b [&'a str] {
    let mut old_lines = 0;
    let end = (0..rest.len()).find(|&position| {
        let line = rest[position];
        old_lines += usize::from(!line.starts_with(['+', '\\']));
        // Changing `-- a` to `++ b` looks like a header. Only the count can tell.
        let is_last_row = old_range(heading).is_some_and(|(_, length)| length == old_lines);
        let is_header = header(&rest[position..])
            .is_some_and(|(old, new)| !is_last_row || old.get(1..) == new.get(1..));
        opens(line) || is_fence(line) || line.starts_with("diff ") || is_header
    });
    &rest[..end.unwrap_or(rest.len())]
}

impl<'a> File<'a> {
    fn add_hunk(&mut self, heading: &str, body: &[&'a str]) {
        for pair in body.windows(2).filter(|pair| pair[1].starts_with("\\ ")) {
            self.ends_in_newline = Some(pair[0].starts_with('-'));
        }
        let stated_start = old_range(heading).and_then(|(start, _)| start.checked_sub(1));
        self.hunks.push(Hunk { rows: rows(body), stated_start, ..Hunk::default() });
    }

    fn add_to(self, edit: &mut Edit<'a>) {
        if self.hunks.is_empty() {
            return;
        }
        let (is_new, is_deleted) = (self.old_path == Some(NO_FILE), self.new_path == Some(NO_FILE));
        let path = match (self.old_path, self.new_path) {
            (Some(old), _) if is_deleted => Some(old.strip_prefix("a/").unwrap_or(old)),
            (Some(old), Some(new)) if old != new => Some(new.strip_prefix("b/").unwrap_or(new)),
            (_, new) => new,
        };
        let steps = &mut edit.file(path.map(str::to_owned)).steps;
        if is_new {
            let lines = self.hunks.iter().flat_map(|hunk| &hunk.rows).filter_map(|row| match row {
                Row::Added(line) | Row::Kept(line) => Some(*line),
                Row::Removed(_) => None,
            });
            steps.push(Step::Create(lines.collect()));
        } else {
            steps.push(Step::Hunks(self.hunks));
        }
        steps.extend(self.ends_in_newline.map(Step::EndInNewline));
        steps.extend(is_deleted.then_some(Step::DeleteEmptied));
    }
}
