//! The variables that a command gets, and the values that must not appear in its output.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use ibeam_host::home::Home;
use ibeam_workspace::Policy;

use crate::Outfit;
use crate::sandbox::moves_home;

/// A variable is secret if a word of its name is one of these, or ends in one of the next.
const SECRET_WORDS: &[&str] = &["AUTH", "COOKIE", "KEY", "PASS", "PAT", "SECRETS"];
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "ACCESSKEY", "APIKEY", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "PASSPHRASE", "PASSWD",
    "PASSWORD", "SECRET", "SECRETKEY", "TOKEN",
];

/// Kept even from a command that runs outside the sandbox, like those that the settings name.
const IBEAMS_OWN: &[&str] =
    &["IBEAM_KEY", "IBEAM_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];

/// Beginnings of the names of variables that lead to something that the sandbox lacks.
#[rustfmt::skip]
const OF_THE_HOST: &[&str] = &[
    "DBUS_", "DISPLAY", "GIT_CONFIG", "GPG_", "IBEAM_", "SSH_", "TEMPDIR", "TMPDIR", "TMUX",
    "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR",
];

/// So that nothing waits for a person, or draws for one.
const UNATTENDED: &[(&str, &str)] = &[
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("EDITOR", "false"),
    ("GH_PAGER", "cat"),
    ("GIT_ASKPASS", ""),
    // Keeps the message that git proposes, and aborts a commit that has none.
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("MANPAGER", "cat"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("PYTHONUNBUFFERED", "1"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

/// A shorter value is more likely a word, such as `true`, that output may hold by chance.
const SHORTEST_SECRET: usize = 8;

pub(crate) type Variables = BTreeMap<OsString, OsString>;

pub(crate) struct Environment {
    pub sandboxed: Variables,
    pub unsandboxed: Variables,
    /// The names of the secret variables.
    pub withheld: Vec<String>,
    /// Each line of their values, longest first, with what is shown in its place.
    pub secrets: Vec<(String, String)>,
}

impl Environment {
    pub fn of_process(home: &Home, policy: &Policy) -> Self {
        let settings = home.settings().unwrap_or_default();
        let named = settings.deployments().flat_map(|deployment| deployment.variables());
        let own: Vec<_> = named.chain(IBEAMS_OWN.iter().copied()).collect();
        let (sandboxed, unsandboxed, withheld, secrets) = Default::default();
        let mut this = Self { sandboxed, unsandboxed, withheld, secrets };
        for (name, value) in std::env::vars_os() {
            let (label, text) = (name.to_string_lossy(), value.to_string_lossy());
            let is_own = own.contains(&&*label);
            if is_own || has_secret_name(&label) || holds_secret(policy, &format!("{label}={text}"))
            {
                let lines = text.lines().map(str::trim).filter(|line| {
                    line.len() >= SHORTEST_SECRET
                        && !(line.starts_with('/') && Path::new(line).exists())
                });
                this.secrets
                    .extend(lines.map(|line| (line.to_owned(), format!("<hidden:{label}>"))));
                this.withheld.push(label.into_owned());
            } else if !OF_THE_HOST.iter().any(|start| label.starts_with(start)) {
                this.sandboxed.insert(name.clone(), value.clone());
            }
            if !is_own {
                this.unsandboxed.insert(name, value);
            }
        }
        this.secrets.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        for variables in [&mut this.sandboxed, &mut this.unsandboxed] {
            variables.extend(UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())));
        }
        this
    }

    pub fn take_on(&mut self, outfit: &Outfit) {
        self.sandboxed.retain(|name, _| !moves_home(&name.to_string_lossy()));
        self.withheld.retain(|name| !outfit.variables.contains_key(name));
        self.secrets.extend(outfit.replacements.iter().cloned());
        self.secrets.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    }
}

/// Whether a variable or setting of this name is likely to hold a secret.
pub fn has_secret_name(name: &str) -> bool {
    name.to_ascii_uppercase().split(|next: char| !next.is_ascii_alphanumeric()).any(|word| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

pub(crate) fn holds_secret(policy: &Policy, text: &str) -> bool {
    ibeam_workspace::placeholders(policy.clear_text(text).as_str()).next().is_some()
}

/// The absolute folders on `PATH`.
pub(crate) fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

/// A program on `PATH` that the workspace can't have supplied, with links to its folder resolved.
pub(crate) fn trusted_program(name: &str, root: &Path) -> Option<PathBuf> {
    let is_trusted = |path: &PathBuf| path.canonicalize().is_ok_and(|real| !real.starts_with(root));
    let found = search_path().into_iter().map(|folder| folder.join(name));
    let found = found.filter(|path| path.is_file());
    let mut found = found.filter_map(|path| Some(path.parent()?.canonicalize().ok()?.join(name)));
    found.find(|path| !path.starts_with(root) && is_trusted(path))
}
