//! All that the router takes from the process around it.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

/// The variables on which the choice of a model, and the way to it, depend. Those that the
/// settings name in `api_key_env` come on top.
pub const ENVIRONMENT: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "GEMINI_API_KEY",
    "OLLAMA_HOST",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

// No `Debug`: the variables hold keys.
#[derive(Clone)]
pub struct Environment {
    pub variables: HashMap<String, String>,
    pub engine_program: Option<PathBuf>,
    /// Gets the engine's standard error.
    pub engine_log: PathBuf,
}

impl Environment {
    pub fn of_process(engine_log: PathBuf) -> Self {
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Self { variables, engine_program: ibeam_host::engine::program(), engine_log }
    }

    /// A blank variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
