//! What an install's result depends on.
//!
//! Some of that is known beforehand, and makes the cache's key. The rest is whichever of the
//! project's files the install turned out to open, which is recorded with its result.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use crate::project::{Project, name_of};
use crate::{Build, cache};

#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml", "package.json",
    "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".nvmrc", ".node-version", "pyproject.toml", "setup.py",
    "setup.cfg", "poetry.lock", "uv.lock", "pdm.lock", "Pipfile", "Pipfile.lock", ".python-version",
    ".tool-versions", "go.mod", "go.sum", "Gemfile", "Gemfile.lock",
];

/// Words of an install, and the toolchain's program that says its version.
const TOOLCHAINS: &[(&[&str], &[&str])] = &[
    (&["python", "python3", "pip", "pip3", "poetry", "uv"], &["python3", "-VV"]),
    (&["node", "npm", "npx", "pnpm", "yarn"], &["node", "--version"]),
    (&["cargo"], &["rustc", "--version"]),
    (&["go"], &["go", "version"]),
    (&["bundle", "gem"], &["ruby", "--version"]),
];

/// These are slow to say their versions, so they are known by their files.
const INSTALLERS: &[&str] = &["npm", "pnpm", "yarn", "poetry", "uv"];
const INSTALLERS_VARIABLES: &[&str] = &["PIP_", "UV_", "NPM_CONFIG_", "CARGO_REGISTR", "NODE_ENV"];

/// The files that an install opened, as they were.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sources {
    /// Not as paths, which JSON takes only if they are UTF-8.
    paths: Vec<OsString>,
    digest: String,
}

impl Sources {
    pub fn new<'a>(project: &Project, paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        let paths: Vec<_> = paths.map(OsString::from).collect();
        Self { digest: digest(project, &paths), paths }
    }

    pub fn match_those_of(&self, project: &Project) -> bool {
        self.digest == digest(project, &self.paths)
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }
}

/// The names of all other files of the same kinds count too, since a build may take them all.
fn digest(project: &Project, paths: &[OsString]) -> String {
    let paths: BTreeSet<_> = paths.iter().map(Path::new).collect();
    let kinds: BTreeSet<_> = paths.iter().filter_map(|path| path.extension()).collect();
    let mut hasher = Hasher::new();
    for file in &project.files {
        if paths.contains(file.as_path()) {
            add_file(&mut hasher, &project.root, file);
        } else if file.extension().is_some_and(|kind| kinds.contains(kind)) {
            add(&mut hasher, file);
        }
    }
    hasher.finalize().to_hex().to_string()
}

pub(crate) fn is_manifest(path: &Path) -> bool {
    let name = name_of(path);
    let is_in = |folder| path.parent().is_some_and(|up| up.ends_with(folder));
    let lists_packages =
        is_in("requirements") || name.contains("requirements") || name.contains("constraints");
    MANIFESTS.contains(&name)
        || (lists_packages && name.ends_with(".txt"))
        || (is_in(".cargo") && name.starts_with("config"))
}

pub(crate) fn key(build: &Build<'_>) -> String {
    let Build { site, recipe, machine, project, .. } = build;
    let variables = machine.variables.iter().filter(|(name, _)| {
        INSTALLERS_VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start))
    });
    let conceal = |text: &String| build.secrets.conceal(text);
    let steps = recipe.install.iter().map(|step| {
        (step.is_needed, step.commands.iter().map(|it| conceal(&it.text)).collect::<Vec<_>>())
    });
    let declared = recipe.variables.iter().map(|(name, value)| (name, conceal(value)));
    let parts = [
        format!("{} {}", cache::VERSION, site.repository),
        format!("{:?} {:?}", steps.collect::<Vec<_>>(), declared.collect::<Vec<_>>()),
        format!("{:?} {:?} {:?}", recipe.tools, recipe.aliases, site.credentials.keys()),
        format!(
            "{:?} {:?} {:?}",
            machine.settings,
            machine.managers,
            variables.collect::<Vec<_>>()
        ),
        std::fs::read_to_string("/etc/os-release").unwrap_or_default() + std::env::consts::ARCH,
    ];
    let mut hasher = Hasher::new();
    parts.iter().chain(&toolchains(&recipe.words)).for_each(|part| add(&mut hasher, part));
    let files = project.files.iter().filter(|it| is_manifest(it) || recipe.scripts.contains(*it));
    files.for_each(|file| add_file(&mut hasher, &project.root, file));
    hasher.finalize().to_hex()[..32].to_owned()
}

/// Asked outside the project, whose files could name a program to run. Those are manifests.
fn toolchains(words: &BTreeSet<String>) -> Vec<String> {
    let used = TOOLCHAINS.iter().filter(|(signs, _)| signs.iter().any(|it| words.contains(*it)));
    let asked = used.filter_map(|(_, line)| {
        let mut command = Command::new(program(line[0])?);
        command.args(&line[1..]).current_dir("/").env("RUSTUP_AUTO_INSTALL", "0");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
    });
    let asked: Vec<_> = asked.collect();
    let answers = asked.into_iter().flat_map(|child| child.wait_with_output());
    let installers = INSTALLERS.iter().filter(|name| words.contains(**name)).filter_map(|name| {
        let file = program(name)?.canonicalize().ok()?;
        Some(format!("{file:?} {:?}", file.metadata().ok()?.modified().ok()?))
    });
    answers.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).chain(installers).collect()
}

/// Where this machine has it.
pub(crate) fn program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn add(hasher: &mut Hasher, part: impl AsRef<OsStr>) {
    let bytes = part.as_ref().as_encoded_bytes();
    hasher.update(&bytes.len().to_le_bytes()).update(bytes);
}

fn add_file(hasher: &mut Hasher, root: &Path, file: &Path) {
    add(hasher, file);
    let (path, mut content) = (root.join(file), Hasher::new());
    match path.read_link() {
        Ok(target) => add(&mut content, target),
        Err(_) => _ = File::open(path).and_then(|file| content.update_reader(file).map(drop)),
    }
    hasher.update(content.finalize().as_bytes());
}
