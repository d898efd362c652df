//! The agent's tools, which act on the user's files. Internal to ibeam.
//!
//! Invariants: every path and all text pass through the workspace's policy; permission is decided
//! here, never by the server; and a write is checkpointed and journalled before it is made.
//! Everything blocks, so asynchronous callers use a thread.

mod buffers;
mod checkpoint;
mod commit;
mod disk;
mod fallback;
mod grants;
mod named;
mod permission;
mod read;
mod seen;
mod undo;
mod write;

use std::collections::HashSet;

use ibeam_protocol::agent::{Excerpt, MergeRequest};
use ibeam_protocol::chat::{ToolCall, ToolResult};
use ibeam_protocol::tools::Tool;
use ibeam_workspace::Workspace;
use parking_lot::Mutex;

pub use self::buffers::{Buffers, Editor};
pub use self::checkpoint::{
    Baseline, Change, Checkpoints, HEARTBEAT, LARGE_FILES_BYTES, MAX_KEPT_BYTES, NetChange,
    NetChanges, Running,
};
pub use self::commit::Preview;
pub use self::grants::{Grant, Grants};
pub use self::named::{NamedFile, read_bounded};
pub use self::permission::{Access, Action, ActionKind, Answer, NO_RETRY, Question};
pub use self::undo::{Reversal, Undone, without_change};

/// The largest file, or edit, that can be written.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Gives a tool's result.
pub type Work<'a> = Box<dyn FnOnce() -> anyhow::Result<String> + 'a>;

/// What tools need from the program that runs them.
pub trait Surroundings: Sync {
    fn search(&self, query: &str) -> anyhow::Result<Vec<Excerpt>>;
    /// This and the next give the tool's whole result.
    fn search_docs(&self, query: &str) -> anyhow::Result<String>;
    fn read_docs(&self, page: &str, start: Option<u32>, end: Option<u32>)
    -> anyhow::Result<String>;
    /// The files that may be read without asking, sorted.
    fn files(&self) -> anyhow::Result<Vec<String>>;
    /// Those of the user's editor, if there is one.
    fn buffers(&self) -> Option<&Buffers> {
        None
    }
    fn show_diff(&self, preview: Preview<'_>);
    fn ask(&self, question: &Question) -> Answer;
    /// Has a model merge a region of a sketch. Its answer is not to be trusted.
    fn merge(&self, request: MergeRequest) -> anyhow::Result<String>;
    /// Records a change durably. It is made only if this succeeds.
    fn journal(&self, change: &Change) -> anyhow::Result<()>;
    /// Runs `work`, which may change any file, so that whatever it changes can be undone.
    fn checkpointed(&self, _call_id: &str, work: Work<'_>) -> anyhow::Result<String> {
        work()
    }
    /// More of what a command has printed, with its secrets removed.
    fn show_output(&self, _call_id: &str, _text: &str) {}
    fn notice(&self, _text: &str) {}
    /// Gives the model rules that now apply, apart from the call's result.
    fn add_rules(&self, _rules: Vec<Excerpt>) {}
    /// Whether the run has ended, so that whatever takes long should stop.
    fn is_cancelled(&self) -> bool {
        false
    }
}

pub struct Toolbox {
    workspace: Workspace,
    checkpoints: Checkpoints,
    access: Access,
    grants: Grants,
    seen: seen::Seen,
    /// Files that git ignores and that the user has let the agent read.
    unlocked: Mutex<HashSet<String>>,
    /// Held during a write. True once no more may begin.
    halted: Mutex<bool>,
}

impl Toolbox {
    pub fn new(
        workspace: Workspace,
        checkpoints: Checkpoints,
        access: Access,
        grants: Grants,
    ) -> Self {
        let (seen, unlocked, halted) = Default::default();
        Self { workspace, checkpoints, access, grants, seen, unlocked, halted }
    }

    /// A failure is a result too, written for the model that is about to try again.
    pub fn run(&self, call: &ToolCall, surroundings: &dyn Surroundings) -> ToolResult {
        self.run_with(call, surroundings, |run, tool| run.dispatch(tool))
    }

    /// The same, for a caller that has more tools than those for files.
    pub fn run_with(
        &self,
        call: &ToolCall,
        surroundings: &dyn Surroundings,
        dispatch: impl FnOnce(&Run<'_>, &Tool) -> anyhow::Result<String>,
    ) -> ToolResult {
        // A new policy for each call sees ignore files as they are now.
        let policy = self.workspace.policy();
        let run = Run { toolbox: self, policy: &policy, surroundings, call_id: &call.id };
        match Tool::parse(call).map_err(Into::into).and_then(|tool| dispatch(&run, &tool)) {
            Ok(text) => call.success(text),
            Err(error) => call.failure(format!("{error:#}")),
        }
    }

    /// Waits for a write that is under way, and refuses all later ones.
    pub fn halt(&self) {
        *self.halted.lock() = true;
    }

    /// Does `work`, for which [`Self::halt`] waits, unless that has been called.
    pub fn unless_halted<T>(&self, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        let halted = self.halted.lock();
        anyhow::ensure!(!*halted, "the run was interrupted, so nothing was changed");
        work()
    }
}

/// One call in progress.
pub struct Run<'a> {
    toolbox: &'a Toolbox,
    pub policy: &'a ibeam_workspace::Policy,
    pub surroundings: &'a dyn Surroundings,
    pub call_id: &'a str,
}

impl Run<'_> {
    pub fn access(&self) -> Access {
        self.toolbox.access
    }

    /// Runs one of the tools for files.
    pub fn dispatch(&self, tool: &Tool) -> anyhow::Result<String> {
        match tool {
            Tool::SearchCode { query } => self.search_code(query),
            Tool::SearchDocs { query } => self.surroundings.search_docs(query),
            Tool::ReadDocs { page, start_line, end_line } => {
                self.surroundings.read_docs(page, *start_line, *end_line)
            }
            Tool::Grep { pattern, glob } => self.grep(pattern, glob.as_deref()),
            Tool::ListFiles { glob } => self.list_files(glob.as_deref()),
            Tool::ReadFile { path, start_line, end_line } => {
                self.read_file(path, *start_line, *end_line)
            }
            Tool::ReplaceText { path, old, new } => self.replace_text(path, old, new),
            Tool::EditFile { path, edit } => self.edit_file(path, edit),
            Tool::WriteFile { path, content } => self.write_file(path, content),
            Tool::DeleteFile { path } => self.delete_file(path),
            _ => anyhow::bail!("that tool is not available here"),
        }
    }
}
