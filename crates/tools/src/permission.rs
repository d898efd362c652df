//! Who may do what, and when the user is asked.

use anyhow::bail;
use ibeam_protocol::agent::UnaskedWrites;
use ibeam_workspace::{GUARDED_ENDINGS, Guard, Located, SourceFile};

use crate::grants::{self, EVERY_PATH, Ruling};
use crate::{Buffers, Grant, Run, Toolbox};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub read_only: bool,
    /// Grants whatever would be asked for, except what needs a person or has been denied.
    pub yes: bool,
    /// The same for edits alone, which the user reviews afterwards.
    pub accepts_edits: bool,
}

impl Access {
    fn grants(self, kind: ActionKind, subject: &str) -> bool {
        self.yes || (self.accepts_edits && kind == ActionKind::Edit && !is_run_by_editors(subject))
    }
}

/// An editor may run what such a file says as soon as it is saved, before anyone has reviewed it.
/// No list of them can be whole.
fn is_run_by_editors(path: &str) -> bool {
    const FOLDERS: [&str; 5] = [".vscode", ".zed", ".idea", ".devcontainer", ".cargo"];
    const NAMES: [&str; 5] =
        [".nvim.lua", ".exrc", "build.rs", "rust-analyzer.toml", "conftest.py"];
    const OPENINGS: [&str; 4] = ["eslint.config.", ".eslintrc", "prettier.config.", ".prettierrc"];
    let path = path.to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    path.split('/').any(|folder| FOLDERS.contains(&folder))
        || NAMES.contains(&name)
        || OPENINGS.iter().any(|opening| name.starts_with(opening))
        || name.ends_with(".code-workspace")
}

impl Toolbox {
    /// The writes whose success the server may guess.
    pub fn unasked_writes(&self) -> Option<UnaskedWrites> {
        let except_endings = GUARDED_ENDINGS.iter().map(|&ending| ending.to_owned()).collect();
        let all = Grant { allows: true, kind: ActionKind::Edit, pattern: EVERY_PATH.to_owned() };
        let is_granted = self.access.grants(ActionKind::Edit, EVERY_PATH)
            || self.grants.list().is_ok_and(|it| it.contains(&all));
        (is_granted && !self.access.read_only).then_some(UnaskedWrites { except_endings })
    }
}

/// Something that needs the user's leave.
pub struct Action<'a> {
    pub kind: ActionKind,
    /// What patterns are matched against: a path, a command, a host, or an MCP tool's name.
    pub subject: &'a str,
    pub question: String,
    /// To be shown in full with the question.
    pub detail: Option<String>,
    /// `--yes` does not grant it.
    pub needs_person: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    /// Of a file that git ignores.
    Read,
    Edit,
    /// A command in the sandbox.
    Shell,
    /// A command in the sandbox, with the network.
    Network,
    /// A command outside it.
    Unsandboxed,
    Fetch,
    Mcp,
}

impl ActionKind {
    pub const ALL: [Self; 7] = [
        Self::Read,
        Self::Edit,
        Self::Shell,
        Self::Network,
        Self::Unsandboxed,
        Self::Fetch,
        Self::Mcp,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Shell => "shell",
            Self::Network => "network",
            Self::Unsandboxed => "unsandboxed",
            Self::Fetch => "fetch",
            Self::Mcp => "mcp",
        }
    }

    pub fn is_command(self) -> bool {
        matches!(self, Self::Shell | Self::Network | Self::Unsandboxed)
    }
}

impl<'a> Action<'a> {
    fn on_file(kind: ActionKind, subject: &'a str, question: String) -> Self {
        Self { kind, subject, question, detail: None, needs_person: false }
    }

