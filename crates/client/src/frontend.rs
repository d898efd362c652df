use ibeam_protocol::agent::{Cost, ModelChoice};
use ibeam_protocol::chat::{ToolCall, ToolResult, Usage};
use ibeam_protocol::tools::Todo;
use ibeam_tools::{Answer, Preview, Question};

/// Whatever shows ibeam's work to the user. All text in an event is untrusted.
pub trait Frontend: Send + Sync {
    fn show(&self, event: Event<'_>);
    /// Blocks until there is an answer. Never called on an asynchronous thread.
    fn ask(&self, question: &Question) -> Answer;
    /// The run has stopped, so any `ask` that is waiting may return [`Answer::None`].
    fn withdraw_questions(&self) {}
}

#[derive(Debug)]
pub enum Event<'a> {
    /// `server` is a shared server's host, through which all code goes.
    Model {
        choice: &'a ModelChoice,
        server: Option<&'a str>,
    },
    Notice(&'a str),
    /// A `total` of zero is unknown.
    Progress {
        label: &'a str,
        done: u64,
        total: u64,
        in_bytes: bool,
    },
    Text(&'a str),
    /// The reply broke off and the model is asked again. The text so far ends with `dropped_text`,
    /// which is no part of the conversation. Tools that have started stand.
    Restart {
        dropped_text: &'a str,
    },
    ToolStarted(&'a ToolCall),
    Diff(Preview<'a>),
    /// More of what a running command has printed, or a line for each step of a sub-agent.
    ToolOutput {
        call_id: &'a str,
        text: &'a str,
    },
    ToolFinished(&'a ToolResult),
    /// Of one model call. `window_tokens` is 0 if it is not known, or if the call gave no reply of
    /// the main agent's, and so says nothing of how full the conversation is.
    Usage {
        usage: Usage,
        dollars: f64,
        window_tokens: u32,
    },
    /// The whole to-do list, as it now is.
    Todos(&'a [Todo]),
    /// What the user typed during the run has joined the conversation.
    Steered(&'a str),
}

impl From<Cost> for Event<'_> {
    fn from(Cost { usage, dollars }: Cost) -> Self {
        Self::Usage { usage: usage.unwrap_or_default(), dollars, window_tokens: 0 }
    }
}
