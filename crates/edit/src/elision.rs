//! Spots comments such as `// ... existing code ...`, which must never replace code.

use std::collections::HashSet;

use crate::EditError;

const OPENERS: [&str; 8] = ["//", "#", "/*", "{/*", "<!--", "--", ";", "["];
const LEFT_OUT: [&str; 7] =
    ["existing", "rest of", "unchanged", "remaining", "omitted", "same as", "as before"];
const SUBJECTS: [&str; 4] = ["rest of", "existing code", "remaining code", "everything else"];
const VERDICTS: [&str; 3] = ["unchanged", "the same", "omitted"];

/// Refuses a new marker in an edit that also drops lines, which the marker then stands for.
pub(crate) fn refuse_elisions(old: &str, new: &str) -> Result<(), EditError> {
    let old_lines: HashSet<_> = old.lines().map(str::trim).collect();
    let new_lines: HashSet<_> = new.lines().map(str::trim).collect();
    if old_lines.is_subset(&new_lines) {
        return Ok(());
    }
    match new.lines().map(str::trim).position(|line| is_marker(line) && !old_lines.contains(line)) {
        Some(position) => Err(EditError::Elided { line: position + 1 }),
        None => Ok(()),
    }
}

fn is_marker(line: &str) -> bool {
    let line = line.to_lowercase().replace('…', "...");
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| line.contains(phrase));
    let is_comment = OPENERS.iter().any(|opener| line.starts_with(opener));
    let has_dots = line.starts_with("... ") || (is_comment && line.contains("..."));
    (has_dots && has_any(&LEFT_OUT)) || (is_comment && has_any(&SUBJECTS) && has_any(&VERDICTS))
}
