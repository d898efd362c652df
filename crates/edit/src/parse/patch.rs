//! The `*** Begin Patch` form.

use super::{Edit, Step, rows};
use crate::EditError;
use crate::hunk::Hunk;

pub(super) fn opens(line: &str) -> bool {
    line.trim_end() == "*** Begin Patch"
}

pub(super) fn read<'a>(lines: &[&'a str], edit: &mut Edit<'a>) -> Result<(), EditError> {
    let (mut position, mut open_at) = (0, None);
    while let Some(&line) = lines.get(position) {
        position += 1;
        let malformed = |cause| EditError::Malformed { line: position, cause };
        if opens(line) {
            open_at = Some(position);
        } else if line.trim_end() == "*** End Patch" {
            open_at = None;
        } else if open_at.is_some() && !line.trim().is_empty() {
            let unknown =
                || malformed("expected *** Add File:, *** Update File: or *** Delete File:");
            let (action, path) = directive(line).ok_or_else(unknown)?;
            let rest = &lines[position..];
            let mut body =
                &rest[..rest.iter().position(|line| ends_file(line)).unwrap_or(rest.len())];
            let length = body.len();
            let file = edit.file(Some(path.to_owned()));
            match action {
                "Add File" => file.steps.push(Step::Create(added(body))),
                "Delete File" => file.steps.push(Step::Delete),
                "Update File" => {
                    if let Some(("Move to", path)) = body.first().and_then(|line| directive(line)) {
                        (file.moves_to, body) = (Some(path.to_owned()), &body[1..]);
                    }
                    file.steps.push(Step::Hunks(hunks(body)));
                }
                _ => return Err(unknown()),
            }
            position += length;
        }
    }
    let cause = "this patch has no *** End Patch line, so it may have been cut off";
    open_at.map_or(Ok(()), |line| Err(EditError::Malformed { line, cause }))
}

fn directive(line: &str) -> Option<(&str, &str)> {
    let (action, path) = line.strip_prefix("*** ")?.split_once(':')?;
    Some((action, path.trim()))
}

fn ends_file(line: &str) -> bool {
    line.starts_with("*** ") && !line.starts_with("*** Move to:") && !is_end_of_file(line)
}

fn is_end_of_file(line: &str) -> bool {
    line.trim_end() == "*** End of File"
}

fn added<'a>(body: &[&'a str]) -> Vec<&'a str> {
    let end = body.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
    body[..end].iter().map(|line| line.strip_prefix('+').unwrap_or(line)).collect()
}

fn hunks<'a>(mut body: &[&'a str]) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    while !body.is_empty() {
        let (headings, rest) =
            body.split_at(body.iter().take_while(|it| it.starts_with("@@")).count());
        let (lines, rest) =
            rest.split_at(rest.iter().take_while(|it| !it.starts_with("@@")).count());
        let scopes = headings.iter().map(|line| line.trim_matches('@').trim());
        hunks.push(Hunk {
            rows: rows(lines),
            stated_start: None,
            scopes: scopes.filter(|scope| !scope.is_empty()).collect(),
            is_at_end: lines.iter().any(|line| is_end_of_file(line)),
        });
        body = rest;
    }
    hunks.retain(|hunk| !hunk.rows.is_empty());
    hunks
}
