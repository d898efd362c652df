//! All that is to be run for a project: what its settings declare, completed by what is detected.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ibeam_shell::Machine;

use crate::cache::Entry;
use crate::declared::{self, Declared};
use crate::detect::{self, Kind, Part};
use crate::inputs::program;
use crate::outfit::{HOME, PROJECT, TOOLS, VENV};
use crate::project::Project;

/// Where an install may make a virtual environment of its own.
pub(crate) const OWN_VENVS: &[&str] = &[".venv", "venv", "env"];
const PYTHON_INSTALLERS: &[&str] = &["pip", "pip3", "poetry", "uv", "pdm", "pipenv", "flit"];
/// Beside one of those, these install the project's own dependencies, and not only some tool.
const OWN_PYTHON: &[&str] = &[".", "poetry", "uv", "pdm", "pipenv", "flit"];
const MAX_NAMED: usize = 8;

/// What ordinary commands leave in a project of any kind, as git's patterns.
#[rustfmt::skip]
const LEFTOVERS: &[&str] = &[
    "__pycache__/", "*.py[co]", "*.egg-info/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/",
    ".hypothesis/", ".tox/", ".nox/", ".coverage", ".coverage.*", "htmlcov/", ".venv/",
    "node_modules/", ".nyc_output/", ".eslintcache", "nohup.out",
];

const SUDO: &str = r#"#!/bin/sh
while :; do case $1 in -u|-g) shift 2 ;; -*) shift ;; *) exec env "$@" ;; esac; done
"#;
const SKIPPED: &str = r#"#!/bin/sh
echo "ibeam: skipped, as system packages can't be installed here: ${0##*/} $*"
"#;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Command {
    /// What the user is shown.
    pub name: String,
    pub text: String,
}

impl Command {
    pub fn plain(text: &str) -> Self {
        Self { name: text.to_owned(), text: text.to_owned() }
    }
}

pub(crate) struct Step {
    /// They run at once.
    pub commands: Vec<Command>,
    /// If not, its failure is only a notice.
    pub is_needed: bool,
}

#[derive(Default)]
pub(crate) struct Recipe {
    /// The settings file, if that declares the install.
    pub file: Option<String>,
    pub install: Vec<Step>,
    /// Those of the install's commands, and of the scripts that they name.
    pub words: BTreeSet<String>,
    pub scripts: BTreeSet<PathBuf>,
    /// The files in [`TOOLS`], by name.
    pub tools: BTreeMap<String, String>,
    pub has_venv: bool,
    pub start: Vec<Vec<Command>>,
    pub terminals: Vec<Command>,
    pub ports: BTreeSet<u16>,
    pub variables: BTreeMap<String, String>,
    /// Other paths at which commands expect the project.
    pub aliases: Vec<String>,
    pub checks: Vec<String>,
    pub leftovers: Vec<Vec<u8>>,
    pub notices: Vec<String>,
}

impl Recipe {
    pub fn read(
        project: &Project,
        machine: &Machine,
        credentials: &BTreeMap<String, String>,
    ) -> anyhow::Result<Self> {
        let mut known = machine.variables.clone();
        known.extend(credentials.clone().into_iter().chain([("HOME".into(), HOME.into())]));
        let declared = Declared::read(&project.root, &known)?.unwrap_or_default();
        let Declared {
            file, install, start, terminals, ports, variables, aliases, notices, ..
        } = declared;
        let mut this =
            Self { start, terminals, ports, variables, aliases, notices, ..Self::default() };
        let unset = declared.unset.iter().filter(|name| ibeam_shell::has_secret_name(name));
        this.notices.extend(unset.map(|name| {
            format!("{file} uses {name}, which this run lacks. Give it with --credential {name}.")
        }));
        this.file = (!install.is_empty()).then_some(file);
        (this.words, this.scripts) = (declared.words, declared.scripts);
        this.install.extend(install.into_iter().map(|commands| Step { commands, is_needed: true }));

        let installs_python = this.mentions(PYTHON_INSTALLERS);
        let parts = detect::parts(project, &mut this.notices)?;
        let needs_venv =
            parts.iter().any(|part| part.kind == Kind::Python && this.takes_install_of(part));
        let names_own = this.mentions(OWN_PYTHON)
            || this.words.iter().any(|it| it.starts_with(".[") || it.ends_with(".txt"));
        parts.into_iter().for_each(|part| this.add(part, installs_python && names_own));
        if (installs_python || needs_venv) && program("python3").is_some() {
            this.add_venv();
        }
        this.stand_in_for_root();
        let texts = this.install.iter().flat_map(|step| &step.commands).map(|it| &it.text);
        this.words.extend(texts.flat_map(|text| declared::words(text)).map(str::to_owned));
        this.leftovers.extend(LEFTOVERS.iter().map(|pattern| pattern.as_bytes().to_vec()));
        Ok(this)
    }

    fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.words.contains(*word))
    }

    /// A declared install may count on an image for what the checks need.
    fn takes_install_of(&self, part: &Part) -> bool {
        !part.install.is_empty() && (self.file.is_none() || part.check.is_some())
    }

    fn add(&mut self, part: Part, installs_own_python: bool) {
        let is_declared = self.file.is_some();
        let install = match part.kind {
            _ if !self.takes_install_of(&part) => Vec::new(),
            Kind::Python if installs_own_python => {
                let text =
                    in_own_venv("python3 -c 'import pytest' || python3 -m pip install pytest");
                let is_used = part.check.as_ref().is_some_and(|check| check.contains("pytest"));
                Vec::from_iter(
                    is_used.then(|| Command { name: "pytest, if it is missing".into(), text }),
                )
            }
            Kind::Node if is_declared => {
                let unless_done = |install: &String| Command {
                    name: part.within(&format!("{install}, if there is no node_modules")),
                    text: part.within(&format!("{{ test -d node_modules || {install}; }}")),
                };
                part.install.iter().map(unless_done).collect()
            }
            _ => part.install.iter().map(|install| Command::plain(&part.within(install))).collect(),
        };
        let is_needed = !is_declared && part.is_certain;
        self.install.extend(install.into_iter().map(|it| Step { commands: vec![it], is_needed }));
        self.checks.extend(part.check.as_ref().map(|check| part.within(check)));
        self.leftovers.extend(part.leftovers);
        self.tools.extend(part.tools);
    }

    /// The machine's own Python is read-only.
    fn add_venv(&mut self) {
        self.has_venv = true;
        // Pip refuses `--user` in any other kind.
        let options = if self.mentions(&["--user"]) { " --system-site-packages" } else { "" };
        let make = format!("python3 -m venv{options} {VENV}");
        // The project may ask a version manager for a Python that this machine lacks.
        let text = format!("{make} || {{ cd / && {make}; }}");
        let commands = vec![Command { name: "python3 -m venv".into(), text }];
        let is_needed = self.install.iter().any(|step| step.is_needed);
        self.install.insert(0, Step { commands, is_needed });

        self.tools.insert("editable.py".into(), include_str!("install/editable.py").into());
        let text = in_own_venv(&format!("python3 {TOOLS}/editable.py {PROJECT}"));
        let name = "the project's own packages as editable, if any were copied".into();
        self.install.push(Step { commands: vec![Command { name, text }], is_needed: false });
    }

    /// An install that was written for a container expects to be able to change the system.
    fn stand_in_for_root(&mut self) {
        let skipped = declared::SYSTEM_INSTALLERS.iter().map(|name| (*name, SKIPPED));
        for (name, script) in skipped.chain([("sudo", SUDO)]) {
            if self.mentions(&[name]) {
                self.tools.insert(name.to_owned(), script.to_owned());
            }
        }
        if self.mentions(&["npm"]) && self.mentions(&["-g", "--global"]) {
            self.variables.insert("NPM_CONFIG_PREFIX".into(), format!("{HOME}/.local"));
            // That would otherwise move the machine's own settings too.
            let node = program("node").and_then(|node| node.canonicalize().ok());
            let settings = node.and_then(|node| Some(node.parent()?.parent()?.join("etc/npmrc")));
            let settings =
                settings.filter(|file| file.is_file()).map(|file| file.display().to_string());
            self.variables.extend(settings.map(|file| ("NPM_CONFIG_GLOBALCONFIG".into(), file)));
        }
    }

    /// `services` has a line for each.
    pub fn briefing(
        &self,
        entry: Option<&Entry>,
        services: &[String],
        credentials: &BTreeMap<String, String>,
    ) -> String {
        let listed = |items: Vec<&str>| {
            items.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ")
        };
        let mut lines = Vec::new();
        if let Some(Entry { record, .. }) = entry {
            let steps = self.install.iter().filter(|step| step.is_needed);
            let names: Vec<_> = steps.flat_map(|it| &it.commands).map(|it| &*it.name).collect();
            let by =
                if names.is_empty() { String::new() } else { format!(", by {}", listed(names)) };
            lines.push(format!("The project's dependencies are installed already{by}."));
            let products: Vec<_> =
                record.products().flat_map(|it| it.to_str()).take(MAX_NAMED).collect();
            if !products.is_empty() && !record.read.is_empty() {
                let products = listed(products);
                lines.push(format!(
                    "That made {products}. If you change their sources, build them again."
                ));
            }
            lines.extend(record.notices.iter().cloned());
        }
        if self.has_venv {
            lines.push(
                "`python` and `pip` are those of a virtual environment, which is active.".into(),
            );
        }
        lines.extend(services.iter().cloned());
        if !credentials.is_empty() {
            let names = listed(credentials.keys().map(String::as_str).collect());
            lines.push(format!(
                "Every command has these credentials as variables: {names}. Their values are hidden \
                 from you. Never write one to a file."
            ));
        }
        lines.push("Commands can't leave the sandbox, or install system packages.".into());
        lines.join("\n")
    }
}

/// Has a command use the virtual environment that the install made in the project, if it made one.
fn in_own_venv(command: &str) -> String {
    format!(
        "for venv in {}; do test -f $venv/pyvenv.cfg && PATH=$PWD/$venv/bin:$PATH && break; done; {command}",
        OWN_VENVS.join(" ")
    )
}

/// As one word of a command.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}
