//! Commands that are typed as `/name`, and the help.

use anyhow::{anyhow, ensure};
use ibeam_protocol::agent::Mode;

use super::Chat;
use super::line::{Line, Style};
use super::menu::Item;

type Action = fn(&mut Chat, &str) -> anyhow::Result<()>;

/// Each one's names, what it does, and how.
const COMMANDS: &[(&[&str], &str, Action)] = &[
    (&["help"], "List the keys and commands", Chat::help),
    (&["plan"], "Plan first, and change nothing", |chat, text| chat.in_mode(Mode::Plan, text)),
    (&["ask"], "Answer questions, and change nothing", |chat, text| chat.in_mode(Mode::Ask, text)),
    (&["agent"], "Edit files and run commands", |chat, text| chat.in_mode(Mode::Agent, text)),
    (&["model"], "Switch the model", Chat::pick_model),
    (&["new", "clear"], "Start a new conversation", Chat::start_afresh),
    (&["conversations", "resume"], "Find and open an earlier one", Chat::pick_conversation),
    (&["undo"], "Revert the latest task's changes", Chat::undo),
    (&["redo"], "Take back the latest undo or rewind", Chat::redo),
    (&["rewind"], "Take files and conversation back to a prompt", Chat::pick_prompt),
    (&["compact"], "Summarise the conversation, to free its context", Chat::compact),
    (&["permissions"], "List or revoke lasting answers", Chat::pick_permission),
    (&["todos"], "Show the to-do list", Chat::show_todos),
    (&["jobs"], "List the commands that were left running", Chat::show_jobs),
    (&["quit", "exit"], "Leave", Chat::quit),
];

const KEYS: [(&str, &str); 13] = [
    ("Enter", "send, or steer a run"),
    ("Ctrl-J", "new line; also \\ Enter"),
    ("Ctrl-G", "write in your editor"),
    ("@", "add a file or an image"),
    ("/", "commands and skills"),
    ("Shift-Tab", "agent, plan or ask"),
    ("Esc", "interrupt"),
    ("Up, Down", "earlier messages"),
    ("Ctrl-R", "search them"),
    ("Ctrl-O", "a command's full output"),
    ("Ctrl-L", "clear the screen"),
    ("Ctrl-Z", "suspend"),
    ("Ctrl-D", "leave"),
];

pub fn items(skills: Vec<(String, String)>) -> Vec<Item<String>> {
    let item = |name: &str, about: &str| Item::new(name, about, format!("/{name} "));
    let commands = COMMANDS.iter().map(|(names, about, _)| item(names[0], about));
    let skills = skills.iter().map(|(name, about)| item(name, about.lines().next().unwrap_or("")));
    let others = COMMANDS.iter().flat_map(|(names, ..)| {
        names[1..].iter().map(|name| item(name, &format!("The same as /{}", names[0])))
    });
    commands.chain(skills).chain(others).collect()
}

pub fn key_help(width: usize) -> Vec<Line> {
    let rows = KEYS.chunks((width / 38).clamp(1, 3)).map(|keys| {
        keys.iter().enumerate().fold(Line::default(), |row, (column, (key, does))| {
            let gap = " ".repeat((column * 38 + 2).saturating_sub(row.width()));
            row.with(Style::BOLD, &format!("{gap}{key:11}")).with(Style::DIM, does)
        })
    });
    rows.collect()
}

impl Chat {
    /// Whether the message was a command. A skill's name, or a path, goes to the model.
    pub(super) fn command(&mut self, message: &str) -> bool {
        let Some(rest) = message.strip_prefix('/') else { return false };
        let (name, text) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        let is_skill = || self.session.conventions.skills().iter().any(|(it, _)| it == name);
        let outcome = match COMMANDS.iter().find(|(names, ..)| names.contains(&name)) {
            Some((.., action)) => action(self, text.trim()),
            None if name.contains(['/', '.', '*']) || is_skill() => return false,
            None => {
                self.refill(message);
                Err(anyhow!("There is no command /{name}. Put a space first to send it as text."))
            }
        };
        self.report(outcome);
        true
    }

    pub(super) fn ensure_idle(&self) -> anyhow::Result<()> {
        ensure!(self.running.is_none(), "A run is going on. Wait for it, or press Esc.");
        Ok(())
    }

    fn help(&mut self, _: &str) -> anyhow::Result<()> {
        self.feed.insert(key_help(self.feed.width));
        let commands = COMMANDS.iter().map(|(names, about, _)| {
            Line::marked(Style::BOLD, &format!("  /{:15}", names[0])).with(Style::DIM, about)
        });
        self.feed.insert(commands.collect());
        Ok(())
    }

    fn in_mode(&mut self, mode: Mode, text: &str) -> anyhow::Result<()> {
        self.set_mode(mode);
        match text {
            "" => {}
            _ if self.mode == mode => self.send(text),
            _ => self.refill(text),
        }
        Ok(())
    }

    fn start_afresh(&mut self, text: &str) -> anyhow::Result<()> {
        self.ensure_idle()?;
        self.forget_conversation();
        self.feed.remark("This is a new conversation. /conversations lists the earlier ones.");
        self.in_mode(self.mode, text)
    }

    fn show_todos(&mut self, _: &str) -> anyhow::Result<()> {
        match self.feed.todo_lines(false) {
            lines if lines.is_empty() => self.feed.remark("The model keeps no to-do list yet."),
            lines => self.feed.insert(lines),
        }
        Ok(())
    }

    fn show_jobs(&mut self, _: &str) -> anyhow::Result<()> {
        let jobs = self.session.shell.running().into_iter();
        let jobs: Vec<_> = jobs.map(|(id, command)| format!("{id:>3}  {command}")).collect();
        self.feed.remark(&if jobs.is_empty() {
            "No command is running.".into()
        } else {
            jobs.join("\n")
        });
        Ok(())
    }

    fn quit(&mut self, _: &str) -> anyhow::Result<()> {
        self.leave();
        Ok(())
    }
}
