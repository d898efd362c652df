//! What changed between tasks, while a command was left running.
//!
//! The user may have done any of it. So undo only puts back what is missing, which overwrites
//! nothing, and says where the earlier text of the rest is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ibeam_tools::{Change, Checkpoints};

use crate::conversation::transcript::{Entry, Stretch};

const MAX_LISTED: usize = 20;

pub(super) struct Unattended {
    pub deletions: Vec<Change>,
    /// Each file that is still there, and the copies of its earlier versions, oldest first.
    pub changed: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The changes that are yet to come, if a command is still running.
    pub rest: Option<Stretch>,
    record: PathBuf,
}

impl Unattended {
    /// `None` for any other entry, and for a record that was empty or has expired.
    pub(super) fn of(entry: &Entry, checkpoints: &Checkpoints) -> Option<Self> {
        let Entry::LeftRunning(stretch @ Stretch { is_between_tasks: true, record, .. }) = entry
        else {
            return None;
        };
        let is_open = checkpoints.is_open(record);
        let changes = checkpoints.recorded(record).ok()?;
        let rest = is_open.then(|| Stretch { undone: changes.len(), ..stretch.clone() });
        let (mut latest, mut changed) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for change in changes.into_iter().skip(stretch.undone) {
            if let Some(copy) = checkpoints.earlier_copy(&change) {
                changed.entry(change.path.clone()).or_default().push(copy);
            }
            latest.insert(change.path.clone(), change);
        }
        latest.retain(|_, change| change.is_deletion());
        changed.retain(|path, _| !latest.contains_key(path));
        let (deletions, record) = (latest.into_values().collect(), checkpoints.record_path(record));
        Some(Self { deletions, changed, rest, record })
    }

    pub(super) fn describe_changed(&self) -> Vec<String> {
        let lines = self.changed.iter().take(MAX_LISTED).map(|(path, copies)| {
            let mut ends = Vec::from_iter(copies.first().into_iter().chain(copies.last()));
            ends.dedup();
            let ends: Vec<_> = ends.iter().map(|copy| copy.display().to_string()).collect();
            format!("{}: its earlier text is in {}", path.display(), ends.join(", then "))
        });
        let others = self.changed.len().saturating_sub(MAX_LISTED);
        let others = (others > 0).then(|| {
            format!("{others} more: {} names each one's copy as `before`", self.record.display())
        });
        lines.chain(others).collect()
    }
}
