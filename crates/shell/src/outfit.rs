//! What a background run's sandbox has that a person's lacks: things installed, and limits.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use crate::Limits;

/// What a command finds at a path.
#[derive(Clone, PartialEq)]
pub enum Source {
    Folder(PathBuf),
    ReadOnly(PathBuf),
    /// `lower` is never changed. `upper` takes the changes, and `work` is the kernel's.
    Layers {
        lower: PathBuf,
        upper: PathBuf,
        work: PathBuf,
    },
    /// Left out if the sandbox has anything else there.
    Link(PathBuf),
}

pub struct Outfit {
    pub places: Vec<(PathBuf, Source)>,
    /// For every command. Their names must be the shell's identifiers.
    pub variables: BTreeMap<String, String>,
    /// Texts that output must not hold, each with what is shown in its place.
    pub replacements: Vec<(String, String)>,
    /// Unreadable, even inside a folder that commands see.
    pub private: Vec<PathBuf>,
    /// What an install made in the workspace. It is the project's own doing, and so never covered.
    pub installed: Vec<PathBuf>,
    pub limits: Limits,
    /// A lock that must last as long as the sandbox.
    pub lease: Option<File>,
}

impl Outfit {
    /// The variables travel with the command, so that no process outside the sandbox has them.
    pub(crate) fn script_for(&self, command: &str) -> String {
        let exports = self.variables.iter();
        let exports = exports.map(|(name, value)| format!("export {name}={}; ", quoted(value)));
        format!("{}eval {}", exports.collect::<String>(), quoted(command))
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
