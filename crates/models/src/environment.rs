//! All that the router takes from the process around it.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;

use ibeam_host::engine::PROGRAM;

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
    /// This process's variables, and the engine beside its executable or else on `PATH`.
    pub fn of_process(engine_log: PathBuf) -> Self {
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let beside = env::current_exe().and_then(std::fs::canonicalize).ok();
        let path = env::var_os("PATH").unwrap_or_default();
        // A relative folder on `PATH` would let the current repository supply the program.
        let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
        let engine_program = beside
            .map(|executable| executable.with_file_name(PROGRAM))
            .into_iter()
            .chain(on_path.map(|folder| folder.join(PROGRAM)))
            .find(|program| program.is_file());
        Self { variables, engine_program, engine_log }
    }

    /// A blank variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
