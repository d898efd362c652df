//! Turns Markdown into lines. Each outermost block opens with an empty one.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::table::Table;
use crate::chat::highlight::highlight;
use crate::chat::line::{Flow, Line, Style};

#[derive(Default)]
pub struct Rendered {
    pub lines: Vec<Line>,
    /// How many of them more text would leave as they are, if the source ends with a whole line.
    pub settled: usize,
    /// Where the last outermost block starts: in the source, and among the lines.
    pub last_block: (usize, usize),
}

/// What a list item or a quotation puts before its lines.
struct Margin {
    first: Option<Line>,
    rest: Line,
}

#[derive(Default)]
struct Renderer {
    rendered: Rendered,
    width: usize,
    text: Line,
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// The target of each open link, and its text so far.
    links: Vec<(String, String)>,
    /// The language and text of an open code block.
    code: Option<(String, String)>,
    table: Option<Table>,
}

pub fn render(source: &str, width: usize) -> Rendered {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let (mut renderer, mut depth) = (Renderer { width, ..Renderer::default() }, 0);
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        if depth == 0 {
            let line_start = source[..range.start].rfind('\n').map_or(0, |last| last + 1);
            let rendered = &mut renderer.rendered;
            rendered.settled = rendered.lines.len();
            rendered.last_block = (line_start, rendered.lines.len());
            rendered.lines.push(Line::default());
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        let is_mark = matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong));
        if is_mark && is_dunder(&source[range]) {
            renderer.write(Style::PLAIN, "__");
        } else {
            renderer.take(event);
        }
    }
    if source.ends_with("\n\n") {
        renderer.rendered.settled = renderer.rendered.lines.len();
    }
    renderer.rendered
}

/// To Markdown, the name `__init__` is a word in bold.
fn is_dunder(source: &str) -> bool {
    source.starts_with("__") && !source.contains(char::is_whitespace)
}

impl Renderer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some((_, code)) => code.push_str(&text),
                None => self.write(Style::PLAIN, &text),
            },
            Event::Code(code) => self.write(Style::CYAN, &code),
            // Models mean a new line where they write one.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block();
                self.add(Line::new(Style::DIM, "───"));
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Emphasis => return self.styles.push(Style::ITALIC),
            Tag::Strong => return self.styles.push(Style::BOLD),
            Tag::Strikethrough => return self.styles.push(Style::STRUCK),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), String::new()));
                return self.styles.push(Style::UNDERLINED);
            }
            Tag::TableHead => return self.styles.push(Style::BOLD),
            Tag::TableRow | Tag::TableCell => return,
            _ => self.begin_block(),
        }
        match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => {
                self.styles.push(Style::BOLD.and(Style::UNDERLINED))
            }
            Tag::Heading { .. } => self.styles.push(Style::BOLD),
            Tag::BlockQuote(_) => {
                self.margins.push(Margin { first: None, rest: Line::new(Style::DIM, "│ ") })
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let mark = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".to_owned(),
                };
                let first = Line::new(Style::DIM, &mark);
                let rest = Line::new(Style::PLAIN, &" ".repeat(first.width()));
                self.margins.push(Margin { first: Some(first), rest });
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let language = info.split([' ', ',']).next().unwrap_or_default();
                self.code = Some((language.to_owned(), String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code = Some(Default::default()),
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                // A link never hides where it leads.
                if let Some((target, _)) = self.links.pop().filter(|(target, text)| target != text)
                {
                    self.text.push(Style::DIM, &format!(" ({target})"));
                }
            }
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_line();
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.end_line();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.add(Line::default());
                }
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                for line in highlight(&language, &code) {
                    self.add(Line::new(Style::PLAIN, "  ").then(&line).flowing(Flow::Terminal));
                }
                if !code.is_empty() {
                    self.rendered.settled = self.rendered.lines.len();
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.text);
                self.table.iter_mut().for_each(|table| table.push(cell.clone()));
            }
            TagEnd::Table => {
                let margin: usize = self.margins.iter().map(|margin| margin.rest.width()).sum();
                let room = self.width.saturating_sub(margin);
                let lines = self.table.take().map(|table| table.lines(room)).unwrap_or_default();
                lines.into_iter().for_each(|line| self.add(line));
            }
            _ => self.end_line(),
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        let style = self.styles.iter().fold(style, |style, outer| outer.and(style));
        self.links.iter_mut().for_each(|(_, linked)| linked.push_str(text));
        for (index, piece) in text.replace("\r\n", "\n").split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.text.push(style, piece);
        }
    }

    fn begin_block(&mut self) {
        self.end_line();
        self.rendered.settled = self.rendered.lines.len();
    }

    fn end_line(&mut self) {
        if !self.text.is_empty() && self.table.is_none() {
            let text = std::mem::take(&mut self.text);
            self.add(text);
        }
    }

    fn add(&mut self, text: Line) {
        let (mut first, mut rest) = (Line::default(), Line::default());
        for margin in &mut self.margins {
            first = first.then(margin.first.take().as_ref().unwrap_or(&margin.rest));
            rest = rest.then(&margin.rest);
        }
        self.rendered.lines.push(first.then(&text).hanging(rest).flowing(text.flow));
    }
}
