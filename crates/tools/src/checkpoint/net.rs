//! What a list of changes comes to, for a person to review.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use ibeam_host::files::Durability;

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
    pub fn net(&self, root: &Path, changes: &[Change]) -> NetChanges {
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
            let ends = || {
                self.keep_latest(&root.join(path), &changes);
                self.ends(&changes).ok()
            };
            match has_room.then(ends).flatten() {
                Some((before, after)) if before == after => {}
                Some((before, after)) => {
                    net.files.push(NetChange { path: path.to_owned(), before, after })
                }
                None => net.others.push(path.to_owned()),
            }
        }
        net
    }

    /// Undo needs no copy of a file that a command made, so one is taken only for a review.
    fn keep_latest(&self, file: &Path, changes: &[&Change]) {
        let Some(latest) = changes.last().and_then(|change| change.new_state()) else { return };
        if !self.path(&latest.content).exists()
            && let Some(about) =
                file.symlink_metadata().ok().filter(|it| it.len() <= MAX_TEXT_BYTES)
            && let Ok((now, Some(bytes))) = State::read(file, &about)
            && now.content == latest.content
        {
            // Without it, the file is listed among the others.
            let _ = self.keep(&bytes, Durability::Eventual);
        }
    }

    /// What someone else wrote between two changes is on both sides, so it is no part of them.
    fn ends(&self, changes: &[&Change]) -> anyhow::Result<(Option<String>, Option<String>)> {
        let last = self.text(changes.last().and_then(|change| change.new_state()))?;
        let mut first = last.clone();
        for change in changes.iter().rev() {
            let (before, after) = (self.text(change.old())?, self.text(change.new_state())?);
            first = match (first, before, after) {
                (Some(now), Some(before), Some(after)) if now != after => {
                    // A change whose lines they have written over is theirs now.
                    let merged =
                        without_change(now.as_bytes(), before.as_bytes(), after.as_bytes());
                    Some(merged.map_or(Ok(now), String::from_utf8)?)
                }
                (_, before, _) => before,
            };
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
