//! An edit of the text that the user has selected: one call to a model, and nothing is written.

use std::sync::Arc;

use anyhow::{bail, ensure};
use ibeam_edit::tidy;
use ibeam_protocol::agent::{RewriteRequest, Wishes};
use ibeam_tools::{ActionKind, MAX_FILE_BYTES};
use ibeam_workspace::{Located, Policy, SourceFile, Withheld, placeholders};

use crate::{Frontend, Project, ServerAddress};

const MAX_SELECTION_BYTES: usize = 64 << 10;
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
/// How much of the file is sent from each side.
const BEFORE_BYTES: usize = 8 << 10;
const AFTER_BYTES: usize = 4 << 10;
/// What a buffer with no file is called.
const UNTITLED: &str = "untitled";

/// A buffer's whole text, cut at the selection's ends.
pub struct Selection {
    pub path: Option<String>,
    pub before: String,
    pub selected: String,
    pub after: String,
}

impl Project {
    /// The text that takes the selection's place. Dropping the future cancels the model's work.
    pub async fn rewrite(
        &self,
        server: ServerAddress,
        (selection, instruction): (&Selection, &str),
        wishes: Wishes,
        frontend: Arc<dyn Frontend>,
    ) -> anyhow::Result<String> {
        ensure!(!instruction.trim().is_empty(), "the instruction is empty; say what to change");
        ensure!(
            instruction.len() <= MAX_INSTRUCTION_BYTES,
            "the instruction is over 64 KiB; give it to the agent instead"
        );
        let policy = self.workspace.policy();
        let file = self.locate_selected(&policy, selection.path.as_deref().unwrap_or(UNTITLED))?;
        let cut = Cut::new(selection, &policy, &file)?;
        let (before, selected, after) = cut.for_model();
        let cleared = policy.clear_edit(instruction, &cut.source).into_string();
        let path = file.path().to_owned();
        let conventions = self.conventions(frontend.clone());
        let request = RewriteRequest {
            rules: conventions.for_selection(instruction, &cleared, path.clone()).await?,
            path,
            before,
            selection: selected,
            after,
            instruction: cleared,
            wishes: Some(wishes),
        };
        let connection = self.connect_to_server(server).await?;
        cut.replacement(&connection.rewrite(request, &*frontend).await?)
    }

    /// To select text in a file that git ignores is to allow it, unless a lasting answer says no.
    fn locate_selected(&self, policy: &Policy, path: &str) -> anyhow::Result<Located> {
        let file = match policy.locate(path) {
            Err(Withheld::Hidden { reason, .. }) => {
                bail!("{path} is withheld from models: {reason}")
            }
            Err(Withheld::Outside { .. }) => {
                bail!("{path} is outside the workspace; open its folder to edit it")
            }
            file => file?,
        };
        ensure!(
            !file.gitignored() || !self.grants().denies(ActionKind::Read, file.path())?,
            "you have said that a model may never read {path}; `ibeam permissions` revokes that"
        );
        Ok(file)
    }
}

/// A selection, with the way to the model's view of it and back.
struct Cut<'a> {
    selection: &'a Selection,
    policy: &'a Policy,
    file: &'a Located,
    source: SourceFile,
    /// What stands before the selection on its first line, if that is blank. Models indent a first
    /// line like the rest, so they are shown it as selected.
    indentation: &'a str,
}

impl<'a> Cut<'a> {
    fn new(
        selection: &'a Selection,
        policy: &'a Policy,
        file: &'a Located,
    ) -> anyhow::Result<Self> {
        let Selection { before, selected, after, .. } = selection;
        ensure!(
            selected.len() <= MAX_SELECTION_BYTES,
            "the selection is over 64 KiB; select less, or ask the agent"
        );
        let pieces = [before.as_str(), selected, after];
        let whole = pieces.concat();
        ensure!(whole.len() <= MAX_FILE_BYTES, "the file is over 16 MiB, too large to edit");
        let source = policy.clear_bytes(file, whole.as_bytes().into());
        let is_whole = |value: &str| {
            let count = |text: &str| text.matches(value).count();
            count(&whole) == pieces.map(count).iter().sum::<usize>()
        };
        ensure!(
            source.secrets().iter().all(|secret| is_whole(&secret.value)),
            "the selection starts or ends inside a secret; select all of it, or none"
        );
        let line = before.rsplit('\n').next().unwrap_or_default();
        let indentation = if line.trim().is_empty() { line } else { "" };
        Ok(Self { selection, policy, file, source, indentation })
    }

    fn for_model(&self) -> (String, String, String) {
        let Selection { before, selected, after, .. } = self.selection;
        let indentation = if selected.is_empty() { "" } else { self.indentation };
        let clear = |text: &str| self.policy.clear_edit(text, &self.source).into_string();
        let (before, after) = (clear(&before[..before.len() - indentation.len()]), clear(after));
        let start = before.ceil_char_boundary(before.len().saturating_sub(BEFORE_BYTES));
        let end = after.floor_char_boundary(AFTER_BYTES);
        let selected = clear(&[indentation, selected].concat());
        (before[start..].to_owned(), selected, after[..end].to_owned())
    }

    fn replacement(&self, said: &str) -> anyhow::Result<String> {
        let Selection { before, selected, after, .. } = self.selection;
        let (said, old) = (tidy(said), tidy(selected));
        let body = said.trim_matches('\n');
        if body.is_empty() {
            return Ok(String::new());
        }
        // A fence says nothing of the line ends around its text.
        let opening = &old[..old.len() - old.trim_start_matches('\n').len()];
        let rest = &old[opening.len()..];
        let ending = &rest[rest.trim_end_matches('\n').len()..];
        let body =
            body.strip_prefix(self.indentation).filter(|_| opening.is_empty()).unwrap_or(body);
        let shown = [opening, body, ending].concat();

        let secrets = self.source.secrets();
        let mut text = secrets
            .iter()
            .fold(shown.clone(), |text, secret| text.replace(&secret.placeholder, &secret.value));
        if let Some(unknown) = placeholders(&text).find(|it| !selected.contains(it)) {
            bail!("the model wrote {unknown}, which stands for no secret of this file; try again");
        }
        // Secrets are recognised by their surroundings, which the edit could strip away.
        let edited = self
            .policy
            .clear_bytes(self.file, [before, &text, after].map(String::as_str).concat().into());
        let mut used = secrets.iter().filter(|secret| shown.contains(&secret.placeholder));
        ensure!(
            used.all(|secret| edited.secrets().contains(secret)),
            "that edit would leave a secret where ibeam can't recognise it; make it by hand"
        );
        let first_line = self.source.bytes().split_inclusive(|&byte| byte == b'\n').next();
        if first_line.is_some_and(|line| line.ends_with(b"\r\n")) {
            text = text.replace('\n', "\r\n");
        }
        Ok(text)
    }
}
