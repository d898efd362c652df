//! Spots comments such as `// ... existing code ...`, which must never replace code.

use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::EditError;

const OPENERS: [&str; 8] = ["//", "#", "/*", "{/*", "<!--", "--", ";", "["];
const LEFT_OUT: [&str; 9] = [
    "existing code",
    "previous code",
    "rest of",
    "unchanged",
    "remaining",
    "omitted",
    "the same",
    "same as",
    "as before",
];

/// Refuses a marker that stands where lines were dropped.
pub(crate) fn refuse_elisions(old: &str, new: &str) -> Result<(), EditError> {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    for operation in capture_diff_slices(Algorithm::Patience, &old, &new) {
        let DiffOp::Replace { old_len, new_index, new_len, .. } = operation else { continue };
        // Ordinary comments use these words too, but then the code seldom shrinks around them.
        let is_suspect =
            |line: &&str| is_marker(line) || (old_len > new_len && hints_at_elision(line));
        if let Some(offset) = new[new_index..][..new_len].iter().position(is_suspect) {
            return Err(EditError::Elided { line: new_index + offset + 1 });
        }
    }
    Ok(())
}

fn comment(line: &str) -> Option<&str> {
    OPENERS.iter().find_map(|opener| line.strip_prefix(opener)).map(str::trim)
}

/// `line` must be trimmed.
pub(crate) fn is_marker(line: &str) -> bool {
    if !line.contains("...") && !line.contains('…') {
        return false;
    }
    let line = line.replace('…', "...");
    match comment(&line) {
        Some(text) if !line.starts_with('[') => {
            text.starts_with("...") || (text.contains("...") && speaks_of_leaving_out(text))
        }
        _ => line.trim_start_matches('[').starts_with("... ") && speaks_of_leaving_out(&line),
    }
}

/// Whether a comment that is no marker could have been meant as one.
pub(crate) fn may_stand_for_code(line: &str) -> bool {
    hints_at_elision(line) || comment(line).is_some_and(|text| text.ends_with("..."))
}

fn hints_at_elision(line: &str) -> bool {
    comment(line).is_some_and(speaks_of_leaving_out)
}

fn speaks_of_leaving_out(text: &str) -> bool {
    let text = text.to_lowercase();
    LEFT_OUT.iter().any(|phrase| text.contains(phrase))
}
