//! What an undo, a redo or a rewind did, in words for the user.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ibeam_tools::{LARGE_FILES_BYTES, MAX_KEPT_BYTES, Undone};

use crate::conversation::Transcript;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Undo,
    Redo,
    Rewind,
}

pub struct UndoReport {
    pub direction: Direction,
    /// The id of the conversation that it belongs to.
    pub conversation: String,
    /// The prompt's text, to put back where the user types.
    pub instruction: String,
    pub files: BTreeMap<PathBuf, Undone>,
    /// If not, something was left alone, and the same request tries again.
    pub is_done: bool,
    /// Where git's HEAD was before a command moved it.
    pub(super) earlier_head: Option<String>,
    /// A line for each file that changed between tasks, while a command was left running.
    pub(super) spared: Vec<String>,
    /// Why a command's changes are not known.
    pub(super) lost: Option<anyhow::Error>,
}

impl UndoReport {
    pub(super) fn new(direction: Direction, transcript: &Transcript, task: usize) -> Self {
        let task = transcript.timeline.tasks.get(task);
        let task = task.and_then(|task| transcript.prompt_at(task.position)?.task.as_ref());
        Self {
            direction,
            conversation: transcript.id(),
            instruction: task.map(|task| task.instruction.clone()).unwrap_or_default(),
            files: BTreeMap::new(),
            is_done: false,
            earlier_head: None,
            spared: Vec::new(),
            lost: None,
        }
    }

    pub(super) fn finish(&mut self, files: BTreeMap<PathBuf, Undone>, skip_conflicts: bool) {
        let is_whole = self.lost.is_none() && !files.values().any(Undone::is_left);
        (self.files, self.is_done) = (files, is_whole || skip_conflicts);
    }

    /// Such as "Undoing: add a retry".
    pub fn heading(&self) -> String {
        let verb = match self.direction {
            Direction::Undo => "Undoing",
            Direction::Redo => "Redoing",
            Direction::Rewind => "Going back to before",
        };
        format!("{verb}: {}", self.instruction.lines().next().unwrap_or_default())
    }

    /// One for each file that is now as it should be.
    pub fn lines(&self) -> Vec<String> {
        let line = |(path, outcome): (&Path, &Undone)| {
            let path = path.display();
            Some(match outcome {
                Undone::Restored => format!("Restored {path}"),
                Undone::Merged => format!("Restored {path}, keeping the edits made since"),
                Undone::Removed => format!("Removed {path}"),
                Undone::Untouched => format!("Already as before: {path}"),
                _ => return None,
            })
        };
        self.listed().filter_map(line).collect()
    }

    /// One for each file that was left alone.
    pub fn problems(&self) -> Vec<String> {
        let problem = |(path, outcome): (&PathBuf, &Undone)| {
            let path = path.display();
            Some(match outcome {
                Undone::Conflict { earlier } => {
                    let earlier = earlier.as_ref().map(|it| it.display());
                    let earlier = earlier.map(|it| format!("; its earlier text is in {it}"));
                    let earlier = earlier.unwrap_or_default();
                    format!("{path} was changed or hidden since, and is left alone{earlier}")
                }
                Undone::NotKept => format!("{path} is left alone: {}", why_not_kept()),
                Undone::Failed(error) => format!("{path} was not restored: {error:#}"),
                _ => return None,
            })
        };
        let lost = self.lost.iter().map(|it| format!("Some changes were not reverted: {it:#}"));
        self.files.iter().filter_map(problem).chain(lost).collect()
    }

    /// What the user should know besides, though nothing went wrong.
    pub fn remark(&self) -> Option<String> {
        let remarks: Vec<_> = self.of_spared().into_iter().chain(self.of_head()).collect();
        (!remarks.is_empty()).then(|| remarks.join("\n"))
    }

    fn of_spared(&self) -> Option<String> {
        let opening = "These changed between tasks while a command was running. You may have \
            made those changes, so they stay:";
        (!self.spared.is_empty()).then(|| format!("{opening}\n  {}", self.spared.join("\n  ")))
    }

    fn of_head(&self) -> Option<String> {
        let head = self.earlier_head.as_ref()?;
        Some(format!(
            "A command moved git's HEAD, which was at {}. Only files were reverted: commits, \
             branches and the index stay as they are. `git reflog` shows the moves.",
            head.get(..12).unwrap_or(head)
        ))
    }

    /// Without the folders that something listed is in.
    pub(super) fn listed(&self) -> impl Iterator<Item = (&Path, &Undone)> {
        let following = self.files.keys().skip(1).map(Some).chain([None]);
        let pairs = self.files.iter().zip(following);
        let shown = pairs.filter(|((path, _), next)| !next.is_some_and(|it| it.starts_with(path)));
        shown.map(|((path, outcome), _)| (path.as_path(), outcome))
    }
}

pub(in crate::conversation) fn why_not_kept() -> String {
    format!(
        "checkpoints hold no copy of a file that is unreadable, over {} MiB, or past {} GiB of \
         large files in all",
        MAX_KEPT_BYTES >> 20,
        LARGE_FILES_BYTES >> 30
    )
}
