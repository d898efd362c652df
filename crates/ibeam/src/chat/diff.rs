//! Draws a unified diff: numbered lines, with the new ones coloured by their syntax.

use super::highlight::highlight;
use super::line::{Flow, Line, Style};

/// Enough to know a file by.
const DELETED_LINES: usize = 12;

pub struct Drawn {
    pub verb: &'static str,
    pub added: usize,
    pub removed: usize,
    pub lines: Vec<Line>,
}

struct Hunk<'a> {
    old_start: usize,
    new_start: usize,
    lines: Vec<&'a str>,
}

pub fn draw(path: &str, diff: &str) -> Drawn {
    let (mut header, mut hunks) = (Vec::new(), Vec::<Hunk<'_>>::new());
    for line in diff.lines() {
        match (Hunk::opened_by(line), hunks.last_mut()) {
            (Some(hunk), _) => hunks.push(hunk),
            (None, Some(hunk)) => hunk.lines.push(line),
            (None, None) => header.push(line),
        }
    }
    let verb = match header[..] {
        ["--- /dev/null", ..] => "Create",
        [_, "+++ /dev/null"] => "Delete",
        _ => "Edit",
    };
    let last = hunks.last().map_or(0, |it| it.old_start.max(it.new_start) + it.lines.len());
    let mut drawn = Drawn { verb, added: 0, removed: 0, lines: Vec::new() };
    let digits = last.to_string().len();
    for (index, hunk) in hunks.iter().enumerate() {
        drawn
            .lines
            .extend((index > 0).then(|| Line::new(Style::DIM, &format!("  {:>digits$}", "⋮"))));
        hunk.draw(path, digits, &mut drawn);
    }
    if verb == "Delete" && drawn.removed > DELETED_LINES {
        let more = format!("  … {} more lines", drawn.removed - DELETED_LINES);
        drawn.lines.splice(DELETED_LINES.., [Line::new(Style::DIM, &more)]);
    }
    drawn
}

impl Hunk<'_> {
    fn opened_by(line: &str) -> Option<Self> {
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" +")?;
        let start = |range: &str| range.split([',', ' ']).next()?.parse().ok();
        Some(Self { old_start: start(old)?, new_start: start(new)?, lines: Vec::new() })
    }

    fn draw(&self, path: &str, digits: usize, drawn: &mut Drawn) {
        let after = self.lines.iter().filter_map(|line| line.strip_prefix([' ', '+']));
        let after: String = after.flat_map(|line| [line, "\n"]).collect();
        let mut after = highlight(path, &after).into_iter();
        let (mut old, mut new) = (self.old_start.., self.new_start..);
        for line in &self.lines {
            let (number, style, sign, text) = match line.split_at_checked(1) {
                Some(("+", _)) => {
                    drawn.added += 1;
                    (new.next(), Style::GREEN, '+', after.next().unwrap_or_default())
                }
                Some(("-", text)) => {
                    drawn.removed += 1;
                    (old.next(), Style::RED, '-', Line::new(Style::RED, text))
                }
                Some((" ", text)) => {
                    let _ = (old.next(), after.next());
                    (new.next(), Style::DIM, ' ', Line::new(Style::DIM, text))
                }
                _ => (None, Style::DIM, ' ', Line::new(Style::DIM, line)),
            };
            let number = number.map(|number| number.to_string()).unwrap_or_default();
            let hang = Line::new(style, &format!("  {:digits$} {sign} ", ""));
            let gutter = Line::new(style, &format!("  {number:>digits$} {sign} ")).hanging(hang);
            drawn.lines.push(gutter.then(&text).flowing(Flow::Characters));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::plain;
    use super::*;

    #[test]
    fn lines_that_look_like_headers_are_still_changes() {
        let drawn =
            draw("a.sql", "--- a/a.sql\n+++ b/a.sql\n@@ -9,2 +9,2 @@\n keep\r\n--- old\n+++ new\n");
        assert_eq!((drawn.verb, drawn.added, drawn.removed), ("Edit", 1, 1));
        assert_eq!(plain(drawn.lines), ["   9   keep", "  10 - -- old", "  10 + ++ new"]);
    }

    #[test]
    fn only_a_deleted_file_is_cut_short() {
        let hunk = format!("@@ -1,500 +0,0 @@\n{}", "-old\n".repeat(500));
        let deleted = draw("a", &format!("--- a/a\n+++ /dev/null\n{hunk}"));
        assert_eq!(deleted.removed, 500);
        assert_eq!(plain(deleted.lines)[11..], ["   12 - old", "  … 488 more lines"]);
        assert_eq!(draw("a", &format!("--- a/a\n+++ b/a\n{hunk}")).lines.len(), 500);
    }
}
