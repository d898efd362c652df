//! What a project's settings file asks for. Reading one runs nothing.

mod cursor;
mod devcontainer;
mod document;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use self::document::Document;
use crate::outfit::PROJECT;
use crate::project::read_text;
use crate::recipe::Command;

const CURSOR: &str = ".cursor/environment.json";
pub(crate) const SYSTEM_INSTALLERS: &[&str] = &["apt-get", "apt", "apk", "dnf", "yum"];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Declared {
    pub file: String,
    /// The commands of one step run at once.
    pub install: Vec<Vec<Command>>,
    pub start: Vec<Vec<Command>>,
    pub terminals: Vec<Command>,
    pub ports: BTreeSet<u16>,
    pub variables: BTreeMap<String, String>,
    /// The variables that it wants from outside, and that are not set.
    pub unset: BTreeSet<String>,
    pub aliases: Vec<String>,
    /// The project's files that the install names.
    pub scripts: BTreeSet<PathBuf>,
    /// Those of the install and of its scripts.
    pub words: BTreeSet<String>,
    pub notices: Vec<String>,
}

impl Declared {
    /// `known` are the variables that the file may refer to.
    pub fn read(root: &Path, known: &BTreeMap<String, String>) -> anyhow::Result<Option<Self>> {
        let files = candidates(root);
        let Some((file, others)) = files.split_first() else { return Ok(None) };
        let mut this = Self::parse(file, &read_text(root, Path::new(file))?, known)?;
        this.notices
            .extend(others.iter().map(|other| format!("{other} is not used, as {file} is.")));
        this.read_scripts(root);
        if file != CURSOR {
            devcontainer::add_usual_places(&mut this);
        }
        if let Some(name) = SYSTEM_INSTALLERS.iter().find(|name| this.words.contains(**name)) {
            this.notices.push(format!(
                "{file}: system packages can't be installed, so `{name}` is skipped. Install them on \
                 the worker's machine."
            ));
        }
        Ok(Some(this))
    }

    fn parse(file: &str, text: &str, known: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let document = Document::parse(file, text)?;
        let this = Self { file: file.to_owned(), ..Self::default() };
        if file == CURSOR {
            cursor::read(&document, this)
        } else {
            devcontainer::read(&document, this, known)
        }
    }

    fn read_scripts(&mut self, root: &Path) {
        let named = self.install.iter().flatten().flat_map(|command| words(&command.text));
        for word in named {
            self.words.insert(word.to_owned());
            let path = Path::new(word);
            let mut places = self.aliases.iter().map(String::as_str).chain([PROJECT]);
            let path = places.find_map(|place| path.strip_prefix(place).ok()).unwrap_or(path);
            let path: PathBuf = path.components().filter(|it| *it != Component::CurDir).collect();
            if let Ok(text) = read_text(root, &path) {
                // Any other file, such as a list of packages, only has words that look like commands.
                if text.starts_with("#!") || word.ends_with("sh") {
                    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
                    self.words.extend(lines.flat_map(words).map(str::to_owned));
                }
                self.scripts.insert(path);
            }
        }
    }
}

/// Those that exist, the one to use first.
fn candidates(root: &Path) -> Vec<String> {
    let folders = root.join(".devcontainer").read_dir().into_iter().flatten().flatten();
    let folders: BTreeSet<_> = folders.flat_map(|entry| entry.file_name().into_string()).collect();
    let nested = folders.iter().map(|folder| format!(".devcontainer/{folder}/devcontainer.json"));
    let usual =
        [CURSOR, ".devcontainer/devcontainer.json", ".devcontainer.json"].map(str::to_owned);
    usual
        .into_iter()
        .chain(nested)
        .filter(|file| root.join(file).symlink_metadata().is_ok())
        .collect()
}

/// Roughly: enough to tell which programs and files a command names.
pub(crate) fn words(command: &str) -> impl Iterator<Item = &str> {
    let words = command.split(|next: char| next.is_whitespace() || ";&|()<>'\"`=".contains(next));
    words.filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests;
