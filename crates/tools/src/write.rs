//! The one path by which the agent changes a file.

use std::time::Duration;

use anyhow::{bail, ensure};
use ibeam_protocol::tools::WRITE_SUCCEEDED;
use ibeam_workspace::{Located, SourceFile, placeholders};
use similar::TextDiff;

use crate::{Run, disk};

const MAX_WRITE_BYTES: usize = 16 << 20;
/// After this, a diff is still right but may not be the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(200);

impl Run<'_> {
    pub(crate) fn replace_text(&self, path: &str, old: &str, new: &str) -> anyhow::Result<String> {
        let file = self.locate_for_writing(path)?;
        let before = self.read(&file)?;
        let wanted = ibeam_edit::replace(before.text().as_str(), old, new)?;
        let after = self.edited(&file, &before, &wanted)?;
        self.commit(&file, Some(&before), Some(&after))
    }

    pub(crate) fn write_file(&self, path: &str, content: &str) -> anyhow::Result<String> {
        ensure!(content.len() <= MAX_WRITE_BYTES, "`content` is over 16 MiB; write a smaller file");
        let file = self.locate_for_writing(path)?;
        if !file.absolute().exists() {
            refuse_foreign_placeholders(content, None)?;
            let after = self.policy.clear_bytes(&file, content.into());
            return self.commit(&file, None, Some(&after));
        }
        let before = self.read(&file)?;
        ensure!(
            self.knows_whole(&file, &before),
            "{path} exists, and you have not read all of it as it is now, so nothing was changed; \
             read it first, or use replace_text"
        );
        let wanted = ibeam_edit::rewrite(before.text().as_str(), content)?;
        let after = self.edited(&file, &before, &wanted)?;
        self.commit(&file, Some(&before), Some(&after))
    }

    pub(crate) fn delete_file(&self, path: &str) -> anyhow::Result<String> {
        let file = self.locate_for_writing(path)?;
        ensure!(
            !self.toolbox.workspace.root().join(path).is_symlink(),
            "{path} is a link to {}, so nothing was deleted; ask the user to remove the link",
            file.path()
        );
        self.commit(&file, Some(&self.read(&file)?), None)
    }

    fn knows_whole(&self, file: &Located, source: &SourceFile) -> bool {
        self.toolbox.seen.knows_whole(file.path(), source.bytes(), source.text().line_count())
    }

    /// The file as it would be if its cleared text were `wanted`, with its secrets put back.
    fn edited(
        &self,
        file: &Located,
        before: &SourceFile,
        wanted: &str,
    ) -> anyhow::Result<SourceFile> {
        refuse_foreign_placeholders(wanted, Some(before))?;
        let restore = |line: &str| {
            let secrets = before.secrets().iter();
            secrets.fold(line.to_owned(), |line, secret| {
                line.replace(&secret.placeholder, &secret.value)
            })
        };
        let bytes = ibeam_edit::to_bytes(before.bytes(), before.text().as_str(), wanted, restore)?;
        ensure!(
            bytes != before.bytes(),
            "the new text is the same as the old; nothing was changed"
        );

        // Secrets are recognised by their surroundings, which an edit could strip away.
        let after = self.policy.clear_bytes(file, bytes);
        let exposed = before.secrets().iter().find(|secret| {
            after.text().as_str().matches(&secret.value).count()
                > wanted.matches(&secret.value).count()
        });
        if let Some(secret) = exposed {
            bail!(
                "this edit would expose the secret behind {}, so nothing was changed; \
                 keep the text around it as it is",
                secret.placeholder
            );
        }
        Ok(after)
    }

    fn commit(
        &self,
        file: &Located,
        before: Option<&SourceFile>,
        after: Option<&SourceFile>,
    ) -> anyhow::Result<String> {
        let (toolbox, path) = (self.toolbox, file.path());
        disk::ensure_writable(file)?;
        self.surroundings.show_diff(path, &diff(path, before, after));
        let verb = match (before, after) {
            (None, _) => "Create",
            (_, None) => "Delete",
            _ => "Change",
        };
        self.approve_write(file, verb)?;

        let halted = toolbox.halted.lock();
        ensure!(!*halted, "the run was interrupted, so nothing was changed");
        let (old, new) = (before.map(SourceFile::bytes), after.map(SourceFile::bytes));
        let change = toolbox.checkpoints.save(self.call_id, file, old, new)?;
        self.surroundings.journal(&change)?;
        // A question can stay open for hours, so look again at the last moment.
        ensure!(
            self.policy.locate(path)?.absolute() == file.absolute()
                && disk::current(file.absolute())?.as_deref() == old,
            "{path} was changed by someone else meanwhile, so it was left alone; read it again"
        );
        disk::put(file, new, None)?;

        if let Some(after) = after
            && before.is_none_or(|before| self.knows_whole(file, before))
        {
            toolbox.seen.note(path, after.bytes(), 1..=u32::MAX);
        }
        Ok(WRITE_SUCCEEDED.to_owned())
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

/// A unified diff of the cleared texts, so that no secret reaches a terminal or its logs.
fn diff(path: &str, before: Option<&SourceFile>, after: Option<&SourceFile>) -> String {
    let name = |side: &str, source: Option<&SourceFile>| {
        source.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
    };
    let [old, new] = [before, after].map(|side| side.map_or("", |source| source.text().as_str()));
    let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old, new);
    diff.unified_diff().header(&name("a", before), &name("b", after)).to_string()
}
