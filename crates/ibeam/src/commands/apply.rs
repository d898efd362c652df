//! `apply`, which starts nothing unless a sketch needs a model.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_edit::{Edit, FileEdit, tidy};
use ibeam_tools::{NamedFile, read_bounded};

use super::Invocation;
use crate::arguments::ApplyOptions;

impl Invocation {
    pub(super) fn apply(&self, options: &ApplyOptions) -> anyhow::Result<()> {
        let bytes = match options.edit.to_str() {
            Some("-") => read_bounded(std::io::stdin()),
            _ => std::fs::File::open(self.folder.join(&options.edit)).and_then(read_bounded),
        };
        let bytes =
            bytes.with_context(|| format!("cannot read the edit {}", options.edit.display()))?;
        let text = tidy(&String::from_utf8_lossy(&bytes));
        let edit = Edit::parse(&text)?;

        let path = self.locate(&options.file)?;
        let name = options.file.to_string_lossy();
        let is_target = |file: &FileEdit<'_>| {
            file.path
                .as_ref()
                .is_none_or(|it| self.locate(Path::new(it)).is_ok_and(|it| it == path))
        };
        // Hunks prove by their text which file they are for, but a deletion or a move does not.
        let ensure_target = |file: &FileEdit<'_>, verb: &str| {
            let other = file.path.as_deref().unwrap_or_default();
            ensure!(
                is_target(file),
                "the edit {verb} {other}, not {name}, so nothing was changed; name the same file in both"
            );
            Ok(())
        };

        let file = match edit.files() {
            [only] if only.moves_to.is_none() || options.stdout => only,
            several if options.stdout => {
                several.iter().find(|file| is_target(file)).with_context(|| {
                    format!("the edit names several files, and not {}", options.file.display())
                })?
            }
            files => {
                if let [moved] = files {
                    ensure_target(moved, "moves")?;
                }
                ensure!(str::from_utf8(&bytes).is_ok(), "save an edit to several files as UTF-8");
                return self.project()?.apply(&name, &text, options.yes, &*self.terminal);
            }
        };
        let target = NamedFile::read(path.clone(), &name)?;
        let new = self.merge(file, &target, options).with_context(|| name.to_string())?;
        ensure!(
            str::from_utf8(&bytes).is_ok() || !new.iter().any(|new| target.gains_replacements(new)),
            "the edit adds bytes that are not UTF-8, so nothing was changed; save it as UTF-8"
        );
        if new.is_none() {
            ensure_target(file, "deletes")?;
            ensure!(
                !self.spelt(&options.file)?.is_symlink(),
                "{name} is a link to {}, so nothing was deleted; remove the link with rm",
                path.display()
            );
        }
        let is_unchanged = new.as_deref() == target.bytes();
        if is_unchanged {
            self.terminal.remark(&format!("The edit changes nothing in {name}."));
        }
        if options.stdout {
            self.terminal.print_bytes(&new.unwrap_or_default());
        } else if !is_unchanged {
            target.replace(new.as_deref())?;
            if target.bytes().is_none() {
                self.terminal.remark(&format!("Created {name}, which did not exist."));
            }
        }
        Ok(())
    }

    /// The file's new bytes, or `None` if the edit deletes it.
    fn merge(
        &self,
        edit: &FileEdit<'_>,
        target: &NamedFile,
        options: &ApplyOptions,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        match (edit.merge(target.text()), target.text()) {
            (Err(refusal), Some(text)) if !options.no_model => {
                let draft = edit.draft(text, refusal)?;
                let (project, server) = (self.project()?, self.server()?);
                project.complete(target, draft, server, options.yes, &*self.terminal).map(Some)
            }
            (merged, _) => Ok(merged?.map(|merged| target.bytes_of(&merged)).transpose()?),
        }
    }

    /// With links followed.
    fn locate(&self, file: &Path) -> anyhow::Result<PathBuf> {
        let path = self.spelt(file)?;
        Ok(path.canonicalize().unwrap_or(path))
    }
}
