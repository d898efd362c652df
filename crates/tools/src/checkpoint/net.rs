//! What a list of changes comes to, for a person to review.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::{Change, Checkpoints, Shape, State};
use crate::without_change;

const MAX_TEXT_BYTES: u64 = 2 << 20;
const MAX_FILES: usize = 500;

#[derive(Default)]
pub struct NetChanges {
    pub files: Vec<NetChange>,
    /// Those that can't be shown as text.
    pub others: Vec<PathBuf>,
}

/// On both sides, `None` is no file. Secrets are not removed.
pub struct NetChange {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Checkpoints {
    /// `changes` are in the order in which they were made.
    pub fn net(&self, changes: &[Change]) -> NetChanges {
        let is_folder = |state: State| state.shape() == Shape::Folder;
        let mut by_path = BTreeMap::<&Path, Vec<&Change>>::new();
        for change in changes {
            if ![change.old(), change.new_state()].into_iter().flatten().all(is_folder) {
                by_path.entry(&change.path).or_default().push(change);
            }
        }
        let mut net = NetChanges::default();
        for (path, changes) in by_path {
            let has_room = net.files.len() < MAX_FILES;
            match has_room.then(|| self.ends(&changes).ok()).flatten() {
                Some((before, after)) if before == after => {}
                Some((before, after)) => {
                    net.files.push(NetChange { path: path.to_owned(), before, after })
                }
                None => net.others.push(path.to_owned()),
            }
        }
        net
    }

    /// What someone else wrote between two changes is on both sides, so it is no part of them.
    fn ends(&self, changes: &[&Change]) -> anyhow::Result<(Option<String>, Option<String>)> {
        let last = self.text(changes.last().and_then(|change| change.new_state()))?;
        let mut first = last.clone();
        for change in changes.iter().rev() {
            let (before, after) = (self.text(change.old())?, self.text(change.new_state())?);
            let merged = match (&first, &before, &after) {
                (Some(now), Some(before), Some(after)) if now != after => {
                    without_change(now.as_bytes(), before.as_bytes(), after.as_bytes())
                }
                _ => None,
            };
            first = merged.map(String::from_utf8).transpose()?.or(before);
        }
        Ok((first, last))
    }

    fn text(&self, state: Option<State>) -> anyhow::Result<Option<String>> {
        let Some(state) = state else { return Ok(None) };
        ensure!(state.shape() == Shape::File && state.is_kept());
        ensure!(self.path(&state.content).metadata()?.len() <= MAX_TEXT_BYTES);
        let text = String::from_utf8(self.load(&state.content)?)?;
        ensure!(!text.contains('\0'));
        Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
    }
}
