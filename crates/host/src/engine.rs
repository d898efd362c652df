//! What `ibeam-engine` and the server that supervises it agree on.
//!
//! The server runs `ibeam-engine serve --supervised [--model MODEL] [--context-tokens N] [--tab]`
//! with the variables below set. The engine prints one [`EngineEvent`] a line on standard output,
//! and exits when its standard input closes, so it never outlives the server.

use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const PROGRAM: &str = "ibeam-engine";

/// Holds the bearer token that the engine demands on every route but `/healthz`.
pub const API_KEY_VARIABLE: &str = "IBEAM_ENGINE_KEY";

/// Names a file that engines lock, so that one's work pauses while another serves Tab.
pub const LOCK_VARIABLE: &str = "IBEAM_ENGINE_LOCK";

/// Beside this program, or else on `PATH`.
pub fn program() -> Option<PathBuf> {
    let beside = env::current_exe().and_then(std::fs::canonicalize).ok();
    let path = env::var_os("PATH").unwrap_or_default();
    // A relative folder on `PATH` would let the current repository supply the program.
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    beside
        .map(|executable| executable.with_file_name(PROGRAM))
        .into_iter()
        .chain(on_path.map(|folder| folder.join(PROGRAM)))
        .find(|program| program.is_file())
}

pub fn lock_beside(log: &Path) -> PathBuf {
    log.with_extension("lock")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EngineEvent {
    /// Something that the user should read, such as a download's size.
    Notice {
        message: String,
    },
    /// A long step, such as a download, counted in bytes.
    Progress {
        label: String,
        done: u64,
        total: u64,
    },
    Ready(EngineInfo),
    /// The engine could not start, and exits.
    Failed {
        message: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineInfo {
    /// Ends in `/v1`.
    pub base_url: String,
    pub model: String,
    pub context_tokens: u32,
    pub parameters: u64,
    /// Whether the model has tokens for filling in the middle, and so can use a suffix.
    #[serde(default)]
    pub fills_middle: bool,
}
