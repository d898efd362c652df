//! The two output streams, and the progress bar and half-written lines that they share.

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use ibeam_host::home::variable;
use indicatif::{ProgressBar, ProgressStyle};

#[derive(Clone, Copy)]
pub(super) enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

#[derive(Default)]
pub(super) struct Screen {
    colours_output: bool,
    colours_errors: bool,
    /// Whether the latest result, command's output or prompt did not end its line.
    result_is_open: bool,
    output_is_open: bool,
    prompt_is_open: bool,
    progress: Option<(String, ProgressBar)>,
    output_failure: Option<io::Error>,
    is_closed: bool,
}

impl Screen {
    pub(super) fn new() -> Self {
        let is_dumb = variable("TERM").is_some_and(|name| name == "dumb");
        let may_colour = !is_dumb && variable("NO_COLOR").is_none();
        Self {
            colours_output: may_colour && io::stdout().is_terminal(),
            colours_errors: may_colour && io::stderr().is_terminal(),
            ..Self::default()
        }
    }

    pub(super) fn result(&mut self, style: Style, text: &str) {
        if !text.is_empty() {
            self.write_output(paint(style, text, self.colours_output));
            self.result_is_open = !text.ends_with('\n');
        }
    }

    pub(super) fn result_line(&mut self, style: Style, line: &str) {
        self.end_line();
        self.result(style, &format!("{line}\n"));
    }

    pub(super) fn json(&mut self, value: &serde_json::Value) {
        // Serde escapes only the first 32 controls, and this may be a terminal too.
        let mut line = String::new();
        for character in value.to_string().chars() {
            match is_unsafe(character) {
                true => line += &format!("\\u{:04x}", u32::from(character)),
                false => line.push(character),
            }
        }
        self.write_output(line + "\n");
    }

    pub(super) fn remark(&mut self, style: Style, line: &str) {
        self.end_line();
        self.write_error(&(paint(style, line, self.colours_errors) + "\n"));
    }

    /// More of what a command prints, which need not be whole lines.
    pub(super) fn command_output(&mut self, text: &str) {
        if !self.output_is_open {
            self.end_line();
        }
        self.write_error(&paint(Style::Dim, text, self.colours_errors));
        self.output_is_open = !text.ends_with('\n');
    }

    pub(super) fn prompt(&mut self, text: &str) {
        self.end_line();
        self.write_error(
            &(paint(Style::Bold, &text.replace('\n', " "), self.colours_errors) + " "),
        );
        self.prompt_is_open = true;
    }

    pub(super) fn prompt_answered(&mut self, echoed_newline: bool) {
        self.prompt_is_open &= !echoed_newline;
        self.end_line();
    }

    /// Without a terminal, each stage is one line.
    pub(super) fn progress(&mut self, label: &str, done: u64, total: u64, in_bytes: bool) {
        if self.progress.as_ref().is_none_or(|(shown, _)| shown != label) {
            self.end_line();
            if !io::stderr().is_terminal() {
                self.remark(Style::Plain, &format!("{label}..."));
            }
            let template = match (total, in_bytes) {
                (0, _) => "{msg}...",
                (_, true) => {
                    "{msg} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left"
                }
                (_, false) => "{msg} {wide_bar} {pos} of {len}",
            };
            let style =
                ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
            let bar = ProgressBar::new(total).with_style(style).with_message(printable(label));
            self.progress = Some((label.to_owned(), bar));
        }
        if let Some((_, bar)) = &self.progress {
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    pub(super) fn finish(&mut self) -> anyhow::Result<()> {
        self.end_line();
        let failure =
            self.output_failure.take().filter(|it| it.kind() != io::ErrorKind::BrokenPipe);
        failure.map_or(Ok(()), Err).context("cannot write to standard output")
    }

    pub(super) fn has_output_failed(&self) -> bool {
        self.output_failure.is_some()
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    fn end_line(&mut self) {
        self.clear_progress();
        if std::mem::take(&mut self.result_is_open) {
            self.write_output("\n");
        }
        if std::mem::take(&mut self.prompt_is_open) | std::mem::take(&mut self.output_is_open) {
            self.write_error("\n");
        }
    }

    fn clear_progress(&mut self) {
        if let Some((_, bar)) = self.progress.take() {
            bar.finish_and_clear();
        }
    }

    pub(super) fn write_output(&mut self, bytes: impl AsRef<[u8]>) {
        self.clear_progress();
        if !self.is_closed {
            let mut output = io::stdout().lock();
            let written = output.write_all(bytes.as_ref()).and_then(|()| output.flush());
            self.output_failure = self.output_failure.take().or(written.err());
        }
    }

    fn write_error(&self, text: &str) {
        if !self.is_closed {
            // There is nowhere left to report this failing.
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }
}

fn paint(style: Style, text: &str, in_colour: bool) -> String {
    match style as u8 {
        code if in_colour && code != 0 => format!("\x1b[{code}m{}\x1b[0m", printable(text)),
        _ => printable(text),
    }
}

/// Spells out whatever could move the cursor or reorder a line, and so disguise a diff.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_unsafe(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

fn is_unsafe(character: char) -> bool {
    let reorders = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}
