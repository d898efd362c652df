//! The one path by which the agent changes files: shown, approved, journalled, then made together.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use ibeam_host::files::Durability;
use ibeam_protocol::tools::WRITE_SUCCEEDED;
use ibeam_workspace::{Located, SourceFile};
use similar::TextDiff;

use crate::Run;
use crate::buffers::Unsaved;
use crate::disk::{self, Target};

/// After this, a diff is still right but may not be the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(200);
const PARTLY_MADE: &str = "Only some of these files were changed, so read them again";

/// What is to become of one file. On both sides, `None` is no file.
pub(crate) struct Planned {
    pub(crate) file: Located,
    pub(crate) before: Option<SourceFile>,
    pub(crate) after: Option<Version>,
    pub(crate) new_mode: Option<u32>,
}

pub(crate) struct Version {
    pub(crate) source: SourceFile,
    /// Its text as the model gave it, for the user to see. Clearing it again could mask a part.
    pub(crate) shown: String,
}

/// A write that is about to be made, if it is approved. Its texts have no secrets.
#[derive(Clone, Copy, Debug)]
pub struct Preview<'a> {
    pub call_id: &'a str,
    pub path: &'a str,
    pub diff: &'a str,
    /// On both sides, `None` is no file.
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
}

impl Run<'_> {
    pub(crate) fn knows_whole(&self, file: &Located, source: &SourceFile) -> bool {
        self.toolbox.seen.knows_whole(file.path(), source.bytes(), source.text().line_count())
    }

    pub(crate) fn commit(&self, mut plan: Vec<Planned>) -> anyhow::Result<String> {
        plan.retain(|planned| planned.old_bytes() != planned.new_bytes());
        ensure!(!plan.is_empty(), "the new text is the same as the old; nothing was changed");
        let mut paths = HashSet::new();
        for Planned { file, .. } in &plan {
            ensure!(
                paths.insert(file.path()),
                "the edit has two names for {}; use one",
                file.path()
            );
            disk::ensure_writable(file.absolute(), file.path())?;
        }
        for planned in &plan {
            let (call_id, path, (before, after)) =
                (self.call_id, planned.file.path(), planned.texts());
            self.surroundings.show_diff(Preview {
                call_id,
                path,
                diff: &planned.diff(),
                before,
                after,
            });
            self.approve_write(&planned.file, planned.verb())?;
        }

        let mut has_begun = false;
        match self.toolbox.unless_halted(|| self.make(&plan, &mut has_begun)) {
            // Not an error, since undo passes over the changes of a call that failed.
            Err(error) if has_begun => return Ok(format!("{PARTLY_MADE}: {error:#}")),
            made => made?,
        }

        for Planned { file, before, after, .. } in &plan {
            if let Some(after) = after
                && before.as_ref().is_none_or(|before| self.knows_whole(file, before))
            {
                self.toolbox.seen.note(file.path(), after.source.bytes(), 1..=u32::MAX);
            }
        }
        Ok(WRITE_SUCCEEDED.to_owned())
    }

    /// `has_begun` is set once a file has changed.
    fn make(&self, plan: &[Planned], has_begun: &mut bool) -> anyhow::Result<()> {
        for planned in plan {
            let (old, new) = (planned.old_bytes(), planned.new_bytes());
            let change = self.toolbox.checkpoints.save(self.call_id, &planned.file, old, new)?;
            self.surroundings.journal(&change)?;
        }
        // A question can stay open for hours, so look again at the last moment.
        let (mut in_editor, mut on_disk) = (Vec::new(), Vec::new());
        for planned @ Planned { file, .. } in plan {
            let is_same_file = self.policy.locate(file.path())?.absolute() == file.absolute();
            ensure!(is_same_file, changed_meanwhile(file.path()));
            if let Some(unsaved) = self.unsaved(planned)? {
                in_editor.push((planned, unsaved));
            } else {
                ensure_unchanged(file.absolute(), file.path(), planned.old_bytes())?;
                on_disk.push(planned.target());
            }
        }
        for (planned, unsaved) in in_editor {
            self.make_in_editor(planned, unsaved, has_begun)?;
        }
        // The earlier bytes and the journal are on disk, so a power cut can't cost the user's work.
        disk::put_all(&on_disk, Durability::Eventual)
    }

    /// The file's unsaved text, if it has any. Fails if the change can't be made to that.
    fn unsaved(&self, planned: &Planned) -> anyhow::Result<Option<Unsaved>> {
        let Some((buffers, before)) = self.surroundings.buffers().zip(planned.old_bytes()) else {
            return Ok(None);
        };
        let Some(unsaved) = buffers.unsaved(planned.file.absolute())? else { return Ok(None) };
        let name = planned.file.path();
        let after = planned.new_bytes().with_context(|| {
            format!("{name} has unsaved changes, so nothing was changed; ask the user to save it")
        })?;
        unsaved.with_change(name, before, after)?;
        Ok(Some(unsaved))
    }

    fn make_in_editor(
        &self,
        planned @ Planned { file, .. }: &Planned,
        unsaved: Unsaved,
        has_begun: &mut bool,
    ) -> anyhow::Result<()> {
        let buffers = self.surroundings.buffers().context("the editor has gone")?;
        let change = planned.old_bytes().zip(planned.new_bytes()).unwrap_or_default();
        let earlier = disk::current(file.absolute())?;
        let given = buffers.edit((file.absolute(), file.path()), unsaved, change, has_begun)?;
        // An editor may format a file as it saves it, and undo must get past that.
        let saved = disk::current(file.absolute())?;
        if saved != earlier && saved.as_ref() != Some(&given) {
            let checkpoints = &self.toolbox.checkpoints;
            let change = checkpoints.save(self.call_id, file, Some(&given), saved.as_deref())?;
            self.surroundings.journal(&change)?;
        }
        Ok(())
    }
}

pub(crate) fn ensure_unchanged(
    path: &Path,
    name: &str,
    bytes: Option<&[u8]>,
) -> anyhow::Result<()> {
    ensure!(disk::current(path)?.as_deref() == bytes, changed_meanwhile(name));
    Ok(())
}

pub(crate) fn changed_meanwhile(name: &str) -> String {
    format!("{name} was changed by someone else meanwhile, so nothing was changed; read it again")
}

impl Planned {
    fn old_bytes(&self) -> Option<&[u8]> {
        self.before.as_ref().map(SourceFile::bytes)
    }

    fn new_bytes(&self) -> Option<&[u8]> {
        self.after.as_ref().map(|after| after.source.bytes())
    }

    fn target(&self) -> Target<'_> {
        let (path, name) = (self.file.absolute(), self.file.path());
        Target { path, name, bytes: self.new_bytes(), new_mode: self.new_mode }
    }

    fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "Create",
            (_, None) => "Delete",
            _ => "Change",
        }
    }

    fn texts(&self) -> (Option<&str>, Option<&str>) {
        let before = self.before.as_ref().map(|before| before.text().as_str());
        (before, self.after.as_ref().map(|after| after.shown.as_str()))
    }

    pub(crate) fn diff(&self) -> String {
        let (before, after) = self.texts();
        let name = |side, text: Option<&str>| {
            text.map_or("/dev/null".into(), |_| format!("{side}/{}", self.file.path()))
        };
        let [old, new] = [before, after].map(Option::unwrap_or_default);
        let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old, new);
        diff.unified_diff().header(&name("a", before), &name("b", after)).to_string()
    }
}
