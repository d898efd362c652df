pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or("").trim()
}

pub fn truncate(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_string();
    }
    format!("{}...", &text[..limit])
}
