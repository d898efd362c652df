//! `/undo`, `/redo` and `/rewind`, which keep to the open conversation.

use anyhow::{Context, ensure};
use ibeam_client::conversation::undo::{Direction, UndoReport};

use super::Chat;
use super::line::{Line, Style};
use super::menu::Item;
use super::pickers::Choice;

const SKIP: &str = "skip";
const LISTED_FILES: usize = 20;

impl Chat {
    pub(super) fn undo(&mut self, option: &str) -> anyhow::Result<()> {
        let report = self.session.project.undo(Some(self.idle_conversation()?), skips(option)?)?;
        self.reverted(report.context("There is nothing to undo in this conversation.")?, "/undo")
    }

    pub(super) fn redo(&mut self, option: &str) -> anyhow::Result<()> {
        let report = self.session.project.redo(Some(self.idle_conversation()?), skips(option)?)?;
        self.reverted(report.context("There is nothing to redo in this conversation.")?, "/redo")
    }

    pub(super) fn pick_prompt(&mut self, option: &str) -> anyhow::Result<()> {
        let transcript = self.session.project.conversation(Some(self.idle_conversation()?))?;
        let skip_conflicts = skips(option)?;
        let items = transcript.prompts().zip(1..).map(|(prompt, number)| {
            let text = prompt.task.as_ref().map_or("", |task| &task.instruction);
            Item::new(text, format!("prompt {number}"), Choice::Rewind { number, skip_conflicts })
        });
        let mut items: Vec<_> = items.collect();
        ensure!(!items.is_empty(), "This conversation has no prompt to go back to.");
        items.reverse();
        self.pick("Go back to before", "rewinds files and conversation", items, "");
        Ok(())
    }

    pub(super) fn rewind(&mut self, number: usize, skip_conflicts: bool) -> anyhow::Result<()> {
        let id = self.idle_conversation()?;
        self.reverted(self.session.project.rewind(Some(id), number, skip_conflicts)?, "/rewind")
    }

    pub(super) fn idle_conversation(&self) -> anyhow::Result<&str> {
        self.ensure_idle()?;
        self.conversation.as_deref().context("This conversation has not begun.")
    }

    fn reverted(&mut self, report: UndoReport, command: &str) -> anyhow::Result<()> {
        let mut lines = vec![Line::new(Style::BOLD, &report.heading()).cut(self.feed.width)];
        for (style, texts) in [(Style::DIM, report.lines()), (Style::YELLOW, report.problems())] {
            let more = texts.len().checked_sub(LISTED_FILES).filter(|&more| more > 0);
            let texts =
                texts.into_iter().take(LISTED_FILES).chain(more.map(|it| format!("and {it} more")));
            lines.extend(texts.map(|text| Line::marked(style, "  ").with(style, &text)));
        }
        self.feed.add(lines);
        report.remark().iter().for_each(|remark| self.feed.remark(remark));
        ensure!(
            report.is_done,
            "{command} tries again, and {command} {SKIP} goes on without those."
        );
        let spent = self.meter;
        self.take_stock(&self.session.project.conversation(Some(&report.conversation))?);
        self.meter = spent.filled_as(self.meter);
        if report.direction != Direction::Redo {
            self.refill(&report.instruction);
        }
        Ok(())
    }
}

fn skips(option: &str) -> anyhow::Result<bool> {
    ensure!(
        ["", SKIP].contains(&option),
        "Only \"{SKIP}\" may follow, to pass over files in conflict."
    );
    Ok(option == SKIP)
}
