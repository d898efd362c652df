//! What each command does.

mod admin;
mod agent;
mod apply;
mod background;
mod complete;
mod conversations;
mod dataset;
mod docs;
mod doctor;
mod editors;
mod eval;
mod history;
mod identity;
mod index;
mod models;
mod permissions;
mod search;
mod serve;
mod setup;
mod status;
mod trace;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use ibeam_client::watcher::WatcherHandle;
use ibeam_client::{Connection, Frontend, Project, ServerAddress};
use ibeam_host::home::Home;
use ibeam_tools::{Answer, Question};
use ibeam_workspace::Workspace;
use tokio::signal::unix::{SignalKind, signal};

pub use self::admin::{AdminCommand, TokenCommand};
pub use self::agent::{ANY_MODEL, RunOptions};
pub use self::background::BackgroundCommand;
pub use self::complete::CompleteOptions;
pub use self::conversations::{ConversationsOptions, describe_conversation};
pub use self::dataset::DatasetOptions;
pub use self::docs::DocsCommand;
pub use self::eval::EvalOptions;
pub use self::history::{RedoOptions, RewindOptions};
pub use self::identity::KeyCommand;
pub use self::index::IndexOptions;
pub use self::models::ModelsOptions;
pub use self::permissions::PermissionsOptions;
pub use self::search::SearchOptions;
pub use self::serve::ServeOptions;
pub use self::setup::{SetupOptions, TrustOptions};
use crate::arguments::{Arguments, Command, completions};
use crate::terminal::Terminal;

struct Invocation {
    home: Home,
    folder: PathBuf,
    terminal: Arc<Terminal>,
    started: Instant,
}

pub fn run(arguments: Arguments, terminal: Arc<Terminal>, started: Instant) -> anyhow::Result<()> {
    let this = Invocation { home: Home::from_env()?, folder: arguments.folder, terminal, started };
    let Some(command) = arguments.command else {
        return block_on(this.talk(arguments.message, arguments.options));
    };
    match command {
        Command::Apply(options) => this.apply(&options),
        Command::Ask { question, options } => block_on(this.start(question, options, true)),
        Command::Run { task, options } => block_on(this.start(task, options, false)),
        Command::Resume { id, message, options } => block_on(this.resume(id, message, options)),
        Command::Conversations(options) => this.conversations(options),
        Command::Undo { skip_conflicts } => this.undo(skip_conflicts),
        Command::Redo(options) => this.redo(options),
        Command::Rewind(options) => this.rewind(options),
        Command::Permissions(options) => this.permissions(options),
        Command::Setup(options) => block_on(this.setup(options)),
        Command::Trust(options) => this.trust(options),
        Command::Trace { id, json } => this.trace(id.as_deref(), json),
        Command::Index(options) => block_on(this.index(options)),
        Command::Search(options) => block_on(this.search(options)),
        Command::Docs(command) => block_on(this.docs(command)),
        Command::Mcp => block_on(this.mcp()),
        Command::Complete(options) => block_on(this.complete(options)),
        Command::Lsp { .. } => block_on(this.lsp()),
        Command::Acp => block_on(this.acp()),
        Command::Bg(command) => block_on(this.background(command)),
        Command::Worker { supervised } => block_on(this.worker(supervised)),
        Command::Eval(options) => block_on(this.eval(options)),
        Command::Dataset(options) => this.dataset(options),
        Command::Serve(options) => block_on(this.serve(options)),
        Command::Token { command, json } => block_on(this.admin_here(command.into(), json)),
        Command::Admin { command, json } => block_on(this.admin(command.into(), json)),
        Command::Login { server } => block_on(this.login(&server)),
        Command::Logout => block_on(this.logout()),
        Command::Whoami { json } => block_on(this.whoami(json)),
        Command::Key(command) => this.key(command),
        Command::Prompts => this.copy_prompts(),
        Command::Status => block_on(this.status()),
        Command::Models(options) => block_on(this.models(options)),
        Command::Doctor { json } => block_on(this.doctor(json)),
        Command::Completions { shell } => {
            this.terminal.print_bytes(&completions(shell));
            Ok(())
        }
        Command::Stop => block_on(this.stop()),
        Command::PrivateServer { fingerprint } => in_background(this.private_server(fingerprint)),
        Command::LocalWorker { fingerprint } => {
            in_background(ibeam_worker::local::supervise(&this.home, fingerprint))
        }
        Command::Temporal { fingerprint } => {
            in_background(ibeam_workflows::local::serve(&this.home, fingerprint))
        }
        Command::Watcher { fingerprint, server } => in_background(async {
            ibeam_client::watcher::serve(Project::at(&this.home, this.folder)?, fingerprint, server)
                .await
        }),
    }
}

/// Only for commands that need it: starting a runtime's threads takes longer than a merge.
fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // A thread may still be waiting for an answer that will never come.
    runtime.shutdown_background();
    result
}

impl Invocation {
    fn project(&self) -> anyhow::Result<Project> {
        Project::open(&self.home, &self.folder)
    }

    fn server(&self) -> anyhow::Result<ServerAddress> {
        ServerAddress::from_env(&self.home, &ibeam_server::environment())
    }

    /// From the workspace's root, unless it exists only from the current folder.
    fn spelt(&self, file: &Path) -> anyhow::Result<PathBuf> {
        let (from_root, from_here) =
            (Workspace::find_root(&self.folder)?.join(file), self.folder.join(file));
        Ok(if !from_root.exists() && from_here.exists() { from_here } else { from_root })
    }

    /// Starts what a command that uses the index needs. `agreed` spares the user any question.
    async fn connect(
        &self,
        project: &Project,
        agreed: bool,
    ) -> anyhow::Result<(Connection, WatcherHandle)> {
        if !agreed && let Some(text) = project.indexing_question() {
            let question = Question { text, ..Question::default() };
            ensure!(
                tokio::task::block_in_place(|| self.terminal.ask(&question)) == Answer::Yes,
                "this large folder was not indexed; pick a project with -C DIR, or run `ibeam index`"
            );
        }
        project.allow_indexing()?;
        project.connect(self.server()?).await
    }
}

fn in_background(process: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    start_log();
    block_on(process).inspect_err(ibeam_host::daemon::report_failure)
}

/// Only ibeam's own messages are logged: libraries' may quote what they were given, as may a panic.
fn start_log() {
    use tracing_subscriber::filter::{LevelFilter, Targets};
    use tracing_subscriber::prelude::*;

    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .log_internal_errors(false);
    ibeam_host::daemon::keep_panics_free_of_content();
    let ours = Targets::new().with_target("ibeam", LevelFilter::INFO);
    tracing_subscriber::registry().with(log).with(ours).init();
}

/// Takes over Ctrl-C and `SIGTERM` at once, and completes at the first of either.
fn interruption() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut stop) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
        }
    })
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
