//! The command line.

use std::mem::take;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand};
use ibeam_client::{PRIVATE_SERVER_COMMAND, WATCHER_COMMAND};

use crate::commands::{
    AdminCommand, ConversationsOptions, DocsCommand, IndexOptions, KeyCommand, ModelsOptions,
    PermissionsOptions, RedoOptions, RewindOptions, RunOptions, SearchOptions, ServeOptions,
    SetupOptions, TokenCommand, TrustOptions,
};

/// An AI coding system that you host yourself. Its server stores no readable code.
#[derive(Parser)]
#[command(
    version,
    override_usage = "ibeam [OPTIONS] [\"A MESSAGE\"]\n       ibeam [-C DIR] <COMMAND>",
    after_help = "With no command, ibeam opens a conversation, or does the task that is piped to it.\n\
                  Try: ibeam ask \"where are retries handled?\""
)]
pub struct Arguments {
    /// Work as if started in DIR
    #[arg(
        short = 'C',
        value_name = "DIR",
        default_value = ".",
        hide_default_value = true,
        global = true
    )]
    pub folder: PathBuf,
    /// Open the conversation with this message. One of several words needs no -m
    #[arg(short, long, value_parser = not_blank)]
    pub message: Option<String>,
    /// Carry on with the latest conversation, as `ibeam resume` does
    #[arg(short = 'c', long = "continue")]
    continues: bool,
    #[command(flatten)]
    pub options: RunOptions,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Answer a question about the code, citing path:line
    Ask {
        #[arg(value_parser = not_blank)]
        question: String,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Have the agent do a task, showing each change and asking before it is made
    Run {
        #[arg(value_parser = not_blank)]
        task: String,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Carry on with a conversation
    Resume {
        /// The conversation [default: the latest in this workspace]
        id: Option<String>,
        /// A follow-up task or question
        #[arg(short, long, value_parser = not_blank)]
        message: Option<String>,
        #[command(flatten)]
        options: RunOptions,
    },
    /// List or search this workspace's conversations
    Conversations(ConversationsOptions),
    /// Revert the latest task that changed files; repeat to go further back
    Undo {
        /// Count the task as undone even if some of its files have to be left alone
        #[arg(long)]
        skip_conflicts: bool,
    },
    /// Put back what the latest undo reverted
    Redo(RedoOptions),
    /// Take a conversation and its files back to before an earlier prompt
    Rewind(RewindOptions),
    /// List, add or revoke what the agent may always or never do in this project
    Permissions(PermissionsOptions),
    /// Show the rules, skills, hooks and MCP servers that apply here, or sign in to a server
    Setup(SetupOptions),
    /// Let this repository's hooks and MCP servers run
    Trust(TrustOptions),
    /// Show where a run's time went
    Trace {
        /// The conversation [default: the latest in this workspace]
        id: Option<String>,
        /// Print every span as JSON
        #[arg(long)]
        json: bool,
    },
    /// Bring the index up to date
    Index(IndexOptions),
    /// Search the files as they are now, by meaning and by name
    Search(SearchOptions),
    /// Manage the documentation that `search --docs` and the agent can search
    #[command(subcommand)]
    Docs(DocsCommand),
    /// Give other agents both searches, over MCP on standard input and output
    Mcp,
    /// Suggest code for one place in a file
    Complete(crate::commands::CompleteOptions),
    /// Give an editor Tab and next edits, over LSP on standard input and output
    Lsp {
        /// Accepted because editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Give an editor the agent, over ACP on standard input and output
    Acp,
    /// Merge an edit: a sketch, SEARCH/REPLACE blocks, a unified diff or a patch
    Apply(ApplyOptions),
    /// Hand long tasks to background agents, which deliver a reviewed branch
    #[command(subcommand)]
    Bg(crate::commands::BackgroundCommand),
    /// Carry out background runs, in the foreground
    Worker {
        #[arg(long, hide = true)]
        supervised: bool,
    },
    /// Score the agent on a folder of tasks
    Eval(crate::commands::EvalOptions),
    /// Export training examples from this workspace's conversations and git history
    Dataset(crate::commands::DatasetOptions),
    /// Run a shared server in the foreground
    Serve(ServeOptions),
    /// Manage a shared server's tokens, on its machine
    Token {
        #[command(subcommand)]
        command: TokenCommand,
        /// Print the result as JSON
        #[arg(long = "json", id = "records_as_json", global = true)]
        json: bool,
    },
    /// Manage a shared server's users, teams and tokens, and read its audit log
    Admin {
        #[command(subcommand)]
        command: AdminCommand,
        /// Print the result as JSON
        #[arg(long = "json", id = "records_as_json", global = true)]
        json: bool,
    },
    /// Use a shared server from now on, with the token that is typed or piped in
    Login {
        /// Such as https://ibeam.example.com
        #[arg(value_name = "URL")]
        server: String,
    },
    /// Forget that server and token, and use a private server again
    Logout,
    /// Show your account on the shared server: usage, limits and rules
    Whoami {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Manage the key that seals the index
    #[command(subcommand)]
    Key(KeyCommand),
    /// Copy the built-in prompt templates to where they can be edited
    Prompts,
    /// Show what is running, and the model that a running server would use
    Status,
    /// Show each deployment's load, speed and spending, or import a model
    Models(ModelsOptions),
    /// Check the settings, the way to the server and each deployment, spending no tokens
    Doctor {
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the script that completes ibeam's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Stop everything that runs in the background for this home
    Stop,
    #[command(name = PRIVATE_SERVER_COMMAND, hide = true)]
    PrivateServer {
        #[arg(long)]
        fingerprint: String,
    },
    #[command(name = ibeam_worker::local::COMMAND, hide = true)]
    LocalWorker {
        #[arg(long)]
        fingerprint: String,
    },
    #[command(name = ibeam_workflows::local::COMMAND, hide = true)]
    Temporal {
        #[arg(long)]
        fingerprint: String,
    },
    #[command(name = WATCHER_COMMAND, hide = true)]
    Watcher {
        #[arg(long)]
        fingerprint: String,
        #[arg(long)]
        server: String,
    },
}

#[derive(Args)]
pub struct ApplyOptions {
    /// The target, unless the edit names several files
    pub file: PathBuf,
    /// The edit, or - for standard input
    #[arg(long, value_name = "EDIT_FILE")]
    pub edit: PathBuf,
    /// Never ask a model to place the edit
    #[arg(long)]
    pub no_model: bool,
    /// Print FILE's new bytes and change nothing
    #[arg(long)]
    pub stdout: bool,
    /// Approve each file of an edit that names several, and let a model see one that git ignores
    #[arg(short, long)]
    pub yes: bool,
}

impl Arguments {
    /// Exits if they are wrong.
    pub fn read() -> Self {
        let mut arguments = Self::try_parse().unwrap_or_else(Self::with_message);
        let has_options = arguments.options != RunOptions::default()
            || arguments.message.is_some()
            || arguments.continues;
        // Clap's own check for this would refuse `-C` there too.
        if arguments.command.is_some() && has_options {
            wrong_usage("only -C may come before a command; put other options after it");
        }
        if arguments.continues {
            let (message, options) = (arguments.message.take(), take(&mut arguments.options));
            arguments.command = Some(Command::Resume { id: None, message, options });
        }
        arguments
    }

    /// Several words in a command's place are a message. One word is a mistyped command.
    fn with_message(error: clap::Error) -> Self {
        let mut words: Vec<_> = std::env::args_os().collect();
        let unknown = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
        let message = unknown.filter(|it| it.contains(char::is_whitespace));
        let Some(at) = message.and_then(|it| words.iter().position(|word| *word == *it)) else {
            error.exit()
        };
        words.insert(at, "--message".into());
        Self::try_parse_from(words).unwrap_or_else(|_| error.exit())
    }

    pub fn streams_json(&self) -> bool {
        match &self.command {
            None => self.options.json,
            Some(
                Command::Ask { options, .. }
                | Command::Run { options, .. }
                | Command::Resume { options, .. },
            ) => options.json,
            Some(_) => false,
        }
    }
}

pub fn wrong_usage(message: &str) -> ! {
    Arguments::command().error(ErrorKind::InvalidValue, message).exit()
}

pub fn completions(shell: clap_complete::Shell) -> Vec<u8> {
    let all = Arguments::command();
    // The generator would offer the hidden commands too.
    let offered = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("ibeam")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(offered);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "ibeam", &mut script);
    script
}

pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}