    /// As a refusal names it.
    fn name(&self) -> String {
        let subject = self.subject;
        match self.kind {
            ActionKind::Read => format!("reading {subject}"),
            ActionKind::Edit => format!("the change to {subject}"),
            ActionKind::Shell => "the command".to_owned(),
            ActionKind::Network => "the command with the network".to_owned(),
            ActionKind::Unsandboxed => "the command outside a sandbox".to_owned(),
            ActionKind::Fetch => format!("fetching from {subject}"),
            ActionKind::Mcp => format!("the call to {subject}"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Question {
    /// Empty unless a call asks it.
    pub call_id: String,
    pub text: String,
    /// Such as the command. A write's diff has been shown just before.
    pub detail: Option<String>,
    /// What [`Answer::Always`] and [`Answer::Never`] would cover, in words. Absent: neither is offered.
    pub pattern: Option<String>,
    /// Only someone at a terminal or editor may answer, not a script.
    pub needs_person: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Yes,
    No,
    /// Yes, and from now on for the question's pattern in this project.
    Always,
    Never,
    /// Nobody is there.
    None,
}

/// Ends a refusal, for a model that might otherwise ask again.
pub const NO_RETRY: &str = "; do not try it again";

impl Run<'_> {
    /// Fails, in words for the model, unless a grant, `--yes` or the user allows it.
    pub fn approve(&self, action: Action<'_>) -> anyhow::Result<()> {
        let (Action { kind, subject, needs_person, .. }, name) = (&action, action.name());
        // Each change to the agent's own guard is for a person to see.
        let may_last = !(*needs_person && *kind == ActionKind::Edit);
        match self.toolbox.grants.rule(*kind, subject)? {
            Ruling::Denied(grant) => {
                bail!("{name} was refused by the user's rule \"{grant}\"{NO_RETRY}")
            }
            Ruling::Allowed if may_last => return Ok(()),
            _ if self.toolbox.access.grants(*kind, subject) && !needs_person => return Ok(()),
            _ => {}
        }
        let pattern = may_last.then(|| grants::suggest(*kind, subject));
        let answer = self.surroundings.ask(&Question {
            call_id: self.call_id.to_owned(),
            text: action.question,
            detail: action.detail,
            pattern: pattern.as_ref().map(|pattern| format!("{} {pattern}", action.kind.name())),
            needs_person: action.needs_person,
        });
        if let Some(pattern) = pattern.filter(|_| matches!(answer, Answer::Always | Answer::Never))
        {
            let grant = Grant { allows: answer == Answer::Always, kind: action.kind, pattern };
            self.toolbox.grants.add(grant)?;
        }
        match answer {
            Answer::Yes | Answer::Always => Ok(()),
            Answer::No | Answer::Never => bail!("the user refused {name}{NO_RETRY}"),
            Answer::None if self.surroundings.is_cancelled() => {
                bail!("the user interrupted before answering, so nothing was done")
            }
            Answer::None if action.needs_person => bail!(
                "{name} was refused: it needs a person's approval, even under --yes{NO_RETRY}"
            ),
            Answer::None => bail!(
                "{name} was refused: nobody is there to approve it, and --yes was not given{NO_RETRY}"
            ),
        }
    }

    /// Reads a file, asking first if git ignores it.
    pub(crate) fn read(&self, file: &Located) -> anyhow::Result<SourceFile> {
        let source = Buffers::latest(self.surroundings.buffers(), self.policy, file)?;
        if file.gitignored() {
            let mut unlocked = self.toolbox.unlocked.lock();
            let is_denied = self.toolbox.grants.denies(ActionKind::Read, file.path())?;
            if is_denied || !unlocked.contains(file.path()) {
                let text = format!("Let the model read {}, which git ignores?", file.path());
                self.approve(Action::on_file(ActionKind::Read, file.path(), text))?;
                unlocked.insert(file.path().to_owned());
            }
        }
        Ok(source)
    }

    pub(crate) fn locate_for_writing(&self, path: &str) -> anyhow::Result<Located> {
        if self.toolbox.access.read_only {
            bail!("this task can only read, so nothing was changed; answer in words");
        }
        let file = self.policy.locate(path)?;
        if matches!(file.guard(), Guard::Forbidden) {
            bail!(
                "{} is part of git's settings or hooks, which no tool may change; \
                 tell the user what to change there",
                file.path()
            );
        }
        Ok(file)
    }

    pub(crate) fn approve_write(&self, file: &Located, verb: &str) -> anyhow::Result<()> {
        let (path, needs_person) = (file.path(), matches!(file.guard(), Guard::NeedsPerson));
        let warning = if needs_person { ", which limits what the agent may do" } else { "" };
        let question = format!("{verb} {path}{warning}?");
        self.approve(Action { needs_person, ..Action::on_file(ActionKind::Edit, path, question) })
    }
}
