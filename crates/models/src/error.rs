//! Why a model gave no reply. Each message names the deployment, the cause and the next step.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Bar, Work};

/// A `detail` may quote the provider, and so the prompt: show these errors, but never log them.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("no deployment has the role \"{role}\"; add a [[deployment]] for it to config.toml")]
    NoDeployment { role: String },

    #[error("{}", no_such_model(.name, *.work, .known))]
    NoSuchModel { name: String, work: Work, known: Vec<String> },

    #[error(
        "every deployment that could answer ({}) is {}; try again in {} s, or add a [[deployment]]",
        .deployments.join(", "),
        if *.is_rate_limit { "at its rate limit" } else { "full, and so is the queue" },
        .retry_after.as_secs()
    )]
    Busy { deployments: Vec<String>, is_rate_limit: bool, retry_after: Duration },

    #[error("{cause}")]
    Barred { bar: Bar, cause: String },

    #[error("deployment \"{deployment}\" cannot be used: {cause}")]
    Misconfigured { deployment: String, cause: String },

    #[error(
        "deployment \"{deployment}\" takes its API key from {variable}, which is not set; \
         set it in the server's environment"
    )]
    KeyUnset { deployment: String, variable: String },

    #[error("deployment \"{deployment}\" refused access ({detail}); {}", key_advice(.variable))]
    WrongKey { deployment: String, variable: Option<String>, detail: String },

    #[error(
        "cannot reach deployment \"{deployment}\" at {url} after {} ({detail}); \
         check that it is running, and its address, your network and any proxy",
        count(.attempts)
    )]
    Unreachable { deployment: String, url: String, attempts: u32, detail: String },

    #[error(
        "deployment \"{deployment}\" is unavailable after {} ({detail}); \
         try again later, or add another [[deployment]] to config.toml to fail over to",
        count(.attempts)
    )]
    Unavailable { deployment: String, attempts: u32, detail: String, retry_after: Option<Duration> },

    #[error(
        "the reply from deployment \"{deployment}\" broke off after {} ({detail}); \
         try again, and look at the provider's status or log if it keeps happening",
        count(.attempts)
    )]
    BrokenStream { deployment: String, attempts: u32, detail: String },

    #[error(
        "deployment \"{deployment}\" stalled ({detail}); \
         check whether it is overloaded, then try again"
    )]
    Stalled { deployment: String, detail: String },

    #[error(
        "deployment \"{deployment}\" did not answer with an event stream at {url} ({detail}); \
         check its `api` and its base URL, which usually ends in /v1"
    )]
    NotAStream { deployment: String, url: String, detail: String },

    #[error(
        "deployment \"{deployment}\" is out of quota ({detail}); \
         add credit or raise the limit with the provider, or use another deployment"
    )]
    Quota { deployment: String, detail: String },

    #[error(
        "the conversation does not fit the context window of deployment \"{deployment}\" \
         ({detail}); start a new one with a narrower task, or use a larger window"
    )]
    Overflow { deployment: String, detail: String },

    #[error("deployment \"{deployment}\" declined to answer ({detail}); reword the task")]
    Refusal { deployment: String, detail: String },

    #[error(
        "deployment \"{deployment}\" does not have the model \"{model}\" ({detail}); \
         name one that it has as the `model` of a [[deployment]] in config.toml"
    )]
    UnknownModel { deployment: String, model: String, detail: String },

    #[error(
        "deployment \"{deployment}\" rejected the request ({detail}); \
         check its `api` and `model` in config.toml, and that the model can call tools"
    )]
    Rejected { deployment: String, detail: String },

    #[error(
        "no deployment serves the embedding model \"{model}\" any more; \
         put one back in config.toml, or restart the server to change models"
    )]
    NoEmbedder { model: String },

    #[error(
        "deployment \"{deployment}\" gave no usable vectors at {url} ({detail}); check that its \
         `model` is the embedding model served there, and its base URL, which usually ends in /v1"
    )]
    NoVectors { deployment: String, url: String, detail: String },

    #[error(
        "deployment \"{deployment}\" needs the program ibeam-engine, which is neither beside ibeam \
         nor on PATH; install it, start Ollama, or set ANTHROPIC_API_KEY or OPENAI_API_KEY"
    )]
    EngineMissing { deployment: String },

    #[error(
        "the engine of deployment \"{deployment}\" failed: {cause} (its log is {})",
        .log.display()
    )]
    EngineFailed { deployment: String, cause: String, log: PathBuf },
}

impl ModelError {
    /// How long to wait before trying again, if the router or the provider has said.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Busy { retry_after, .. } => Some(*retry_after),
            Self::Barred { bar: Bar::Rate(wait), .. } => Some(*wait),
            Self::Unavailable { retry_after, .. } => *retry_after,
            _ => None,
        }
    }

    /// Whether the same request may succeed later, with nothing changed.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Busy { .. }
                | Self::Barred { bar: Bar::Rate(_), .. }
                | Self::Unreachable { .. }
                | Self::Unavailable { .. }
                | Self::BrokenStream { .. }
                | Self::Stalled { .. }
        )
    }

    /// The message without the advice to try again, which the router is about to do.
    pub(crate) fn cause(&self) -> String {
        match self {
            Self::Unreachable { deployment, detail, .. } => {
                format!("deployment \"{deployment}\" can't be reached ({detail})")
            }
            Self::Unavailable { deployment, detail, .. }
            | Self::BrokenStream { deployment, detail, .. }
            | Self::Stalled { deployment, detail } => {
                format!("deployment \"{deployment}\" failed ({detail})")
            }
            _ => self.to_string(),
        }
    }

    /// Whether the fault lies with the deployment, not the request, so that another may do better.
    pub fn allows_failover(&self) -> bool {
        !matches!(self, Self::Rejected { .. } | Self::Refusal { .. } | Self::Overflow { .. })
    }
}

fn no_such_model(name: &str, work: Work, known: &[String]) -> String {
    let work = match work {
        Work::Chat => "chat",
        Work::Completion => "complete text",
        Work::Embedding => "embed",
    };
    let advice = match known {
        [] => "add a [[deployment]] for it to config.toml".to_owned(),
        _ => format!("choose from {}", known.join(", ")),
    };
    format!("there is no model {name:?} that can {work}; {advice}")
}

fn count(attempts: &u32) -> String {
    format!("{attempts} attempt{}", if *attempts == 1 { "" } else { "s" })
}

fn key_advice(variable: &Option<String>) -> String {
    match variable {
        Some(variable) => format!("check the API key in {variable}"),
        None => "it was sent no API key, so name a variable that holds one in `api_key_env`".into(),
    }
}
