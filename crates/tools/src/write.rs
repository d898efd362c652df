//! The tools that write: each works out what its files should become, and changes nothing itself.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, bail, ensure};
use ibeam_edit::{Edit, FileEdit, Merged};
use ibeam_protocol::tools::{WRITE_MERGED, WRITE_SUCCEEDED};
use ibeam_workspace::{Located, SourceFile, placeholders};

use crate::commit::{Planned, Version};
use crate::{MAX_FILE_BYTES, Run};

impl Run<'_> {
    pub(crate) fn replace_text(&self, path: &str, old: &str, new: &str) -> anyhow::Result<String> {
        let file = self.locate_for_writing(path)?;
        let before = self.read(&file)?;
        let merged = ibeam_edit::replace(before.text().as_str(), old, new)?;
        let after = Some(self.version(&file, Some(&before), &merged)?);
        self.commit(vec![Planned { file, before: Some(before), after, new_mode: None }])
    }

    pub(crate) fn write_file(&self, path: &str, content: &str) -> anyhow::Result<String> {
        ensure!(content.len() <= MAX_FILE_BYTES, "`content` is over 16 MiB; write a smaller file");
        let file = self.locate_for_writing(path)?;
        let before = self.read_if_present(&file)?;
        let after = Some(match &before {
            Some(before) => {
                ensure!(
                    self.knows_whole(&file, before),
                    "{path} exists, and you have not read all of it as it is now, so nothing was \
                     changed; read it first, or use replace_text"
                );
                let merged = ibeam_edit::rewrite(before.text().as_str(), content)?;
                self.version(&file, Some(before), &merged)?
            }
            None => {
                refuse_foreign_placeholders(content, None)?;
                Version {
                    source: self.policy.clear_bytes(&file, content.into()),
                    shown: content.into(),
                }
            }
        });
        self.commit(vec![Planned { file, before, after, new_mode: None }])
    }

    pub(crate) fn delete_file(&self, path: &str) -> anyhow::Result<String> {
        let file = self.locate_for_writing(path)?;
        let before = self.read(&file)?;
        self.commit(vec![self.deletion(path, file, Some(before))?])
    }

    /// `path` is the target unless the edit names several files.
    pub(crate) fn edit_file(&self, path: &str, edit: &str) -> anyhow::Result<String> {
        ensure!(edit.len() <= MAX_FILE_BYTES, "`edit` is over 16 MiB; make it in smaller steps");
        let text = ibeam_edit::tidy(edit);
        let edit = Edit::parse(&text)?;
        let (mut plan, mut by_model) = (Vec::new(), false);
        for part in edit.files() {
            let path = part.path.as_deref().filter(|_| edit.files().len() > 1).unwrap_or(path);
            let planned =
                self.plan_edit(path, part, &mut by_model).with_context(|| path.to_owned())?;
            // Hunks prove by their text which file they are for, but a deletion or a move does not.
            let removed = planned.iter().find(|it| it.after.is_none()).map(|it| it.file.path());
            if let Some((removed, named)) = removed.zip(part.path.as_deref()) {
                ensure!(
                    self.policy.locate(named).is_ok_and(|named| named.path() == removed),
                    "the edit deletes or moves {named}, not {path}, so nothing was changed; \
                     name the same file in both"
                );
            }
            plan.extend(planned);
        }
        let diff = by_model.then(|| plan.iter().map(Planned::diff).collect::<String>());
        let result = self.commit(plan)?;
        Ok(diff
            .filter(|_| result == WRITE_SUCCEEDED)
            .map_or(result, |diff| format!("{WRITE_MERGED}\n{diff}")))
    }

    fn plan_edit(
        &self,
        path: &str,
        edit: &FileEdit<'_>,
        by_model: &mut bool,
    ) -> anyhow::Result<Vec<Planned>> {
        let file = self.locate_for_writing(path)?;
        let before = self.read_if_present(&file)?;
        let merged = match (edit.merge(before.as_ref().map(|it| it.text().as_str())), &before) {
            (Err(refusal), Some(source)) => {
                let draft = edit.draft(source.text().as_str(), refusal)?;
                *by_model = true;
                Some(self.complete(draft, &file, source)?)
            }
            (merged, _) => merged?,
        };
        let Some(merged) = merged else { return Ok(vec![self.deletion(path, file, before)?]) };
        let Some(new_path) = &edit.moves_to else {
            let after = Some(self.version(&file, before.as_ref(), &merged)?);
            return Ok(vec![Planned { file, before, after, new_mode: None }]);
        };
        let moved = self.locate_for_writing(new_path)?;
        ensure!(!moved.absolute().exists(), "{new_path} exists, so nothing was moved there");
        let after = Some(self.version(&moved, before.as_ref(), &merged)?);
        let new_mode = Some(file.absolute().metadata()?.permissions().mode() & 0o7777);
        Ok(vec![
            Planned { file: moved, before: None, after, new_mode },
            self.deletion(path, file, before)?,
        ])
    }

    fn deletion(
        &self,
        path: &str,
        file: Located,
        before: Option<SourceFile>,
    ) -> anyhow::Result<Planned> {
        ensure!(
            !self.toolbox.workspace.root().join(path).is_symlink(),
            "{path} is a link to {}, so nothing was deleted; ask the user to remove the link",
            file.path()
        );
        Ok(Planned { file, before, after: None, new_mode: None })
    }

    fn read_if_present(&self, file: &Located) -> anyhow::Result<Option<SourceFile>> {
        file.absolute().exists().then(|| self.read(file)).transpose()
    }

    /// The file as an edit of its cleared text leaves it, with its secrets put back.
    fn version(
        &self,
        file: &Located,
        before: Option<&SourceFile>,
        merged: &Merged<'_>,
    ) -> anyhow::Result<Version> {
        let shown = merged.text();
        refuse_foreign_placeholders(&shown, before)?;
        let secrets = before.map_or(&[][..], SourceFile::secrets);
        let restore = |line: &str| {
            secrets
                .iter()
                .fold(line.to_owned(), |line, it| line.replace(&it.placeholder, &it.value))
        };
        let bytes = merged.to_bytes(before.map_or(&[], SourceFile::bytes), restore)?;

        // Secrets are recognised by their surroundings, which an edit could strip away.
        let source = self.policy.clear_bytes(file, bytes);
        let exposed = secrets.iter().find(|secret| {
            let count = |text: &str| text.matches(&secret.placeholder).count();
            count(source.text().as_str()) < count(&shown)
        });
        if let Some(secret) = exposed {
            bail!(
                "this edit would expose the secret behind {}, so nothing was changed; \
                 keep the text around it as it is",
                secret.placeholder
            );
        }
        Ok(Version { source, shown })
    }
}

/// A placeholder means something only in the file that it was shown in.
fn refuse_foreign_placeholders(text: &str, own: Option<&SourceFile>) -> anyhow::Result<()> {
    let own = own.map_or("", |source| source.text().as_str());
    match placeholders(text).find(|placeholder| !own.contains(placeholder)) {
        Some(placeholder) => bail!(
            "{placeholder} stands for a secret that is not in this file, so nothing was changed; \
             leave the value out, and tell the user to fill it in"
        ),
        None => Ok(()),
    }
}
