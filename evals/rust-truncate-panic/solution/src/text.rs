pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or("").trim()
}

pub fn truncate(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_string(),
    }
}
