//! Finds Cargo, npm and Python projects by their files.

mod node;
mod pyproject;
mod python;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::checkout::pattern_for;
use crate::inputs::program;
use crate::project::{Project, name_of};
use crate::recipe::quoted;

/// A kind that the root is not of is looked for this many folders down.
const MAX_DEPTH: usize = 2;
const MAX_OF_A_KIND: usize = 8;

/// Projects in these are not the repository's own work.
#[rustfmt::skip]
const ASIDE: &[&str] = &[
    "doc", "docs", "example", "examples", "samples", "demo", "test", "tests", "testdata", "fixtures",
    "templates", "fuzz", "benchmarks", "vendor", "third_party", "node_modules",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Cargo,
    Node,
    Python,
}

/// One project in a repository. Its commands are for its own folder.
pub(crate) struct Part {
    pub kind: Kind,
    folder: PathBuf,
    /// If not, the task may well have nothing to do with it, so its install may fail.
    pub is_certain: bool,
    pub install: Vec<String>,
    pub check: Option<String>,
    /// Git's patterns for what its commands leave.
    pub leftovers: Vec<Vec<u8>>,
    /// Files that its install needs, by name.
    pub tools: BTreeMap<String, String>,
}

impl Part {
    fn new(kind: Kind, folder: &Path) -> Self {
        let (install, check, leftovers, tools) = Default::default();
        let is_certain = folder == Path::new("");
        Self { kind, folder: folder.to_owned(), is_certain, install, check, leftovers, tools }
    }

    /// The command, as it is run from the root.
    pub fn within(&self, command: &str) -> String {
        match self.folder.to_string_lossy() {
            folder if folder.is_empty() => command.to_owned(),
            folder => format!("cd {} && {command}", quoted(&format!("./{folder}"))),
        }
    }

    fn leaves(&mut self, name: &str) {
        self.leftovers.push(pattern_for(&self.folder.join(name)));
    }
}

pub(crate) fn parts(project: &Project, notices: &mut Vec<String>) -> anyhow::Result<Vec<Part>> {
    let kinds: [(_, _, &[&str]); 3] = [
        (Kind::Cargo, "cargo", &["Cargo.toml"]),
        (Kind::Node, "node", &["package.json"]),
        (Kind::Python, "python3", python::SIGNS),
    ];
    let mut parts = Vec::new();
    for (kind, needed, signs) in kinds {
        let mut folders = folders_with(project, signs);
        if kind == Kind::Python && folders.is_empty() && python::has_loose_tests(project) {
            folders.push(Path::new(""));
        }
        if !folders.is_empty() && program(needed).is_none() {
            notices.push(format!(
                "The worker's machine has no `{needed}` on its PATH, so that part of the project is \
                 neither installed nor checked."
            ));
            continue;
        }
        if let Some(first) = folders.get(MAX_OF_A_KIND) {
            notices.push(format!(
                "Only {MAX_OF_A_KIND} projects of a kind are detected, so {} and later ones are left \
                 out. Declare an install in .cursor/environment.json.",
                first.display()
            ));
        }
        for folder in folders.into_iter().take(MAX_OF_A_KIND) {
            let part = Part::new(kind, folder);
            let is_certain = part.is_certain;
            let part = match kind {
                Kind::Cargo => Ok(cargo(part)),
                Kind::Node => node::detect(project, part, notices),
                Kind::Python => python::detect(project, part),
            };
            match part {
                Err(error) if !is_certain => {
                    notices.push(format!("A project is left out: {error:#}"))
                }
                part => parts.push(part?),
            }
        }
    }
    Ok(parts)
}

/// The topmost folders that have one of these files.
fn folders_with<'a>(project: &'a Project, signs: &[&str]) -> Vec<&'a Path> {
    let is_aside = |folder: &Path| {
        folder.ancestors().map(name_of).any(|name| name.starts_with('.') || ASIDE.contains(&name))
    };
    let mut found = Vec::<&Path>::new();
    for folder in project.folders.iter().filter(|it| it.components().count() <= MAX_DEPTH) {
        let is_new = folder.to_str().is_some() && !found.iter().any(|up| folder.starts_with(up));
        if is_new && !is_aside(folder) && signs.iter().any(|sign| project.has(folder.join(sign))) {
            found.push(folder);
        }
    }
    found
}

/// Nothing is compiled ahead, since that would tie the install to one version of the code.
fn cargo(mut part: Part) -> Part {
    part.install.push("cargo fetch".into());
    part.check = Some("cargo test --workspace --offline".into());
    part.leaves("target");
    part
}
