//! `ask`, `run`, `resume`, and `ibeam` alone.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Context;
use clap::{Args, ValueEnum};
use ibeam_client::Project;
use ibeam_client::conversation::{Instruction, Session, Transcript};
use ibeam_protocol::agent::{Mode, Preference, Wishes};

use super::{Invocation, interruption};
use crate::arguments::{not_blank, wrong_usage};
use crate::chat::{self, CARRY_ON, Opening};

pub use ibeam_client::conversation::ANY_MODEL;
/// More than a task may have, so that one which is too long is refused and never cut.
const MAX_PIPED_BYTES: u64 = 2 << 20;

#[derive(Args, Default, PartialEq)]
pub struct RunOptions {
    /// Grant what the agent would ask for; ignore rules still hold
    #[arg(short, long)]
    pub yes: bool,
    /// Print one JSON event a line
    #[arg(long)]
    pub json: bool,
    /// Send this file along with the task; may be repeated
    #[arg(long, value_name = "PATH")]
    pub open: Vec<String>,
    /// Send this PNG, JPEG, GIF or WebP image along with the task; may be repeated
    #[arg(long, value_name = "PATH")]
    image: Vec<PathBuf>,
    /// Propose a plan, and change nothing
    #[arg(long)]
    plan: bool,
    /// Use only the deployments with this name or model, or any with `auto`; `resume` keeps it
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    model: Option<String>,
    /// What to choose deployments by; `resume` keeps it [default: as the server is set up]
    #[arg(long)]
    prefer: Option<Prefer>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Prefer {
    Speed,
    Cost,
    Balanced,
}

impl RunOptions {
    /// Whether the interactive conversation can be drawn.
    fn is_interactive(&self) -> bool {
        let can_draw = ibeam_host::home::variable("TERM").is_none_or(|name| name != "dumb");
        can_draw && !self.json && std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
    }

    /// What isn't given stays as the conversation has it.
    fn wishes(&self, mut wishes: Wishes) -> Wishes {
        if let Some(model) = &self.model {
            wishes.model = if model == ANY_MODEL { String::new() } else { model.clone() };
        }
        if let Some(prefer) = self.prefer {
            wishes.set_preference(match prefer {
                Prefer::Speed => Preference::Speed,
                Prefer::Cost => Preference::Cost,
                Prefer::Balanced => Preference::Balanced,
            });
        }
        wishes
    }
}

impl Invocation {
    pub(super) async fn talk(
        &self,
        message: Option<String>,
        options: RunOptions,
    ) -> anyhow::Result<()> {
        if options.is_interactive() {
            return self.chat(self.project()?, None, message, options).await;
        }
        if std::io::stdin().is_terminal() {
            return match message {
                Some(task) => self.start(task, options, false).await,
                None => self.talk_by_lines(options).await,
            };
        }
        let mut piped = Vec::new();
        std::io::stdin()
            .take(MAX_PIPED_BYTES)
            .read_to_end(&mut piped)
            .context("cannot read the task")?;
        let task =
            format!("{}\n\n{}", message.unwrap_or_default(), String::from_utf8_lossy(&piped));
        match task.trim() {
            "" => wrong_usage(
                "there is no terminal to talk in; pipe a task in, or use `ibeam run TASK`",
            ),
            task => self.start(task.to_owned(), options, false).await,
        }
    }

    pub(super) async fn start(
        &self,
        text: String,
        options: RunOptions,
        read_only: bool,
    ) -> anyhow::Result<()> {
        let session = self.session(self.project()?, &options).await?;
        // A plan is made to be carried out, in the same conversation.
        let transcript = session.project.new_conversation(read_only && !options.plan)?;
        self.converse(&session, transcript, Some(text), &options).await
    }

