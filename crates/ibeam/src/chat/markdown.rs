//! Markdown that arrives in pieces. A line is given up once nothing that follows can change it.

mod render;
mod table;

use self::render::render;
use super::line::Line;

#[derive(Default)]
pub struct Stream {
    /// From the start of the outermost block that is still open.
    source: String,
    /// How many of its lines have been given up.
    given: usize,
    /// How much of it has been looked at for lines to give up.
    examined: usize,
}

impl Stream {
    pub fn push(&mut self, text: &str) {
        self.source.push_str(text);
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    /// The lines that have become final since the last call.
    pub fn take_settled(&mut self, width: usize) -> Vec<Line> {
        let whole_lines = self.source.rfind('\n').map_or(0, |last| last + 1);
        if whole_lines == self.examined {
            return Vec::new();
        }
        let rendered = render(&self.source[..whole_lines], width);
        let settled = rendered.settled.max(self.given);
        let lines = rendered.lines.into_iter().take(settled).skip(self.given).collect();
        let (offset, earlier_lines) = rendered.last_block;
        self.source.drain(..offset);
        (self.given, self.examined) = (settled.saturating_sub(earlier_lines), whole_lines - offset);
        lines
    }

    /// The rest, as it looks so far.
    pub fn unsettled(&self, width: usize) -> Vec<Line> {
        render(&self.source, width).lines.into_iter().skip(self.given).collect()
    }

    pub fn finish(&mut self, width: usize) -> Vec<Line> {
        std::mem::take(self).unsettled(width)
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::plain;
    use super::*;

    #[track_caller]
    fn check(source: &str, width: usize, want: &str) {
        assert_eq!(plain(render(source, width).lines).join("\n").trim_start_matches('\n'), want);
    }

    #[test]
    fn marks_become_layout() {
        check(
            "# Plan\nUse **`x`** and [docs](https://a.example).",
            80,
            "Plan\n\nUse x and docs (https://a.example).",
        );
        check("3. a\n   - [x] b\n\n4. c\n> d\n> e", 80, "3. a\n   • [x] b\n4. c\n\n│ d\n│ e");
        check("Vec<T> &#27;[2J\n```\n<a>\n\n b\n```", 80, "Vec<T> \\u{1b}[2J\n\n  <a>\n  \n   b");
    }

    #[test]
    fn names_keep_their_underscores() {
        check("a/__init__.py, __tests__, __in bold__", 80, "a/__init__.py, __tests__, in bold");
    }

    #[test]
    fn a_table_too_wide_for_the_window_becomes_a_list() {
        let table = "| Name | N |\n|---|--:|\n| first | 10 |\n| b | 2 |";
        check(table, 80, "Name    N\n─────  ──\nfirst  10\nb       2");
        check(table, 8, "Name: first\nN: 10\n\nName: b\nN: 2");
    }

    #[test]
    fn however_it_is_cut_up_a_reply_reads_the_same() {
        let pieces = [
            "word ",
            "**bold** ",
            "*open ",
            "`a`",
            "\n",
            "\n",
            "\n\n",
            "\n- ",
            "\n  - ",
            "\n1. ",
            "\n> ",
            "\n```\n",
            "\n# ",
            "\n---\n",
            "\n    ",
            "\na | b\n-|-\n",
            "é",
            "\n<p>",
            "\r\n",
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..1000 {
            let source: String = (0..14).map(|_| random.choice(pieces).unwrap()).collect();
            let (mut stream, mut lines) = (Stream::default(), Vec::new());
            for character in source.chars() {
                stream.push(&character.to_string());
                if random.bool() {
                    lines.extend(stream.take_settled(40));
                }
            }
            lines.extend(stream.finish(40));
            assert_eq!(plain(lines), plain(render(&source, 40).lines), "{source:?}");
        }
    }
}
