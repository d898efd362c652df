//! `config.toml`. Nothing in it is required, and a mistake is reported with its line.

mod background;
mod deployment;

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;
use url::Url;

pub use self::background::Background;
pub use self::deployment::{Api, Compression, Deployment, Effort, Price, Profile, Role};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "deployment")]
    deployments: Vec<Spanned<Deployment>>,
    pub routing: Routing,
    pub agent: Agent,
    pub index: Index,
    pub storage: Storage,
    pub background: Background,
    pub events: Events,
}

/// Only a shared server records them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Events {
    pub record: bool,
    pub retention_days: NonZeroU32,
    /// Whether Tab learns from them when to stay quiet.
    pub filter_tab: bool,
}

impl Default for Events {
    fn default() -> Self {
        let retention_days = const { NonZeroU32::new(30).unwrap() };
        Self { record: true, retention_days, filter_tab: true }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// Where this server runs. Deployments in another region take only what spills over.
    pub region: Option<String>,
    pub prefer: Preference,
}

/// What to choose a deployment by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preference {
    #[default]
    Balanced,
    Speed,
    Cost,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub speculate: bool,
    /// Model calls in one run, with discarded guesses, summaries and sub-agents' calls.
    pub max_steps: NonZeroU32,
    /// What those calls may cost.
    #[serde(deserialize_with = "above_zero")]
    pub max_dollars: f64,
}

fn above_zero<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(deserializer)?)
        .filter(|&amount| amount > 0.0)
        .ok_or_else(|| serde::de::Error::custom("this must be above 0, or `inf` for no limit"))
}

impl Default for Agent {
    fn default() -> Self {
        let max_steps = const { NonZeroU32::new(2000).unwrap() };
        Self { speculate: true, max_steps, max_dollars: 25.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Index {
    /// A hub repository or a local folder. Unused if there is an `embed` pool.
    pub embedder: String,
    /// The model of the `embed` pool, taken from its deployments.
    #[serde(skip)]
    pub pool_model: Option<String>,
    /// What the model, local or pooled, wants in front of a query.
    pub query_prefix: String,
    /// The same for what is searched.
    pub passage_prefix: String,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            embedder: "Xenova/all-MiniLM-L6-v2".to_owned(),
            pool_model: None,
            query_prefix: String::new(),
            passage_prefix: String::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    pub url: Option<Url>,
    pub database: Option<Url>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SettingsError {
    #[error("{path}, line {line}: {cause}")]
    Mistake { path: String, line: usize, cause: String },
    #[error("cannot read {path}: {cause}; it must be a readable file in UTF-8")]
    Unreadable { path: String, cause: String },
}

impl Settings {
    /// A missing file gives the defaults.
    pub fn load(path: &Path) -> Result<Self, SettingsError> {
        let name = path.display().to_string();
        match std::fs::read_to_string(path) {
            Ok(text) => Self::parse(&text, &name),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(SettingsError::Unreadable { path: name, cause: error.to_string() }),
        }
    }

    pub fn parse(text: &str, path: &str) -> Result<Self, SettingsError> {
        let mistake = |offset: usize, cause: &str| SettingsError::Mistake {
            path: path.to_owned(),
            line: 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count(),
            cause: cause.to_owned(),
        };
        let mut settings: Self = toml::from_str(text)
            .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))?;
        let mut names = HashSet::new();
        for deployment in &settings.deployments {
            let at = deployment.span().start;
            deployment.get_ref().check().map_err(|cause| mistake(at, cause))?;
            if !names.insert(&deployment.get_ref().name) {
                return Err(mistake(at, "an earlier deployment has this name; rename one"));
            }
            if let Deployment { model: Some(model), roles, .. } = deployment.get_ref()
                && roles.contains(&Role::Embed)
            {
                let first = settings.index.pool_model.get_or_insert_with(|| model.clone());
                if first != model {
                    let cause = format!(
                        "this deployment embeds with \"{model}\" and an earlier one with \
                         \"{first}\", and their vectors can't be compared; name one model, or \
                         give the one that you are leaving the role \"embed-earlier\""
                    );
                    return Err(mistake(at, &cause));
                }
            }
        }
        Ok(settings)
    }

    pub fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        self.deployments.iter().map(Spanned::get_ref)
    }
}
