//! Edits of the tidy text that a model sees.

use crate::EditError;
use crate::elision::refuse_elisions;

/// Replaces the one place where `old` stands.
pub fn replace(text: &str, old: &str, new: &str) -> Result<String, EditError> {
    let (old, new) = (tidy(old), tidy(new));
    let step = old.chars().next().ok_or(EditError::EmptyTarget)?.len_utf8();
    let start = text.find(&old).ok_or(EditError::NotFound)?;
    // From just past the start, so that overlapping places count too.
    if let Some(offset) = text[start + step..].find(&old) {
        let (first, second) = (line_at(text, start), line_at(text, start + step + offset));
        return Err(EditError::Ambiguous { first, second });
    }
    refuse_elisions(&old, &new)?;
    Ok([&text[..start], &new, &text[start + old.len()..]].concat())
}

/// Replaces the whole text. Whether it ends in a newline stays as it was.
pub fn rewrite(text: &str, content: &str) -> Result<String, EditError> {
    let mut content = tidy(content);
    refuse_elisions(text, &content)?;
    if !text.is_empty() && !content.is_empty() {
        match (text.ends_with('\n'), content.ends_with('\n')) {
            (true, false) => content.push('\n'),
            (false, true) => content.truncate(content.len() - 1),
            _ => {}
        }
    }
    Ok(content)
}

fn tidy(text: &str) -> String {
    text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n")
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}
