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
        self.commit(&file, Some(&before), Some((&after, &wanted)))
    }

    pub(crate) fn write_file(&self, path: &str, content: &str) -> anyhow::Result<String> {
        ensure!(content.len() <= MAX_WRITE_BYTES, "`content` is over 16 MiB; write a smaller file");
        let file = self.locate_for_writing(path)?;
        if !file.absolute().exists() {
            refuse_foreign_placeholders(content, None)?;
            let after = self.policy.clear_bytes(&file, content.into());
            return self.commit(&file, None, Some((&after, content)));
        }
        let before = self.read(&file)?;
        ensure!(
            self.knows_whole(&file, &before),
            "{path} exists, and you have not read all of it as it is now, so nothing was changed; \
             read it first, or use replace_text"
        );
        let wanted = ibeam_edit::rewrite(before.text().as_str(), content)?;
        let after = self.edited(&file, &before, &wanted)?;
        self.commit(&file, Some(&before), Some((&after, &wanted)))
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
            let count = |text: &str| text.matches(&secret.placeholder).count();
            count(after.text().as_str()) < count(wanted)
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

    /// `after` comes with its text as the model gave it, and that is what the user is shown: clearing
    /// it again could mask a part of it.
    fn commit(
        &self,
        file: &Located,
        before: Option<&SourceFile>,
        after: Option<(&SourceFile, &str)>,
    ) -> anyhow::Result<String> {
        let (toolbox, path) = (self.toolbox, file.path());
        disk::ensure_writable(file)?;
        let (after, wanted) = after.unzip();
        let shown = before.map(|before| before.text().as_str());
        self.surroundings.show_diff(path, &diff(path, shown, wanted));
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

fn diff(path: &str, before: Option<&str>, after: Option<&str>) -> String {
    let name =
        |side, text: Option<&str>| text.map_or("/dev/null".into(), |_| format!("{side}/{path}"));
    let [old, new] = [before, after].map(Option::unwrap_or_default);
    let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old, new);
    diff.unified_diff().header(&name("a", before), &name("b", after)).to_string()
}
