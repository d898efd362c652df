//! `devcontainer.json`.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use anyhow::bail;
use jsonc_parser::ast::Value;

use super::document::{Document, NO_IMAGE, NO_USER, Unhonoured, fields, port};
use super::{Declared, words};
use crate::outfit::PROJECT;
use crate::project::name_of;
use crate::recipe::{Command, quoted};
use crate::secrets::is_variable_name;

const INSTALL: [&str; 3] = ["onCreateCommand", "updateContentCommand", "postCreateCommand"];
const SYSTEM_FOLDERS: [&str; 4] = ["/usr", "/opt", "/etc", "/lib"];
const START: [&str; 2] = ["postStartCommand", "postAttachCommand"];

/// The last three lines matter only to an editor, or to a container that lasts.
#[rustfmt::skip]
const UNDERSTOOD: &[&str] = &[
    "onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand",
    "postAttachCommand", "containerEnv", "remoteEnv", "forwardPorts", "workspaceFolder",
    "workspaceMount", "secrets",
    "$schema", "name", "customizations", "extensions", "settings", "portsAttributes", "appPort",
    "otherPortsAttributes", "waitFor", "userEnvProbe", "shutdownAction", "overrideCommand", "init",
    "updateRemoteUserUID", "overrideFeatureInstallOrder",
];

const UNHONOURED: &[Unhonoured] = &[
    (&["image", "build", "dockerFile", "context", "features"], NO_IMAGE),
    (&["dockerComposeFile", "service", "runServices"], "no container is started, nor its services"),
    (&["initializeCommand"], "nothing of a project's is run outside the sandbox"),
    (&["remoteUser", "containerUser"], NO_USER),
    (&["mounts"], "commands see the checkout, and no other folder of yours"),
    (&["runArgs", "privileged", "capAdd", "securityOpt"], "there is no container to give them to"),
    (&["hostRequirements"], "a run has the limits in the worker's `[background]` settings"),
];

struct Reader<'a> {
    document: &'a Document<'a>,
    known: &'a BTreeMap<String, String>,
    /// Where commands run, below the project's root.
    folder: String,
    declared: Declared,
}

pub(super) fn read(
    document: &Document<'_>,
    declared: Declared,
    known: &BTreeMap<String, String>,
) -> anyhow::Result<Declared> {
    let mut reader = Reader { document, known, folder: String::new(), declared };
    reader.declared.notices = document.notices(UNDERSTOOD, UNHONOURED);
    reader.read_folder()?;
    reader.read_variables("containerEnv")?;
    reader.read_variables("remoteEnv")?;
    for name in INSTALL {
        let step = reader.step(name)?;
        let step: Vec<_> = step.iter().map(|command| Command::plain(&command.text)).collect();
        reader.declared.install.extend((!step.is_empty()).then_some(step));
    }
    for name in START {
        let step = reader.step(name)?;
        reader.declared.start.extend((!step.is_empty()).then_some(step));
    }
    let mut declared = reader.declared;
    add_usual_places(&mut declared);
    declared.ports.extend(document.list("forwardPorts")?.iter().filter_map(port));
    let wanted = document.get("secrets").into_iter().flat_map(fields).map(|(name, _)| name);
    declared.unset.extend(wanted.filter(|name| !known.contains_key(*name)).map(str::to_owned));
    Ok(declared)
}

/// Wherever below `/workspaces` its commands, scripts and variables expect the project.
pub(super) fn add_usual_places(declared: &mut Declared) {
    let commands = declared.install.iter().chain(&declared.start).flatten();
    let of_variables = declared.variables.values().flat_map(|value| value.split(':'));
    let of_scripts = declared.words.iter().map(String::as_str);
    let paths = commands.flat_map(|it| words(&it.text)).chain(of_scripts).chain(of_variables);
    for place in paths.map(Path::new).filter_map(usual_place).map(|it| it.display().to_string()) {
        if !declared.aliases.contains(&place) {
            declared.aliases.push(place);
        }
    }
}

/// The `/workspaces/NAME` that a path lies in.
fn usual_place(path: &Path) -> Option<&Path> {
    path.ancestors()
        .find(|up| up.parent() == Some(Path::new("/workspaces")) && up.file_name().is_some())
}

