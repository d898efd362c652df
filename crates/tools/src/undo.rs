//! Reverts a list of changes, and only those: what someone else has changed since is kept.
//!
//! A reversal is itself a list of changes, whose bytes are saved first. Reverting that is redo.

mod merge;
mod restore;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ibeam_host::files::Durability;
use ibeam_workspace::{Policy, Workspace};
use rayon::prelude::*;

pub use self::merge::without_change;
use crate::checkpoint::{Shape, State};
use crate::{Change, Checkpoints};

#[derive(Debug)]
pub enum Undone {
    Restored,
    /// The change was taken out, and a later edit to the same file was kept.
    Merged,
    Removed,
    /// It was already as before the changes.
    Untouched,
    /// The same lines have changed since. `earlier` holds what it was before, if it was a file.
    Conflict {
        earlier: Option<PathBuf>,
    },
    /// It is too large to have been copied, or could not be read.
    NotKept,
    /// Trying again may work.
    Failed(anyhow::Error),
}

impl Undone {
    pub fn is_reverted(&self) -> bool {
        matches!(self, Self::Restored | Self::Merged | Self::Removed)
    }

    pub fn is_left(&self) -> bool {
        matches!(self, Self::Conflict { .. } | Self::NotKept | Self::Failed(_))
    }
}

/// Worked out, with no file changed yet.
pub struct Reversal<'a> {
    root: &'a Path,
    checkpoints: &'a Checkpoints,
    /// Sorted by path.
    steps: Vec<Change>,
    outcomes: BTreeMap<PathBuf, Undone>,
}

impl<'a> Reversal<'a> {
    /// `changes` are in the order in which they were made. Some may never have been.
    pub fn of(workspace: &'a Workspace, checkpoints: &'a Checkpoints, changes: &[Change]) -> Self {
        let mut by_path = BTreeMap::<&Path, Vec<&Change>>::new();
        let folders: Vec<Vec<_>> = changes.iter().map(|it| it.folders_made().collect()).collect();
        for change in folders.iter().zip(changes).flat_map(|(made, it)| made.iter().chain([it])) {
            by_path.entry(&change.path).or_default().push(change);
        }
        let (steps, outcomes) = Default::default();
        let mut reversal = Self { root: workspace.root(), checkpoints, steps, outcomes };
        let policy = workspace.policy();
        let planned: Vec<_> = by_path
            .par_iter()
            .map(|(path, changes)| reversal.plan(&policy, path, changes))
            .collect();
        for (path, planned) in by_path.into_keys().zip(planned) {
            let (outcome, step) = planned.unwrap_or_else(|error| (Undone::Failed(error), None));
            reversal.outcomes.insert(path.to_owned(), outcome);
            reversal.steps.extend(step);
        }
        reversal
    }

    /// What [`Self::carry_out`] will do.
    pub fn steps(&self) -> &[Change] {
        &self.steps
    }

    fn plan(
        &self,
        policy: &Policy,
        path: &Path,
        changes: &[&Change],
    ) -> anyhow::Result<(Undone, Option<Change>)> {
        let first = changes[0].old();
        let conflict = Undone::Conflict { earlier: self.checkpoints.earlier_copy(changes[0]) };
        let (now, bytes) = restore::look(self.root, path)?.unzip();
        if now == first {
            return Ok((Undone::Untouched, None));
        }
        if !changes.iter().all(|change| change.is_kept()) {
            return Ok((Undone::NotKept, None));
        }
        // To hide a file that the agent has edited is to tell ibeam to keep away from it.
        let is_edited = changes.iter().any(|change| !change.call_id.is_empty());
        let is_hidden = || {
            let located = policy.locate(&path.to_string_lossy());
            matches!(located, Err(ibeam_workspace::Withheld::Hidden { .. }))
        };
        if is_edited && is_hidden() || now.as_ref().is_some_and(|now| !now.is_kept()) {
            return Ok((conflict, None));
        }
        if let Some(bytes) = bytes.flatten() {
            let is_agents = changes.last().is_some_and(|last| last.after == content(&now));
            let durability = if is_agents { Durability::Eventual } else { Durability::Synced };
            self.checkpoints.keep(&bytes, durability)?;
        }
        let Some(target) = self.follow_back(now.clone(), &without_repeats(changes))? else {
            return Ok((conflict, None));
        };
        let outcome = match &target {
            _ if target == now => return Ok((Undone::Untouched, None)),
            None => Undone::Removed,
            Some(_) if content(&target) == content(&first) => Undone::Restored,
            Some(_) => Undone::Merged,
        };
        Ok((outcome, Some(Change::between(path, now.as_ref(), target.as_ref()))))
    }

    /// What `state` would be without these changes, or `None` on a conflict.
    fn follow_back(
        &self,
        mut state: Option<State>,
        mut changes: &[&Change],
    ) -> anyhow::Result<Option<Option<State>>> {
        while let [earlier @ .., last] = changes {
            let after = last.new_state();
            changes = earlier;
            let mut before = last.old();
            if !is_alike(&state, &after) && is_alike(&state, &before) {
                // It was journalled but never made, or has been reverted by hand.
                continue;
            }
            // Changes that follow on from each other are merged as one.
            while let [earlier @ .., last] = changes
                && is_alike(&last.new_state(), &before)
                && !is_alike(&state, &after)
                && !is_alike(&state, &before)
            {
                (before, changes) = (last.old(), earlier);
            }
            state = match (state, before, after) {
                (Some(now), Some(before), Some(after))
                    if now.shape() == after.shape() && before.shape() == after.shape() =>
                {
                    let Some(content) = self.merge(&now, &before, &after)? else { return Ok(None) };
                    let mode = if now.mode == after.mode { before.mode } else { now.mode };
                    Some(State { content, mode })
                }
                (now, before, after) if is_alike(&now, &after) => before,
                (now, before, after) if is_alike(&now, &before) || before == after => now,
                _ => return Ok(None),
            };
        }
        Ok(Some(state))
    }

    fn merge(&self, now: &State, before: &State, after: &State) -> anyhow::Result<Option<String>> {
        if now.content == after.content || now.content == before.content {
            return Ok(Some(before.content.clone()));
        }
        if before.content == after.content {
            return Ok(Some(now.content.clone()));
        }
        let load = |state: &State| self.checkpoints.load(&state.content);
        // An older ibeam kept no copy of what it wrote.
        let (Shape::File, Ok(after)) = (now.shape(), load(after)) else { return Ok(None) };
        let merged = without_change(&load(now)?, &load(before)?, &after);
        merged.map(|bytes| self.checkpoints.keep(&bytes, Durability::Eventual)).transpose()
    }
}

/// An edit made while a command is left running is in that command's record too, where it starts
/// from the same state. To take it out twice could take out someone else's lines.
fn without_repeats<'a>(changes: &[&'a Change]) -> Vec<&'a Change> {
    let following = changes.iter().skip(1).map(Some).chain([None]);
    let is_repeated = |edit: &Change, next: &Change| {
        !edit.call_id.is_empty() && next.call_id.is_empty() && next.old() == edit.old()
    };
    let pairs = changes.iter().zip(following);
    let single = pairs.filter(|(it, next)| !next.is_some_and(|next| is_repeated(it, next)));
    single.map(|(it, _)| *it).collect()
}

fn content(state: &Option<State>) -> Option<String> {
    state.as_ref().map(|state| state.content.clone())
}

/// Permissions aside.
fn is_alike(a: &Option<State>, b: &Option<State>) -> bool {
    let [a, b] = [a, b].map(|it| it.as_ref().map(|it| (it.shape(), &it.content)));
    a == b
}
