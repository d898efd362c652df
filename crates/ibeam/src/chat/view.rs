//! Lays out the live region: what is going on, the message, and below it a list or the footer.
//!
//! It has no boxes or rules. A terminal rewraps wide rows when its window narrows, and may push
//! them out of reach.

use std::time::Instant;

use ibeam_protocol::agent::Mode;

use super::line::{Line, Style};
use super::running::Next;
use super::surface::Frame;
use super::{Chat, TICK, slash};
use crate::terminal::clock;

/// The gap above it, the message between two more, and the footer.
pub const ROWS_BESIDE_A_QUESTION: usize = 5;
const MESSAGE_ROWS: usize = 10;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

impl Chat {
    pub(super) fn editor_width(&self) -> usize {
        self.surface.width() - 3
    }

    pub(super) fn frame(&self) -> Frame {
        let (width, height) = (self.surface.width(), self.surface.height());
        let has_question_keys = self.question_has_keys(Instant::now());
        let mut rows = self.above(has_question_keys);
        rows.push(Line::default());
        // In a low window, a question matters more than the gaps around it.
        let is_low = height < 12;
        if is_low {
            rows.retain(|row| !row.is_empty());
        }
        let (message, (row, column)) = self.message_rows((height / 3).clamp(1, MESSAGE_ROWS));
        let cursor = (!has_question_keys).then_some((rows.len() + row, column));
        let room = height.saturating_sub(message.len() + 4);
        rows.extend(message);
        rows.extend((!is_low).then(Line::default));
        rows.extend(self.below(room));
        Frame { rows: rows.into_iter().map(|row| row.cut(width)).collect(), cursor }
    }

    fn above(&self, has_question_keys: bool) -> Vec<Line> {
        let Some(running) = &self.running else { return Vec::new() };
        let elapsed = running.started.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / TICK.as_millis()) as usize % SPINNER.len()];
        let mut rows = self.feed.live(self.approvals.is_empty().then_some(spinner));
        rows.push(Line::default());
        if let Some(approval) = self.approvals.front() {
            rows.extend(approval.rows(self.surface.width(), has_question_keys));
            return rows;
        }
        let doing = match &self.feed.progress {
            _ if running.is_stopping() => "Stopping",
            Some(progress) => progress,
            None => "Working",
        };
        let details = format!("  {} · Esc interrupts", clock(elapsed));
        let status = Line::new(Style::CYAN, spinner).with(Style::PLAIN, &format!(" {doing}"));
        rows.push(status.with(Style::DIM, &details));
        rows.extend(self.feed.todo_lines(true));
        rows.extend(running.queued.iter().map(|text| {
            Line::new(Style::DIM, "  ↳ queued: ")
                .with(Style::PLAIN, text.lines().next().unwrap_or(""))
        }));
        rows
    }

    fn message_rows(&self, height: usize) -> (Vec<Line>, (usize, usize)) {
        if let Some(picker) = &self.picker {
            let title =
                Line::new(Style::YELLOW, "┃ ").with(Style::BOLD, &format!("{}: ", picker.title));
            let line = title.with(Style::PLAIN, picker.menu.query());
            let column = line.width().min(self.surface.width());
            return (vec![line], (0, column));
        }
        let bar = || Line::new(self.mode_style(), "┃ ");
        if self.editor.is_empty() {
            return (vec![bar().with(Style::DIM, self.placeholder())], (0, 2));
        }
        let (rows, (row, column)) = self.editor.rows(self.editor_width());
        let first = (row + 1).saturating_sub(height);
        let rows = rows.into_iter().skip(first).take(height);
        let rows = rows.map(|text| bar().with(Style::PLAIN, text));
        (rows.collect(), (row - first, column + 2))
    }

    fn placeholder(&self) -> &'static str {
        match (self.next, self.mode) {
            _ if !self.approvals.is_empty() => "Enter confirms the answer; or type a message",
            _ if self.running.is_some() => "Type to steer",
            (Next::CarryOn, _) => "Enter carries on, or say what to do instead",
            (Next::CarryOutPlan, _) => "Enter carries out the plan, or say what to change",
            (_, Mode::Agent) => "Describe a task; @ adds a file",
            (_, Mode::Plan) => "Describe a task to plan; nothing is changed",
            (_, Mode::Ask) => "Ask about the code; nothing is changed",
        }
    }

    fn below(&self, room: usize) -> Vec<Line> {
        let width = self.surface.width();
        if let Some(picker) = &self.picker {
            let keys = format!("  {} · Enter {} · Esc closes", picker.menu.place(), picker.verb);
            return [picker.menu.rows(width, room), vec![Line::new(Style::DIM, &keys)]].concat();
        }
        match (self.completion.menu(), self.hint) {
            (Some(menu), _) => menu.rows(width, room),
            _ if self.shows_help => slash::key_help(width),
            (_, Some(hint)) => vec![Line::new(Style::YELLOW, &format!("  {hint}"))],
            _ if !self.approvals.is_empty() && !self.editor.is_empty() => {
                vec![Line::new(Style::YELLOW, "  Send or clear (Ctrl-U) this message to answer")]
            }
            _ => vec![self.footer(width)],
        }
    }

    /// What doesn't fit is left out whole.
    fn footer(&self, width: usize) -> Line {
        let now = self.running.as_ref().map_or(self.mode, |running| running.mode);
        let mode = match now {
            Mode::Agent if self.session.yes => "agent, unasked",
            Mode::Agent => "agent",
            Mode::Plan => "plan",
            Mode::Ask => "ask",
        };
        let model = [&self.wishes.model, &self.model.model].into_iter().find(|it| !it.is_empty());
        let jobs = Some(self.session.shell.running().len()).filter(|&count| count > 0);
        let parts = model.cloned().into_iter().chain(self.meter.figures());
        let mut footer = Line::new(self.mode_style(), &format!("  {mode}"));
        let jobs = jobs.map(|count| format!("{count} running"));
        for part in parts.chain(jobs).chain(["? for help".to_owned()]) {
            let longer = footer.clone().with(Style::DIM, &format!(" · {part}"));
            footer = if longer.width() <= width { longer } else { footer };
        }
        footer
    }

    fn mode_style(&self) -> Style {
        match self.mode {
            Mode::Agent => Style::CYAN,
            Mode::Plan => Style::MAGENTA,
            Mode::Ask => Style::GREEN,
        }
    }
}
