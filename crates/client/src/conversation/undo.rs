//! Undo, redo and rewind. They need no server, and each is one more entry in the transcript.

mod report;
mod unattended;

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use ibeam_protocol::agent::record;
use ibeam_tools::{Buffers, Change, Checkpoints, Reversal};

pub(super) use self::report::why_not_kept;
pub use self::report::{Direction, UndoReport};
use self::unattended::Unattended;
use super::transcript::{Entry, Stretch, unix_millis};
use super::{Session, Transcript};
use crate::Project;

/// How many files the model is told of by name.
const MAX_NAMED: usize = 20;

pub struct Reverter<'a> {
    project: &'a Project,
    /// Where a file that is to be reverted may have unsaved changes.
    buffers: Option<&'a Buffers>,
}

impl Session {
    pub fn reverter(&self) -> Reverter<'_> {
        Reverter { project: &self.project, buffers: self.buffers.as_deref() }
    }
}

/// As a [`Reverter`] does them, with no editor.
impl Project {
    pub fn undo(&self, id: Option<&str>, skip: bool) -> anyhow::Result<Option<UndoReport>> {
        Reverter { project: self, buffers: None }.undo(id, skip)
    }

    pub fn redo(&self, id: Option<&str>, skip: bool) -> anyhow::Result<Option<UndoReport>> {
        Reverter { project: self, buffers: None }.redo(id, skip)
    }

    pub fn rewind(
        &self,
        id: Option<&str>,
        number: usize,
        skip: bool,
    ) -> anyhow::Result<UndoReport> {
        Reverter { project: self, buffers: None }.rewind(id, number, skip)
    }
}

