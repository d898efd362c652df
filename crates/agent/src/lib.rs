//! The agent: its loop, its prompts, speculation on writes, and Tab's prompts. Internal to ibeam.
//!
//! It keeps no state between runs, since the client sends the transcript, and knows nothing of
//! transport or disk.

mod attempts;
mod budget;
mod compaction;
mod draft;
mod fenced;
mod fuel;
mod history;
mod inbox;
mod merge;
mod profile;
mod prompts;
mod repeats;
mod rewrite;
mod run;
mod schemas;
mod start;
mod step;
mod tab;
mod timeline;
mod wishes;

pub use fuel::latest_runaway;
pub use profile::whole_transcript;
pub use prompts::{PromptError, Prompts};
pub use start::Agent;
pub use tab::Tab;

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error(transparent)]
    Model(#[from] ibeam_models::ModelError),
    #[error(transparent)]
    Prompt(#[from] PromptError),
    #[error("the conversation has no task; start one with `ibeam run` or `ibeam ask`")]
    NoTask,
    #[error(
        "no deployment of the agent has the name or model \"{name}\"; give --model one of these, \
         or `auto` to let ibeam choose:{offered}"
    )]
    NoSuchModel { name: String, offered: String },
    #[error(
        "no model makes next edits; give a [[deployment]] the role \"next-edit\" in config.toml"
    )]
    NoNextEdit,
    #[error("the client went away")]
    ClientGone,
    #[error("the model kept repeating itself, so it was stopped; reword the task or split it up")]
    Repeating,
    #[error("the run reached its limit of {0} model calls; raise `max_steps` under [agent]")]
    TooManySteps(u32),
    #[error(
        "the run has cost {}, which reaches its limit of {}; raise `max_dollars` \
         under [agent], or resume it to spend as much again",
        ibeam_protocol::money::dollars(*spent),
        ibeam_protocol::money::dollars(*limit)
    )]
    TooCostly { spent: f64, limit: f64 },
    #[error("the sub-agent had no answer after {0} steps; give it a narrower task")]
    SubAgentLost(u32),
    #[error(
        "the model's replies kept being cut off by its token limit, and none of their writes were \
         made; ask for a smaller change, or raise the deployment's `output_tokens`"
    )]
    CutOff,
    #[error("the model ended its reply without saying anything; try again, or try another model")]
    NoReply,
    #[error("the model's merge was cut off, or went on far too long")]
    UnfinishedMerge,
    #[error("the model's text was cut off, or went on far too long; select less, and try again")]
    UnfinishedRewrite,
    #[error("a small model can't work without search, which failed: {0}")]
    NoSearch(String),
    #[error(
        "{0}. This small model manages only small edits to one file: name the file and the change, or set up a larger model"
    )]
    BeyondSmallModel(String),
}

impl AgentError {
    /// Whether it came of what the model wrote or was asked, with everything around it in order.
    pub fn is_agents_doing(&self) -> bool {
        match self {
            Self::Model(error) => !error.allows_failover(),
            Self::Repeating
            | Self::TooManySteps(_)
            | Self::TooCostly { .. }
            | Self::SubAgentLost(_)
            | Self::CutOff
            | Self::NoReply
            | Self::UnfinishedMerge
            | Self::UnfinishedRewrite
            | Self::BeyondSmallModel(_) => true,
            Self::Prompt(_)
            | Self::NoTask
            | Self::NoSuchModel { .. }
            | Self::NoNextEdit
            | Self::ClientGone
            | Self::NoSearch(_) => false,
        }
    }
}
