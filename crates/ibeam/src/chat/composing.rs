//! Writing the message in the user's own editor.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use ibeam_host::home::variable;

use super::Chat;

impl Chat {
    /// A run goes on meanwhile, and is drawn afterwards.
    pub(super) fn compose(&mut self) {
        let draft = self.editor.message();
        match self.put_away().and_then(|()| self.tty.lend(|| edit(&draft))) {
            Ok(Ok(message)) => self.editor.set(message.replace("\r\n", "\n").trim_end()),
            Ok(Err(error)) => self.feed.error(&format!("{error:#}")),
            Err(_) => self.hang_up(),
        }
        // A key too many for the editor must not answer a question.
        self.disturb(Instant::now());
    }
}

fn edit(draft: &str) -> anyhow::Result<String> {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".into());
    // Editors leave backups beside a file, and those go with the folder.
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("ibeam-").permissions(private).tempdir();
    let folder = folder.context("cannot make a file for the editor; check TMPDIR")?;
    let path = folder.path().join("message.md");
    std::fs::write(&path, draft).context("cannot write the message for the editor")?;
    // As for git, the variable is a command for the shell, such as `code --wait`.
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{editor} \"$@\""), "sh"]).arg(&path);
    let status = shell.status().context("cannot start the editor")?;
    ensure!(
        status.success(),
        "`{editor}` ended with {status}, so the message is as it was. VISUAL or EDITOR names the editor."
    );
    let saved = std::fs::read(&path).context("cannot read what the editor saved")?;
    Ok(String::from_utf8_lossy(&saved).into_owned())
}
