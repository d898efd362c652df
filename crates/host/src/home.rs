//! Where ibeam keeps things.

use std::path::PathBuf;

use anyhow::Context;

use crate::settings::{Settings, SettingsError};

pub const HOME_VARIABLE: &str = "IBEAM_HOME";

#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
}

/// An environment variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Home {
    pub fn at(folder: PathBuf) -> Self {
        Self { config: folder.clone(), data: folder }
    }

    pub fn from_env() -> anyhow::Result<Self> {
        if let Some(folder) = std::env::var_os(HOME_VARIABLE).filter(|value| !value.is_empty()) {
            return Ok(Self::at(std::path::absolute(folder)?));
        }
        let (config, data) = dirs::config_dir()
            .zip(dirs::data_dir())
            .context("cannot find your home folder; set IBEAM_HOME to a folder for ibeam's data")?;
        Ok(Self { config: config.join("ibeam"), data: data.join("ibeam") })
    }

    /// What [`HOME_VARIABLE`] must be for a process in another folder to find this home.
    pub fn as_variable(&self) -> PathBuf {
        if self.config == self.data { self.data.clone() } else { PathBuf::new() }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn settings(&self) -> Result<Settings, SettingsError> {
        Settings::load(&self.settings_file())
    }

    /// Templates that replace the built-in prompts.
    pub fn prompts(&self) -> PathBuf {
        self.config.join("prompts")
    }

    /// Keys, conversations and checkpoints.
    pub fn client(&self) -> PathBuf {
        self.data.join("client")
    }

    /// All that a server writes. Nothing here may hold source, paths or prompts.
    pub fn server(&self) -> PathBuf {
        self.data.join("server")
    }

    /// What its engines print. Beside it is the lock that one holds while it serves Tab.
    pub fn engine_log(&self) -> PathBuf {
        self.server().join("engine.log")
    }

    /// Those that were imported.
    pub fn models(&self) -> PathBuf {
        self.data.join("models")
    }

    /// Background runs' checkouts, and the environments that are kept for them.
    pub fn worker(&self) -> PathBuf {
        self.data.join("worker")
    }

    /// What the agent must neither read nor write, should it lie inside a workspace.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        vec![
            self.settings_file(),
            self.prompts(),
            self.client(),
            self.server(),
            self.models(),
            self.worker(),
        ]
    }
}