/// In each of these, `conversation` is an id. A task with a file that had to be left alone stays
/// as it was, to be tried again, unless `skip_conflicts` is set.
impl Reverter<'_> {
    /// Reverts the latest task that changed files, in this conversation or else in any. `None` if
    /// there is none.
    pub fn undo(
        &self,
        conversation: Option<&str>,
        skip_conflicts: bool,
    ) -> anyhow::Result<Option<UndoReport>> {
        self.project.recover_checkpoints()?;
        let checkpoints = self.project.checkpoints();
        let pick = |transcript: &Transcript| {
            let latest_with = |counts: &dyn Fn(&Entry) -> bool| {
                let mut tasks = transcript.timeline.live_tasks();
                tasks.rfind(|(_, it)| it.changes.iter().any(|&at| counts(&transcript.entries[at])))
            };
            // With nothing to revert, the user may still be looking for a file's earlier text.
            let has_copies = |entry: &Entry| {
                Unattended::of(entry, &checkpoints).is_some_and(|it| !it.changed.is_empty())
            };
            let (number, task) = latest_with(&|entry| touches_files(entry, &checkpoints))
                .or_else(|| latest_with(&has_copies))?;
            Some((task.unix_millis, number))
        };
        let Some((mut transcript, task)) = self.claim_latest(conversation, pick)? else {
            return Ok(None);
        };
        let report = self.revert(&mut transcript, Direction::Undo, task, skip_conflicts)?;
        self.tell_model(&mut transcript, "The user undid your latest changes to", &report)?;
        Ok(Some(report))
    }

    /// Takes files and conversation back to just before a prompt. `number` counts
    /// [`Transcript::prompts`] from 1. With no id, it is the latest conversation.
    pub fn rewind(
        &self,
        conversation: Option<&str>,
        number: usize,
        skip_conflicts: bool,
    ) -> anyhow::Result<UndoReport> {
        self.project.recover_checkpoints()?;
        let mut transcript = self.project.conversation(conversation)?.claim(self.project.root())?;
        let tasks: Vec<_> = transcript.timeline.live_tasks().map(|(task, _)| task).collect();
        ensure!(!tasks.is_empty(), "this conversation has no prompt to go back to");
        let task = *tasks.get(number.wrapping_sub(1)).with_context(|| {
            format!("there is no prompt {number}; choose one from 1 to {}", tasks.len())
        })?;
        let report = self.revert(&mut transcript, Direction::Rewind, task, skip_conflicts)?;
        if !report.is_done {
            self.tell_model(&mut transcript, "The user undid your changes to", &report)?;
        }
        Ok(report)
    }

    /// Takes back the latest undo or rewind, in this conversation or else in any. `None` if there
    /// is none, or if its conversation has gone on since.
    pub fn redo(
        &self,
        conversation: Option<&str>,
        skip_conflicts: bool,
    ) -> anyhow::Result<Option<UndoReport>> {
        self.project.recover_checkpoints()?;
        let pick = |transcript: &Transcript| {
            let undo = transcript.timeline.undos.last()?;
            Some((undo.unix_millis, (undo.task, undo.records.clone(), undo.is_rewind)))
        };
        let Some((mut transcript, (task, records, is_rewind))) =
            self.claim_latest(conversation, pick)?
        else {
            return Ok(None);
        };
        let checkpoints = self.project.checkpoints();
        let mut report = UndoReport::new(Direction::Redo, &transcript, task);
        let changes = read_records(&checkpoints, &records, &mut report);
        let reversal = self.reversal(&checkpoints, &changes)?;
        self.carry_out(reversal, &mut report, skip_conflicts);
        if report.is_done {
            transcript.append(Entry::Redone { unix_millis: unix_millis() })?;
        }
        if !is_rewind {
            self.tell_model(&mut transcript, "The user put back your changes to", &report)?;
        }
        Ok(Some(report))
    }

    fn revert(
        &self,
        transcript: &mut Transcript,
        direction: Direction,
        task: usize,
        skip_conflicts: bool,
    ) -> anyhow::Result<UndoReport> {
        let (checkpoints, timeline) = (self.project.checkpoints(), &transcript.timeline);
        let mut report = UndoReport::new(direction, transcript, task);
        let count = if direction == Direction::Rewind { usize::MAX } else { 1 };
        let tasks = timeline.tasks.iter().skip(task).take(count);
        let (mut changes, mut still_open) = (Vec::new(), None);
        for entry in tasks.flat_map(|task| &task.changes).map(|&at| &transcript.entries[at]) {
            if let Some(unattended) = Unattended::of(entry, &checkpoints) {
                changes.extend(unattended.deletions);
                still_open = unattended.rest.or(still_open.take());
                continue;
            }
            match entry {
                Entry::Change(change) => changes.push(change.clone()),
                Entry::Command { record, .. }
                | Entry::Ran { record, .. }
                | Entry::LeftRunning(Stretch { record, .. })
                    if touches_files(entry, &checkpoints) =>
                {
                    changes.extend(read_records(&checkpoints, [record], &mut report));
                }
                _ => {}
            }
            if let Entry::Ran { head: Some((from, _)), .. } = entry {
                report.earlier_head.get_or_insert_with(|| from.clone());
            }
        }
        let since = timeline.tasks.iter().skip(task).flat_map(|task| &task.changes);
        let since = since.filter_map(|&at| Unattended::of(&transcript.entries[at], &checkpoints));
        report.spared = since.flat_map(|unattended| unattended.describe_changed()).collect();
        // So that what an earlier attempt merged is not merged a second time.
        if let Some(attempt) = timeline.undos.last().filter(|undo| undo.is_attempt_at(task)) {
            changes.extend(read_records(&checkpoints, &attempt.records, &mut report));
        }
        let reversal = self.reversal(&checkpoints, &changes)?;
        let record = checkpoints.record(reversal.steps())?;
        transcript.append(Entry::Reverting { task, record, unix_millis: unix_millis() })?;
        self.carry_out(reversal, &mut report, skip_conflicts);
        if report.is_done {
            transcript.append(match direction {
                Direction::Rewind => Entry::Rewound { task },
                _ => Entry::Undone { task },
            })?;
            // What the commands go on to delete is for the next undo.
            still_open.map_or(Ok(()), |rest| transcript.append(Entry::LeftRunning(rest)))?;
        }
        Ok(report)
    }

    fn reversal<'a>(
        &'a self,
        checkpoints: &'a Checkpoints,
        changes: &[Change],
    ) -> anyhow::Result<Reversal<'a>> {
        let paths = changes.iter().map(|change| self.project.root().join(&change.path));
        self.buffers.map_or(Ok(()), |buffers| buffers.save_all(paths))?;
        Ok(Reversal::of(&self.project.workspace, checkpoints, changes))
    }

    fn carry_out(&self, reversal: Reversal<'_>, report: &mut UndoReport, skip_conflicts: bool) {
        let paths = reversal.steps().iter().map(|step| step.path.clone()).collect();
        report.finish(reversal.carry_out(), skip_conflicts);
        if self.project.checkpoints().has_open_records() {
            // At worst, a later undo brings back a file that this one removed.
            let _ = self.project.baseline().excuse(paths);
        }
    }

    /// The conversation for which `pick` gives the latest time, and what else it gives.
    fn claim_latest<T>(
        &self,
        conversation: Option<&str>,
        pick: impl Fn(&Transcript) -> Option<(u64, T)>,
    ) -> anyhow::Result<Option<(Transcript, T)>> {
        let latest = match conversation {
            Some(_) => Some(self.project.conversation(conversation)?),
            None => self.latest_by(|transcript| pick(transcript).map(|(at, _)| at))?,
        };
        let claimed = latest.map(|transcript| transcript.claim(self.project.root())).transpose()?;
        Ok(claimed.and_then(|transcript| pick(&transcript).map(|(_, it)| (transcript, it))))
    }

    fn latest_by(
        &self,
        unix_millis: impl Fn(&Transcript) -> Option<u64>,
    ) -> anyhow::Result<Option<Transcript>> {
        let mut latest: Option<(SystemTime, Transcript)> = None;
        for (modified, path) in self.project.conversations_newest_first() {
            // A file's time comes from a coarser clock.
            if latest.as_ref().is_some_and(|(at, _)| *at > modified + Duration::from_secs(2)) {
                break;
            }
            let transcript = Transcript::read(path)?;
            let at = unix_millis(&transcript).map(Duration::from_millis);
            if let Some(at) = at.map(|at| SystemTime::UNIX_EPOCH + at)
                && latest.as_ref().is_none_or(|(latest, _)| at > *latest)
            {
                latest = Some((at, transcript));
            }
        }
        Ok(latest.map(|(_, transcript)| transcript))
    }

    /// Names no file that is hidden from the model.
    fn tell_model(
        &self,
        transcript: &mut Transcript,
        opening: &str,
        report: &UndoReport,
    ) -> anyhow::Result<()> {
        let policy = self.project.workspace.policy();
        let reverted: Vec<_> = report.listed().filter(|(_, it)| it.is_reverted()).collect();
        if reverted.is_empty() {
            return Ok(());
        }
        let paths = reverted.iter().filter_map(|(path, _)| path.to_str());
        let visible = paths.filter(|path| policy.locate(path).is_ok());
        let mut names: Vec<_> = visible.take(MAX_NAMED).map(str::to_owned).collect();
        let others = reverted.len() - names.len();
        if others > 0 {
            names.push(format!("{others} not named here"));
        }
        let note = policy.clear_text(&format!("{opening} {}.", names.join(", "))).into_string();
        transcript.append(Entry::Record(record::Kind::Note(note)))
    }
}

pub(super) fn touches_files(entry: &Entry, checkpoints: &Checkpoints) -> bool {
    match entry {
        Entry::Change(_) => true,
        Entry::Ran { changes, .. } => *changes > 0,
        // It was cut off, so its end is not in the transcript.
        Entry::Command { record, .. } => checkpoints.has_record(record),
        Entry::LeftRunning(Stretch { record, is_between_tasks: false, .. }) => {
            checkpoints.has_record(record)
        }
        _ => Unattended::of(entry, checkpoints).is_some_and(|it| !it.deletions.is_empty()),
    }
}

fn read_records<'a>(
    checkpoints: &Checkpoints,
    names: impl IntoIterator<Item = &'a String>,
    report: &mut UndoReport,
) -> Vec<Change> {
    let read = names.into_iter().map(|name| checkpoints.recorded(name));
    read.filter_map(|changes| changes.map_err(|error| report.lost = Some(error)).ok())
        .flatten()
        .collect()
}
