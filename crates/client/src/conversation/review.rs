//! What each prompt changed, for the user to keep or reject.

use std::collections::BTreeSet;

use anyhow::Context;
use ibeam_protocol::agent::record;
use ibeam_tools::NetChanges;

use super::transcript::{Entry, Stretch};
use super::undo::touches_files;
use super::{Session, Transcript};
use crate::Project;

const MAX_HUNK_BYTES: usize = 4 << 10;
const REJECTED: &str = "The user rejected";

/// The moment just before a prompt, to which a rewind goes back.
pub struct Checkpoint {
    pub prompt: String,
    /// Whether the prompt changed files, and that was not undone.
    pub has_changes: bool,
}

impl Transcript {
    pub fn can_redo(&self) -> bool {
        !self.timeline.undos.is_empty()
    }

    /// What the model has seen, if it came to its end and none of it was undone or rejected.
    pub fn kept_history(&self) -> Option<Vec<record::Kind>> {
        let is_regret = |entry: &Entry| match entry {
            Entry::Record(record::Kind::Note(note)) => note.starts_with(REJECTED),
            _ => matches!(entry, Entry::Undone { .. }),
        };
        let is_kept = self.is_finished() && !self.entries.iter().any(is_regret);
        is_kept.then(|| self.history().into_iter().filter_map(|it| it.kind).collect())
    }
}

impl Session {
    /// For when a run has ended: see [`ibeam_tools::Buffers::note_reloads`]. Blocks.
    pub fn note_reloads(&self, transcript: &Transcript) {
        let latest = transcript.timeline.live_tasks().next_back();
        let changes = latest.iter().flat_map(|(_, task)| &task.changes);
        let edited = changes.filter_map(|&at| match &transcript.entries[at] {
            Entry::Change(change) => Some(self.project.root().join(&change.path)),
            _ => None,
        });
        if let Some(buffers) = &self.buffers {
            buffers.note_reloads(BTreeSet::from_iter(edited).into_iter());
        }
    }
}

impl Project {
    /// Oldest first. A rewind numbers them from 1.
    pub fn checkpoints_of(&self, transcript: &Transcript) -> Vec<Checkpoint> {
        let (checkpoints, entries) = (self.checkpoints(), &transcript.entries);
        let tasks = transcript.timeline.live_tasks().zip(transcript.prompts());
        let each = tasks.map(|((_, task), prompt)| Checkpoint {
            prompt: prompt.task.as_ref().map(|it| it.instruction.clone()).unwrap_or_default(),
            has_changes: task.changes.iter().any(|&at| touches_files(&entries[at], &checkpoints)),
        });
        each.collect()
    }

    /// What the edits and commands for a prompt, counted from 1, have done so far.
    pub fn changes_of(&self, transcript: &Transcript, number: usize) -> anyhow::Result<NetChanges> {
        let task = transcript.timeline.live_tasks().nth(number.wrapping_sub(1));
        let (_, task) = task.with_context(|| format!("there is no prompt {number}"))?;
        let (checkpoints, mut changes) = (self.checkpoints(), Vec::new());
        for entry in task.changes.iter().map(|&at| &transcript.entries[at]) {
            match entry {
                Entry::Change(change) => changes.push(change.clone()),
                Entry::Command { record, .. }
                | Entry::Ran { record, .. }
                | Entry::LeftRunning(Stretch { record, is_between_tasks: false, .. })
                    if touches_files(entry, &checkpoints) =>
                {
                    changes.extend(checkpoints.recorded(record)?);
                }
                _ => {}
            }
        }
        Ok(checkpoints.net(self.root(), &changes))
    }

    /// Tells the model that the user took out this hunk, or with none, all its changes to the file.
    /// Of a file that the model may not read unasked, it is told nothing.
    pub fn note_rejection(
        &self,
        transcript: Transcript,
        path: &str,
        hunk: &str,
    ) -> anyhow::Result<()> {
        let policy = self.workspace.policy();
        let file = policy.locate(path).ok().filter(|file| !file.gitignored());
        let Some(file) = file.filter(|_| transcript.has_task()) else { return Ok(()) };
        let source = policy.read(&file).unwrap_or_else(|_| policy.clear_bytes(&file, Vec::new()));
        let (path, hunk) = (file.path(), policy.clear_edit(hunk, &source).into_string());
        let note = match hunk[..hunk.floor_char_boundary(MAX_HUNK_BYTES)].trim_end() {
            "" => format!("{REJECTED} your changes to {path}, and took them out."),
            hunk => format!("{REJECTED} this change to {path}, and took it out:\n{hunk}"),
        };
        transcript.claim(self.root())?.append(Entry::Record(record::Kind::Note(note)))
    }
}
