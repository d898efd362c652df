//! Lasting answers: what the user has always allowed, or never, in one project.
//!
//! They are kept with the project's state, where neither the repository nor the agent can reach.

mod command;

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use globset::{GlobBuilder, GlobMatcher};
use ibeam_host::files::{write_error, write_private};
use serde::{Deserialize, Serialize};

use crate::ActionKind;

const VERSION: u32 = 1;
pub(crate) const EVERY_PATH: &str = "**";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub allows: bool,
    pub kind: ActionKind,
    pub pattern: String,
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.allows { "allow" } else { "deny" };
        write!(formatter, "{verb} {} {}", self.kind.name(), self.pattern)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    grants: Vec<Grant>,
}

#[derive(Clone)]
pub struct Grants(PathBuf);

/// What the grants say of one action.
pub(crate) enum Ruling {
    Allowed,
    Denied(Grant),
    Open,
}

impl Grants {
    pub fn new(file: &Path) -> Self {
        Self(file.to_owned())
    }

    /// Read afresh each time, so that revoking one reaches a conversation that is going on.
    pub fn list(&self) -> anyhow::Result<Vec<Grant>> {
        let file = self.0.display();
        let bytes = match std::fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read {file}"))?,
        };
        let stored: Stored = serde_json::from_slice(&bytes).with_context(|| {
            format!("{file} is damaged; correct it, or delete it to start afresh")
        })?;
        ensure!(stored.version <= VERSION, "{file} is from a newer ibeam; upgrade");
        Ok(stored.grants)
    }

    /// It replaces one with the same pattern.
    pub fn add(&self, grant: Grant) -> anyhow::Result<()> {
        if !grant.kind.is_command() {
            glob(&grant.pattern)?;
        }
        let mut grants = self.list()?;
        grants.retain(|it| (it.kind, &it.pattern) != (grant.kind, &grant.pattern));
        grants.push(grant);
        self.save(grants)
    }

    pub fn revoke(&self, grant: &Grant) -> anyhow::Result<()> {
        self.save(self.list()?.into_iter().filter(|it| it != grant).collect())
    }

    fn save(&self, grants: Vec<Grant>) -> anyhow::Result<()> {
        let text = serde_json::to_vec_pretty(&Stored { version: VERSION, grants })?;
        write_private(&self.0, &text).map_err(|error| write_error(&self.0, &error))
    }

    pub fn denies(&self, kind: ActionKind, subject: &str) -> anyhow::Result<bool> {
        Ok(matches!(self.rule(kind, subject)?, Ruling::Denied(_)))
    }

    /// A denial wins, and one of a command also holds where the command would be given more.
    pub(crate) fn rule(&self, kind: ActionKind, subject: &str) -> anyhow::Result<Ruling> {
        let (allowing, denying): (Vec<_>, _) = self.list()?.into_iter().partition(|it| it.allows);
        let fits = |pattern: &str| glob(pattern).is_ok_and(|glob| glob.is_match(subject));
        let denial = denying.into_iter().find(|it| match kind.is_command() {
            true => {
                (it.kind == kind
                    || it.kind == ActionKind::Shell
                    || (it.kind, kind) == (ActionKind::Network, ActionKind::Unsandboxed))
                    && command::mentions(subject, &it.pattern)
            }
            false => it.kind == kind && fits(&it.pattern),
        });
        let patterns: Vec<_> =
            allowing.iter().filter(|it| it.kind == kind).map(|it| it.pattern.as_str()).collect();
        Ok(match denial {
            Some(denial) => Ruling::Denied(denial),
            None if kind.is_command() && command::is_covered(subject, &patterns) => Ruling::Allowed,
            None if !kind.is_command() && patterns.into_iter().any(fits) => Ruling::Allowed,
            None => Ruling::Open,
        })
    }
}

/// The pattern to offer for an action.
pub(crate) fn suggest(kind: ActionKind, subject: &str) -> String {
    match (kind, subject.rsplit_once('/')) {
        _ if kind.is_command() => command::suggest(subject),
        (ActionKind::Edit, Some((folder, _))) => format!("{}/**", globset::escape(folder)),
        (ActionKind::Edit, None) => "*".to_owned(),
        _ => globset::escape(subject),
    }
}

fn glob(pattern: &str) -> anyhow::Result<GlobMatcher> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}
