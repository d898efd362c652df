//! The files and text that go with a message. Whoever supplies the text, the policy decides.

use std::ops::RangeInclusive;

use anyhow::ensure;
use ibeam_protocol::agent::Excerpt;
use ibeam_protocol::chat::Image;
use ibeam_tools::Buffers;
use ibeam_workspace::{Cleared, Policy, Withheld};

use super::{Instruction, Session, images};
use crate::Event;

const MAX_FILE_BYTES: usize = 32 << 10;
const MAX_ATTACHMENTS: usize = 100;

/// What an editor adds to a message.
#[derive(Clone)]
pub enum Attachment {
    /// `text` is the editor's copy of `lines`, or else of the whole file.
    File {
        path: String,
        lines: Option<RangeInclusive<u32>>,
        text: Option<String>,
    },
    /// Such as a page, or a file's older version. `path` is the file that it may come from.
    Text {
        name: String,
        path: Option<String>,
        text: String,
    },
    Image {
        path: Option<String>,
        base64: String,
    },
}

#[derive(Default)]
pub(super) struct Attached {
    pub files: Vec<Excerpt>,
    pub images: Vec<Image>,
    pub problems: Vec<String>,
}

impl Session {
    /// An editor adds files unasked, so one that is withheld is only left out. Blocks.
    pub(super) fn attach(&self, instruction: &Instruction) -> anyhow::Result<Attached> {
        ensure!(
            instruction.attachments.len() <= MAX_ATTACHMENTS,
            "a message takes {MAX_ATTACHMENTS} attachments at most; name their folder instead"
        );
        let (policy, mut attached) = (self.project.workspace.policy(), Attached::default());
        for path in &instruction.open_files {
            let file = self.excerpt(&policy, path, None, None);
            let refusal = |error: anyhow::Error| match error.is::<Withheld>() {
                true => anyhow::anyhow!("{}; name another file, or none", reason(&error)),
                false => error,
            };
            attached.files.push(file.map_err(refusal)?);
        }
        attached.images = self.images(&instruction.images)?;
        for attachment in &instruction.attachments {
            let added = match attachment {
                Attachment::File { path, lines, text } => self
                    .excerpt(&policy, path, lines.clone(), text.as_deref())
                    .map(|excerpt| attached.files.push(excerpt)),
                Attachment::Text { name, path, text } => {
                    ensure_not_hidden(&policy, path.as_deref()).map(|()| {
                        let name = policy.clear_text(name).into_string();
                        attached.files.push(beginning_of(name, &policy.clear_text(text), 1, 0))
                    })
                }
                Attachment::Image { path, base64 } => {
                    let image = images::decode(base64)?;
                    ensure_not_hidden(&policy, path.as_deref())
                        .map(|()| attached.images.push(image))
                }
            };
            let Err(error) = added else { continue };
            // A folder's name is in the message, and the model can look inside.
            if !matches!(error.downcast_ref(), Some(Withheld::Folder { .. })) {
                let notice = format!("Not sent to the model: {}.", reason(&error));
                self.frontend.show(Event::Notice(&notice));
            }
        }
        images::ensure_few(attached.images.len())?;
        let named = Vec::from_iter(attached.files.iter().map(|file| file.path.clone()));
        Ok(Attached { problems: self.diagnostics.for_task(self, &named), ..attached })
    }

    fn excerpt(
        &self,
        policy: &Policy,
        path: &str,
        lines: Option<RangeInclusive<u32>>,
        embedded: Option<&str>,
    ) -> anyhow::Result<Excerpt> {
        let file = policy.locate(path)?;
        ensure!(
            !file.gitignored(),
            "git ignores {path}, so it is not sent; name it in the task instead"
        );
        let (start, end) = lines.map_or((1, u32::MAX), RangeInclusive::into_inner);
        let (text, file_lines) = match embedded {
            Some(text) => {
                // Part of a file may lack what gives a secret away.
                let source = match file.absolute().exists() {
                    true => Buffers::latest(self.buffers.as_deref(), policy, &file)?,
                    false => policy.clear_bytes(&file, Vec::new()),
                };
                let file_lines = if end == u32::MAX { 0 } else { source.text().line_count() };
                (policy.clear_edit(text, &source), file_lines)
            }
            None => {
                let source = Buffers::latest(self.buffers.as_deref(), policy, &file)?;
                (source.text().lines(start, end), source.text().line_count())
            }
        };
        Ok(beginning_of(file.path().to_owned(), &text, start.max(1), file_lines))
    }
}

/// Without the advice that is meant for a model.
fn reason(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(Withheld::Hidden { path, reason }) => format!("{path} is withheld: {reason}"),
        Some(Withheld::Outside { path }) => format!("{path} is outside the workspace"),
        Some(Withheld::Missing { path }) => format!("{path} does not exist"),
        Some(Withheld::Folder { path } | Withheld::NotAFile { path }) => {
            format!("{path} is not a regular file")
        }
        Some(Withheld::Binary { path }) => format!("{path} is binary"),
        Some(Withheld::TooLarge { path }) => format!("{path} is over 16 MiB"),
        Some(Withheld::Unreadable { path, cause }) => format!("{path} can't be opened: {cause}"),
        _ => format!("{error:#}"),
    }
}

fn ensure_not_hidden(policy: &Policy, path: Option<&str>) -> anyhow::Result<()> {
    match path.map(|path| policy.locate(path)) {
        Some(Err(hidden @ Withheld::Hidden { .. })) => Err(hidden.into()),
        _ => Ok(()),
    }
}

/// As many of the text's first lines as fit.
fn beginning_of(path: String, text: &Cleared, start_line: u32, file_lines: u32) -> Excerpt {
    let mut bytes = 0;
    let fitting = text.as_str().split_inclusive('\n').take_while(|line| {
        bytes += line.len();
        bytes <= MAX_FILE_BYTES
    });
    let count = fitting.count() as u32;
    // A line's number can come from anywhere.
    let start_line = start_line.min(u32::MAX / 2);
    Excerpt {
        path,
        start_line,
        end_line: start_line + count - 1,
        file_lines: file_lines.max(start_line + text.line_count() - 1),
        text: text.lines(1, count).into_string(),
    }
}