    pub(super) async fn resume(
        &self,
        id: Option<String>,
        mut message: Option<String>,
        options: RunOptions,
    ) -> anyhow::Result<()> {
        let project = self.project()?;
        let transcript = project.conversation(id.as_deref())?;
        if message.is_none() && options.is_interactive() {
            return self.chat(project, Some(transcript), None, options).await;
        }
        if message.is_none() && transcript.is_finished() {
            let typed = tokio::task::block_in_place(|| self.terminal.read_line("What next?"));
            message = Some(typed.filter(|text| !text.is_empty()).context(
                "that conversation came to its end; add to it with `ibeam resume --message TEXT`",
            )?);
        }
        // Only a message has a mode.
        let message = message.or_else(|| options.plan.then(|| CARRY_ON.to_owned()));
        let session = self.session(project, &options).await?;
        self.converse(&session, transcript, message, &options).await
    }

    async fn chat(
        &self,
        project: Project,
        transcript: Option<Transcript>,
        message: Option<String>,
        options: RunOptions,
    ) -> anyhow::Result<()> {
        let wishes =
            options.wishes(transcript.as_ref().map(Transcript::wishes).unwrap_or_default());
        let first = self.instruction(message.unwrap_or_default(), &options)?;
        let connected = self.connect(&project, options.yes).await?;
        let opening = Opening { transcript, first, wishes, yes: options.yes };
        if let Some(id) = chat::open(project, connected, opening).await? {
            self.terminal.remark(&format!("\nTo carry on: ibeam resume {id}"));
        }
        Ok(())
    }

    /// For a person whose terminal can't be drawn on, or who sends the results elsewhere.
    async fn talk_by_lines(&self, mut options: RunOptions) -> anyhow::Result<()> {
        let session = self.session(self.project()?, &options).await?;
        let talking = async {
            let mut id = None::<String>;
            loop {
                let terminal = self.terminal.clone();
                let typed = tokio::select! {
                    typed = tokio::task::spawn_blocking(move || terminal.read_line(">")) => typed?,
                    () = interruption()? => None,
                };
                let Some(text) = typed else { return Ok(()) };
                if text.is_empty() {
                    continue;
                }
                let transcript = match &id {
                    Some(id) => session.project.conversation(Some(id))?,
                    None => session.project.new_conversation(false)?,
                };
                let id = id.insert(transcript.id());
                session.wake().await?;
                let run = self.run(&session, transcript, Some(text), &options, Instant::now());
                self.terminal.done(id, run.await?);
                (options.open, options.image, options.plan) = Default::default();
            }
        };
        let ending = talking.await;
        session.close().await;
        ending
    }

    async fn session(&self, project: Project, options: &RunOptions) -> anyhow::Result<Session> {
        let connected = self.connect(&project, options.yes).await?;
        Ok(Session::new(project, connected, self.terminal.clone(), options.yes))
    }

    /// An image is named from the folder that ibeam was started in, since it may be anywhere.
    fn instruction(&self, text: String, options: &RunOptions) -> anyhow::Result<Instruction> {
        let images = options.image.iter().map(|path| std::path::absolute(self.folder.join(path)));
        let images = images.collect::<Result<_, _>>()?;
        let mut open_files = options.open.clone();
        for path in open_files.iter_mut().filter(|path| self.folder.join(path).exists()) {
            *path = std::path::absolute(self.spelt(path.as_ref())?)?.to_string_lossy().into();
        }
        let mode = if options.plan { Mode::Plan } else { Mode::Agent };
        Ok(Instruction { text, open_files, images, mode, ..Instruction::default() })
    }

    async fn converse(
        &self,
        session: &Session,
        transcript: Transcript,
        text: Option<String>,
        options: &RunOptions,
    ) -> anyhow::Result<()> {
        let id = transcript.id();
        let ttlt_ms = self.run(session, transcript, text, options, self.started).await;
        // Closing may give notices, and `done` comes last.
        session.close().await;
        self.terminal.done(&id, ttlt_ms?);
        Ok(())
    }

    /// Returns the milliseconds to the last token.
    async fn run(
        &self,
        session: &Session,
        transcript: Transcript,
        text: Option<String>,
        options: &RunOptions,
        started: Instant,
    ) -> anyhow::Result<u64> {
        let wishes = options.wishes(transcript.wishes());
        let instruction = text.map(|text| self.instruction(text, options)).transpose()?;
        let trace = session.run(transcript, instruction, wishes, started, interruption()?).await?;
        Ok(trace.ttlt_micros / 1000)
    }
}
