//! Finds a workspace's conversations.

mod typed;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Context;
use ibeam_protocol::keys::random;

use super::Transcript;
use crate::Project;

const EXTENSION: &str = "jsonl";

/// One that is fit to name a file.
#[derive(Clone)]
pub struct ConversationId(String);

impl ConversationId {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(format!("{:016x}", u64::from_le_bytes(random()?))))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Project {
    pub fn new_conversation(&self, read_only: bool) -> anyhow::Result<Transcript> {
        Transcript::create(self.path_of(&ConversationId::new()?), read_only)
    }

    /// For a front end that must name a conversation before it has begun.
    pub fn conversation_or_new(&self, id: &ConversationId) -> anyhow::Result<Transcript> {
        let path = self.path_of(id);
        if path.exists() { Transcript::read(path) } else { Transcript::create(path, false) }
    }

    /// `None` if no stored conversation has it.
    pub fn conversation_id(&self, id: &str) -> Option<ConversationId> {
        let is_named = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == id);
        let is_stored = self.conversations_newest_first().iter().any(|(_, path)| is_named(path));
        is_stored.then(|| ConversationId(id.to_owned()))
    }

    fn path_of(&self, ConversationId(id): &ConversationId) -> PathBuf {
        self.conversations_folder().join(format!("{id}.{EXTENSION}"))
    }

    /// The conversation with this id, or else the latest one.
    pub fn conversation(&self, id: Option<&str>) -> anyhow::Result<Transcript> {
        let mut paths = self.conversations_newest_first().into_iter().map(|(_, path)| path);
        let Some(id) = id else {
            let mut conversations = paths.map(Transcript::read);
            return conversations
                .find(|it| !it.as_ref().is_ok_and(Transcript::is_blank))
                .context("this workspace has no conversation yet; start one with `ibeam run`")?;
        };
        let path = paths.find(|path| path.file_stem().is_some_and(|stem| stem == id));
        Transcript::read(path.with_context(|| {
            format!("this workspace has no conversation {id:?}; leave the id out for the latest")
        })?)
    }

    /// Each with the time that it was last added to.
    pub(super) fn conversations_newest_first(&self) -> Vec<(SystemTime, PathBuf)> {
        let entries =
            std::fs::read_dir(self.conversations_folder()).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .filter(|(_, path)| path.extension().is_some_and(|extension| extension == EXTENSION))
            .collect();
        found.sort_by(|a, b| b.cmp(a));
        found
    }

    fn conversations_folder(&self) -> PathBuf {
        self.state().join("conversations")
    }
}
