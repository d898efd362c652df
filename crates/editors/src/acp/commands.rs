//! Commands that are typed as `/name`.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, SessionUpdate,
    UnstructuredCommandInput,
};
use anyhow::{Context, bail};
use ibeam_client::conversation::undo::UndoReport;

use super::feed::plain;
use super::thread::Thread;

const SKIP: &str = "skip";
const LISTED_FILES: usize = 20;

/// Each one's name, what it does, and what may follow it.
const COMMANDS: [(&str, &str, Option<&str>); 4] = [
    ("undo", "Revert the latest task's changes", None),
    ("redo", "Take back the latest undo or rewind", None),
    (
        "rewind",
        "Take files and conversation back to a prompt",
        Some("its number, or none to list them"),
    ),
    ("compact", "Summarise the conversation, to free its context", None),
];

pub(super) enum Command {
    Revert { what: Revert, skip_conflicts: bool },
    ListPrompts,
    Compact,
}

#[derive(Clone, Copy)]
pub(super) enum Revert {
    Undo,
    Redo,
    Rewind(usize),
}

impl Command {
    /// `None` for anything else, such as a skill's name or a path, which goes to the model.
    pub fn parse(text: &str) -> anyhow::Result<Option<Self>> {
        let Some(rest) = text.strip_prefix('/') else { return Ok(None) };
        let mut words: Vec<_> = rest.split_whitespace().collect();
        let skip_conflicts = words.pop_if(|word| *word == SKIP).is_some();
        let what = match words[..] {
            ["undo"] => Revert::Undo,
            ["redo"] => Revert::Redo,
            ["rewind", number] => Revert::Rewind(
                number
                    .parse()
                    .ok()
                    .context("/rewind takes a prompt's number; alone, it lists them")?,
            ),
            ["rewind"] => return Ok(Some(Self::ListPrompts)),
            ["compact"] => return Ok(Some(Self::Compact)),
            [name, ..] if COMMANDS.iter().any(|it| it.0 == name) => {
                bail!("/{name} takes no text; leave out the slash to send it as a message")
            }
            _ => return Ok(None),
        };
        Ok(Some(Self::Revert { what, skip_conflicts }))
    }
}

impl Thread {
    pub(super) fn offer_commands(&self) {
        let command = |name: &str, about: &str, hint: Option<&str>| {
            let input = hint.map(UnstructuredCommandInput::new);
            AvailableCommand::new(name, about).input(input.map(AvailableCommandInput::Unstructured))
        };
        let own = COMMANDS.map(|(name, about, hint)| command(name, about, hint));
        let skills = self.session.conventions.skills();
        let skills = skills.iter().filter(|(name, _)| COMMANDS.iter().all(|it| it.0 != name));
        let skills = skills.map(|(name, about)| command(name, about, Some("what it is for")));
        let commands = AvailableCommandsUpdate::new(own.into_iter().chain(skills).collect());
        self.feed.send(SessionUpdate::AvailableCommandsUpdate(commands));
    }

    /// `None` if there is nothing to do. Blocks.
    pub(super) fn revert(
        &self,
        what: Revert,
        skip_conflicts: bool,
    ) -> anyhow::Result<Option<UndoReport>> {
        let (reverter, id) = (self.session.reverter(), self.transcript()?.id());
        let report = match what {
            Revert::Undo => reverter.undo(Some(&id), skip_conflicts)?,
            Revert::Redo => reverter.redo(Some(&id), skip_conflicts)?,
            Revert::Rewind(number) => Some(reverter.rewind(Some(&id), number, skip_conflicts)?),
        };
        let now = self.transcript()?.stock().meter;
        let mut state = self.feed.state.lock();
        state.meter = state.meter.filled_as(now);
        self.feed.show_usage(state.meter);
        Ok(report)
    }

    pub(super) fn say_reverted(&self, what: Revert, report: Option<UndoReport>) {
        let (verb, again) = match what {
            Revert::Undo => ("undo", "/undo".to_owned()),
            Revert::Redo => ("redo", "/redo".to_owned()),
            Revert::Rewind(number) => ("rewind", format!("/rewind {number}")),
        };
        let Some(report) = report else {
            return self.feed.say(&format!("There is nothing to {verb} in this conversation."));
        };
        self.feed.say(&plain(&report.heading()));
        for lines in [report.lines(), report.problems()].into_iter().filter(|it| !it.is_empty()) {
            let more = lines.len().checked_sub(LISTED_FILES).filter(|&more| more > 0);
            let lines =
                lines.into_iter().take(LISTED_FILES).chain(more.map(|it| format!("and {it} more")));
            self.feed.say(&Vec::from_iter(lines.map(|it| format!("- {}", plain(&it)))).join("\n"));
        }
        report.remark().iter().for_each(|remark| self.feed.say(&plain(remark)));
        if !report.is_done {
            self.feed.say(&format!(
                "`{again}` tries again, and `{again} {SKIP}` goes on without those."
            ));
        }
    }

    pub(super) fn list_prompts(&self) -> anyhow::Result<()> {
        let checkpoints = self.session.project.checkpoints_of(&self.transcript()?);
        let lines = checkpoints.iter().zip(1..).map(|(checkpoint, number)| {
            format!("{number}. {}", plain(checkpoint.prompt.lines().next().unwrap_or_default()))
        });
        match Vec::from_iter(lines).join("\n") {
            list if list.is_empty() => {
                self.feed.say("This conversation has no prompt to go back to.")
            }
            list => {
                self.feed.say(&format!("`/rewind N` goes back to just before prompt N.\n\n{list}"))
            }
        }
        Ok(())
    }
}
