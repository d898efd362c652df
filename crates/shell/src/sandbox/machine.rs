//! What a sandbox with a home folder of its own takes from this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ibeam_host::home::Home;
use ibeam_workspace::{Policy, Workspace};

use super::git_settings::UserGit;
use super::places::{self, Movable};
use crate::environment::{Environment, has_secret_name, holds_secret};

/// Nothing here holds a secret. Paths in the home folder are relative to it.
pub struct Machine {
    /// Those that an outfitted shell's commands inherit.
    pub variables: BTreeMap<String, String>,
    /// The files of git and of package managers, and their text.
    pub settings: Vec<(PathBuf, String)>,
    /// Version managers that look for themselves in the home folder, and where they really are.
    pub managers: Vec<(PathBuf, PathBuf)>,
}

impl Machine {
    pub fn read(workspace: &Workspace, home: &Home) -> Self {
        let (policy, folder) = (workspace.policy(), home_folder());
        let inherited = Environment::of_process(home, &policy).sandboxed.into_iter();
        let variables = inherited
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| !moves_home(name));
        let settings = places::SETTINGS.iter().filter_map(|place @ (_, usual, below)| {
            let text = without_credentials(&located(&folder, place), &policy)?;
            Some((Path::new(usual).join(below).components().collect::<PathBuf>(), text))
        });
        let of_git = UserGit::read(workspace.root()).files(Path::new(""), &policy);
        let managers = places::MANAGERS.iter().map(|name| (name.into(), folder.join(name)));
        Self {
            variables: variables.collect(),
            settings: settings.chain(of_git).collect(),
            managers: managers.filter(|(_, real): &(_, PathBuf)| real.exists()).collect(),
        }
    }
}

/// Whether this variable would have a program keep its things outside the sandbox's own home.
pub(crate) fn moves_home(name: &str) -> bool {
    let movable = [places::STORES, places::CACHES, places::SETTINGS].into_iter().flatten();
    let mut names = movable.map(|(variable, ..)| variable).chain(places::HOME_VARIABLES);
    names.any(|known| known.eq_ignore_ascii_case(name))
}

/// The certificates and folders of packages that package managers are told to use.
pub(super) fn named_by_settings(home: &Path) -> Vec<PathBuf> {
    let files = places::SETTINGS.iter().map(|place| located(home, place));
    let texts: Vec<_> = files.flat_map(std::fs::read_to_string).collect();
    let lines = texts.iter().flat_map(|text| text.lines()).filter_map(|it| it.split_once('='));
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let settings = lines.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(variables);
    let named = settings.filter(|(name, _)| {
        let name = name.trim().to_lowercase().replace('_', "-");
        let owners = ["pip-", "uv-", "npm-config-", "cargo-http-"];
        let own = owners.iter().find_map(|owner| name.strip_prefix(owner));
        places::PATH_SETTINGS.contains(&own.unwrap_or(&name))
    });
    let paths = named.map(|(_, value)| PathBuf::from(value.trim().trim_matches(['"', '\''])));
    paths.filter(|path| path.is_absolute()).collect()
}

pub(super) fn home_folder() -> PathBuf {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.and_then(|home| home.canonicalize().ok());
    // Service accounts have homes such as `/` and `/usr/sbin`.
    let home = home.filter(|home| home.parent().is_some() && !home.starts_with("/usr/sbin"));
    home.unwrap_or_else(|| "/home/ibeam".into())
}

pub(super) fn without_credentials(path: &Path, policy: &Policy) -> Option<String> {
    let text = String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned();
    let lines = text.split_inclusive('\n').filter(|line| {
        let name = line.split_once('=').map_or("", |(name, _)| name);
        !has_secret_name(name) && !holds_secret(policy, line)
    });
    Some(lines.collect())
}

fn located(home: &Path, (variable, usual, below): &Movable) -> PathBuf {
    path_in(variable).unwrap_or_else(|| home.join(usual)).join(below).components().collect()
}

pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}
