//! `apply`, which needs no server.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ibeam_edit::{Edit, FileEdit, tidy};
use ibeam_tools::{MAX_FILE_BYTES, Target, put_all};
use ibeam_workspace::Workspace;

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

        let file = match edit.files() {
            [only] if only.moves_to.is_none() || options.stdout => only,
            several if options.stdout => several
                .iter()
                .find(|file| file.path.as_deref().map(Path::new) == Some(&options.file))
                .with_context(|| {
                    format!("the edit names several files, and not {}", options.file.display())
                })?,
            _ => {
                ensure!(str::from_utf8(&bytes).is_ok(), "save an edit to several files as UTF-8");
                let file = options.file.to_string_lossy();
                return self.project()?.apply(&file, &text, options.yes, &*self.terminal);
            }
        };
        let (path, name) = (self.locate(&options.file)?, options.file.to_string_lossy());
        let bytes =
            merge(file, &path, str::from_utf8(&bytes).is_ok()).with_context(|| name.to_string())?;
        if options.stdout {
            self.terminal.print_bytes(&bytes.unwrap_or_default());
            return Ok(());
        }
        put_all(&[Target { path: &path, name: &name, bytes: bytes.as_deref(), new_mode: None }])
    }

    /// From the workspace's root, unless it exists only from the current folder. Links are followed.
    fn locate(&self, file: &Path) -> anyhow::Result<PathBuf> {
        let from_root = Workspace::find_root(&self.folder)?.join(file);
        let existing = from_root.canonicalize().or_else(|_| self.folder.join(file).canonicalize());
        Ok(existing.unwrap_or(from_root))
    }
}

/// The file's new bytes, or `None` if the edit deletes it.
fn merge(edit: &FileEdit<'_>, path: &Path, edit_is_utf8: bool) -> anyhow::Result<Option<Vec<u8>>> {
    let original =
        path.exists().then(|| std::fs::File::open(path).and_then(read_bounded)).transpose()?;
    let text = original.as_deref().map(|bytes| tidy(&String::from_utf8_lossy(bytes)));
    let Some(merged) = edit.merge(text.as_deref())? else { return Ok(None) };
    let original = original.as_deref().unwrap_or_default();
    let bytes = merged.to_bytes(original, str::to_owned)?;
    let replacements =
        |bytes: &[u8]| bytes.windows(3).filter(|it| *it == "\u{fffd}".as_bytes()).count();
    ensure!(
        edit_is_utf8 || replacements(&bytes) <= replacements(original),
        "the edit adds bytes that are not UTF-8, so nothing was changed; save it as UTF-8"
    );
    Ok(Some(bytes))
}

fn read_bounded(source: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
        return Err(std::io::Error::other("it is over the limit of 16 MiB"));
    }
    Ok(bytes)
}
