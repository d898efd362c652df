pub mod text;

pub fn preview(subject: &str, unread: bool) -> String {
    let marker = if unread { '*' } else { ' ' };
    format!("{marker} {}", text::truncate(text::first_line(subject), 9))
}