impl Reader<'_> {
    /// The project lies where `workspaceMount` says, or else at `/workspaces/NAME`.
    fn read_folder(&mut self) -> anyhow::Result<()> {
        let Some(folder) = self.setting("workspaceFolder")? else { return Ok(()) };
        let mount = self.setting("workspaceMount")?.unwrap_or_default();
        let target = mount.split(',').find_map(|option| {
            let (name, value) = option.trim().split_once('=')?;
            ["target", "dst", "destination"].contains(&name).then_some(Path::new(value))
        });
        let folder = Path::new(&folder);
        let project =
            target.filter(|it| folder.starts_with(it)).or(usual_place(folder)).unwrap_or(folder);
        let is_plain = folder.components().skip(1).all(|it| matches!(it, Component::Normal(_)));
        // The sandbox's own folders are below these.
        let is_free = !["/run", "/proc", "/dev"].iter().any(|it| project.starts_with(it));
        if project.is_absolute() && project.parent().is_some() && is_plain && is_free {
            if SYSTEM_FOLDERS.iter().any(|it| project.starts_with(it)) {
                self.declared.notices.push(format!(
                    "{}: the project can't be put at {}, among the machine's own files. Have \
                     commands use relative paths.",
                    self.declared.file,
                    project.display()
                ));
            }
            self.declared.aliases.push(project.display().to_string());
            self.folder = folder.strip_prefix(project)?.display().to_string();
        }
        Ok(())
    }

    fn setting(&mut self, name: &str) -> anyhow::Result<Option<String>> {
        let text = self.document.get(name).map(|it| self.document.string(it, &format!("`{name}`")));
        Ok(text.transpose()?.map(|text| self.substituted(&text)))
    }

    fn read_variables(&mut self, setting: &str) -> anyhow::Result<()> {
        let document = self.document;
        let Some(object) = document.get(setting) else { return Ok(()) };
        if object.as_object().is_none() {
            bail!(document.wrong(object, &format!("`{setting}`"), "an object of names and values"));
        }
        // Each sees the variables as they were before any of them.
        let mut variables = self.declared.variables.clone();
        for (name, value) in fields(object) {
            if !is_variable_name(name) {
                let file = &self.declared.file;
                let notice =
                    format!("{file}: a shell can't set the variable `{name}`, so it is left out.");
                self.declared.notices.push(notice);
            } else if value.as_null_keyword().is_some() {
                variables.remove(name);
            } else {
                let value = document.scalar(value, &format!("`{name}`"))?;
                variables.insert(name.to_owned(), self.substituted(&value));
            }
        }
        self.declared.variables = variables;
        Ok(())
    }

    fn step(&mut self, setting: &str) -> anyhow::Result<Vec<Command>> {
        let document = self.document;
        let named: Vec<_> = match document.get(setting) {
            Some(object @ Value::Object(_)) => {
                fields(object).map(|(name, value)| (format!("`{setting}.{name}`"), value)).collect()
            }
            other => other.map(|value| (format!("`{setting}`"), value)).into_iter().collect(),
        };
        let mut commands = Vec::new();
        for (name, value) in named {
            let text = match value {
                Value::StringLit(_) => self.substituted(&document.string(value, &name)?),
                Value::Array(array) => {
                    let what = format!("each word of {name}");
                    let words = array.elements.iter().map(|word| document.scalar(word, &what));
                    let words = words.collect::<anyhow::Result<Vec<_>>>()?;
                    words
                        .iter()
                        .map(|it| quoted(&self.substituted(it)))
                        .collect::<Vec<_>>()
                        .join(" ")
                }
                Value::NullKeyword(_) => continue,
                _ => bail!(document.wrong(
                    value,
                    &name,
                    "a string, a list of words, or an object of those"
                )),
            };
            if text.trim().is_empty() {
                continue;
            }
            let text = match &*self.folder {
                "" => text,
                folder => format!("cd {} || exit; {text}", quoted(&format!("./{folder}"))),
            };
            commands.push(Command { name, text });
        }
        Ok(commands)
    }

    /// Any other `${...}` is left for the shell, and a value is never looked into.
    fn substituted(&mut self, text: &str) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let found =
                after.split_once('}').and_then(|(inner, after)| Some((self.value(inner)?, after)));
            let (value, after) = found.unwrap_or(("${".to_owned(), after));
            result.extend([before, &value]);
            rest = after;
        }
        result + rest
    }

    fn value(&mut self, reference: &str) -> Option<String> {
        let working = Path::new(PROJECT).join(&self.folder);
        let mut parts = reference.splitn(3, ':');
        let (name, own) = match (parts.next()?, parts.next()) {
            ("localEnv" | "env", Some(name)) => (name, None),
            ("containerEnv", Some(name)) => (name, self.declared.variables.get(name)),
            ("localWorkspaceFolder", None) => return Some(PROJECT.to_owned()),
            ("containerWorkspaceFolder", None) => {
                return Some(working.components().as_path().display().to_string());
            }
            ("containerWorkspaceFolderBasename", None) => {
                return Some(name_of(&working).to_owned());
            }
            ("localWorkspaceFolderBasename" | "devcontainerId", None) => {
                return Some(name_of(Path::new(PROJECT)).to_owned());
            }
            _ => return None,
        };
        let value = own.or(self.known.get(name)).cloned().or(parts.next().map(str::to_owned));
        self.declared.unset.extend(value.is_none().then(|| name.to_owned()));
        Some(value.unwrap_or_default())
    }
}
