//! A `[[deployment]]`: one model at one address, and the terms on which it is used.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use http::{HeaderName, HeaderValue};
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    pub name: String,
    pub api: Api,
    /// Absent: the vendor's own address.
    pub base_url: Option<Url>,
    /// Absent only for the engine, which then picks its default.
    pub model: Option<String>,
    #[serde(default = "agent_role")]
    pub roles: Vec<Role>,
    pub context_tokens: Option<NonZeroU32>,
    /// The most that one reply may hold.
    pub output_tokens: Option<NonZeroU32>,
    /// Absent: the model's own default.
    pub reasoning: Option<Effort>,
    /// Absent: small for a local model of under three billion parameters.
    pub profile: Option<Profile>,
    /// The format of its completions' prompts. Absent: as its address or its model's name suggests.
    pub fim: Option<String>,
    /// The same for next edits, or `off`.
    pub next_edit: Option<String>,

    pub api_key_env: Option<String>,
    /// A program and its arguments, which print a fresh bearer token.
    pub token_command: Option<Vec<String>>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// Headers that hold secrets, each with the name of the variable that has its value.
    #[serde(default)]
    pub headers_env: BTreeMap<String, String>,
    /// For large requests. Few servers take one, so none is the default.
    pub compression: Option<Compression>,

    pub region: Option<String>,
    #[serde(default)]
    pub price: Price,
    /// Whether it waits until the rest of its pool is full or down.
    pub standby: Option<bool>,
    pub max_concurrent: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_minute: Option<NonZeroU64>,
    /// The silence that counts as a stall. Absent: judged from its traffic.
    pub stall_seconds: Option<NonZeroU32>,
}

fn agent_role() -> Vec<Role> {
    vec![Role::Agent]
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    #[default]
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Engine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Agent,
    Apply,
    Summary,
    Tab,
    NextEdit,
    Embed,
    /// Embeds queries for the vectors that its model made before the `embed` pool changed.
    EmbedEarlier,
}

impl Role {
    pub const ALL: [Self; 7] = [
        Self::Agent,
        Self::Apply,
        Self::Summary,
        Self::Tab,
        Self::NextEdit,
        Self::Embed,
        Self::EmbedEarlier,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Apply => "apply",
            Self::Summary => "summary",
            Self::Tab => "tab",
            Self::NextEdit => "next-edit",
            Self::Embed => "embed",
            Self::EmbedEarlier => "embed-earlier",
        }
    }
}

/// The shape of the prompts that a model gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    Standard,
    Small,
}

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compression {
    Gzip,
    Zstd,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the provider's cache. Absent: as `input`.
    pub cached: Option<f64>,
    /// For input that is written to it. Absent: as `input`.
    pub cache_write: Option<f64>,
}

impl Deployment {
    pub fn embeds(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Role::Embed | Role::EmbedEarlier))
    }

    /// The environment variables that it takes secrets from.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.api_key_env.iter().chain(self.headers_env.values()).map(String::as_str)
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        let scheme = self.base_url.as_ref().map(Url::scheme);
        let Price { input, output, cached, cache_write } = self.price;
        let mut prices = [input, output].into_iter().chain(cached).chain(cache_write);
        let mut header_names = self.headers.keys().chain(self.headers_env.keys());
        if self.name.trim().is_empty() {
            Err("this deployment needs a `name`")
        } else if self.api == Api::Engine && scheme.is_some() {
            Err("ibeam starts the engine itself, so remove `base_url`, or use api = \"openai\"")
        } else if self.api != Api::Engine && self.model.is_none() {
            Err("this deployment needs a `model`")
        } else if !matches!(scheme, None | Some("http" | "https")) {
            Err("this deployment's `base_url` must start with http:// or https://")
        } else if self.roles.is_empty() {
            Err("this deployment needs a role, such as roles = [\"agent\"]")
        } else if self.embeds() && self.api != Api::Openai {
            Err("only api = \"openai\" can embed; use it with the provider's compatible `base_url`")
        } else if self.api_key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            Err("`api_key_env` must be the name of an environment variable, not the key itself")
        } else if !self.headers_env.values().all(|name| is_variable_name(name)) {
            Err("each value in `headers_env` must be the name of an environment variable")
        } else if header_names.any(|name| HeaderName::try_from(name).is_err()) {
            Err("a header's name may hold letters, digits and dashes, but no space or colon")
        } else if self.headers.values().any(|value| HeaderValue::try_from(value).is_err()) {
            Err("a header's value must be one line, with no control character")
        } else if self.token_command.as_ref().is_some_and(Vec::is_empty) {
            Err(
                "`token_command` needs a program, as in [\"gcloud\", \"auth\", \"print-access-token\"]",
            )
        } else if self.token_command.is_some() && self.api_key_env.is_some() {
            Err("this deployment has both `token_command` and `api_key_env`; remove one")
        } else if prices.any(|price| !price.is_finite() || price < 0.0) {
            Err("a `price` is in dollars for a million tokens, and can't be negative")
        } else {
            Ok(())
        }
    }
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
