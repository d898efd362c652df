//! Tab's completions and next edits, in the protocol's terms.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use ibeam_client::tab::{NextEdit, Suggestion};
use tokio::time::timeout;
use tower_lsp_server::ls_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, CodeActionTriggerKind,
    DocumentChanges, InlineCompletionItem, InlineCompletionParams, InlineCompletionTriggerKind,
    OneOf, OptionalVersionedTextDocumentIdentifier, TextDocumentEdit, TextDocumentPositionParams,
    TextEdit, VersionedTextDocumentIdentifier, WorkspaceEdit,
};

use super::document::Document;
use super::extensions::ProposedEdit;
use super::folder::Folder;

const TITLE_CHARACTERS: usize = 40;
/// An editor may show no server's actions until all have answered.
const MENU_LIMIT: Duration = Duration::from_secs(3);

/// Where a request was made, and in which state of the document.
struct Place {
    path: PathBuf,
    cursor: usize,
    revision: u64,
}

impl Folder {
    pub fn look_at(&self, at: &TextDocumentPositionParams) {
        if let Some(place) = self.place(at) {
            self.tab.look_at(&place.path, place.cursor);
        }
    }

    pub async fn complete(&self, params: InlineCompletionParams) -> Option<InlineCompletionItem> {
        let place = self.place(&params.text_document_position)?;
        let invoked = params.context.trigger_kind == InlineCompletionTriggerKind::INVOKED;
        let suggestion = self.tab.complete(&place.path, place.cursor, invoked).await?;
        self.if_unchanged(&place, |document| {
            let (range, text) = match params.context.selected_completion_info {
                None => (document.range(&suggestion.replaces)?, suggestion.text),
                // While its own list is open, an editor shows only what extends the selected item.
                Some(selected) => {
                    let text =
                        in_place_of(document.offsets(selected.range), &suggestion, document)?;
                    text.strip_prefix(&selected.text).filter(|more| !more.is_empty())?;
                    (selected.range, text)
                }
            };
            Some(InlineCompletionItem {
                insert_text: if self.editor.wants_lf { text.replace("\r\n", "\n") } else { text },
                range: Some(range),
                filter_text: None,
                command: None,
                insert_text_format: None,
            })
        })
    }

    pub async fn next_edit(&self, at: &TextDocumentPositionParams) -> Option<ProposedEdit> {
        let place = self.place_for_next_edit(at)?;
        let edit = self.tab.next_edit(&place.path, place.cursor).await?;
        self.if_unchanged(&place, |document| proposal(&edit, document))
    }

    pub async fn next_edit_action(&self, params: CodeActionParams) -> Option<CodeActionOrCommand> {
        let kind = CodeActionKind::QUICKFIX;
        if params.context.only.is_some_and(|only| !only.contains(&kind)) {
            return None;
        }
        let at = TextDocumentPositionParams::new(params.text_document, params.range.start);
        let place = self.place_for_next_edit(&at)?;
        // Editors ask at every move of the cursor, which is no reason to run a model.
        let edit = match params.context.trigger_kind == Some(CodeActionTriggerKind::INVOKED) {
            true => {
                timeout(MENU_LIMIT, self.tab.next_edit(&place.path, place.cursor)).await.ok()??
            }
            false => self.tab.known_next_edit(&place.path, place.cursor).await?,
        };
        self.if_unchanged(&place, |document| {
            Some(CodeActionOrCommand::CodeAction(CodeAction {
                title: title(&edit, document)?,
                kind: Some(kind),
                edit: Some(self.workspace_edit(proposal(&edit, document)?)),
                ..CodeAction::default()
            }))
        })
    }

    fn workspace_edit(&self, ProposedEdit { text_document, edits }: ProposedEdit) -> WorkspaceEdit {
        let VersionedTextDocumentIdentifier { uri, version } = text_document;
        if !self.editor.checks_versions {
            return WorkspaceEdit::new([(uri, edits)].into());
        }
        let edit = TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier::new(uri, version),
            edits: edits.into_iter().map(OneOf::Left).collect(),
        };
        WorkspaceEdit {
            document_changes: Some(DocumentChanges::Edits(vec![edit])),
            ..WorkspaceEdit::default()
        }
    }

    fn place(&self, at: &TextDocumentPositionParams) -> Option<Place> {
        let path = self.path_of(&at.text_document.uri)?;
        let (cursor, revision) =
            self.read(&path, |it| Some((it.offset(at.position), it.revision)))?;
        Some(Place { path, cursor, revision })
    }

    fn place_for_next_edit(&self, at: &TextDocumentPositionParams) -> Option<Place> {
        let is_enabled = self.state.lock().settings.next_edit.enabled;
        self.place(at).filter(|_| is_enabled)
    }

    fn if_unchanged<T>(
        &self,
        place: &Place,
        read: impl FnOnce(&Document) -> Option<T>,
    ) -> Option<T> {
        self.read(&place.path, |it| {
            Some(it).filter(|it| it.revision == place.revision).and_then(read)
        })
    }
}

/// The text that has the suggestion's effect when it replaces `range`, if any has.
fn in_place_of(
    range: Range<usize>,
    suggestion: &Suggestion,
    document: &Document,
) -> Option<String> {
    let (text, replaces) = (document.text(), &suggestion.replaces);
    let (start, end) = (range.start.min(replaces.start), range.end.max(replaces.end));
    let whole =
        [text.get(start..replaces.start)?, &suggestion.text, text.get(replaces.end..end)?].concat();
    let inner = whole.strip_prefix(&text[start..range.start])?.strip_suffix(&text[range.end..end]);
    inner.map(str::to_owned)
}

fn proposal(edit: &NextEdit, document: &Document) -> Option<ProposedEdit> {
    let edits = edit.replacements.iter();
    let edits =
        edits.map(|(range, text)| Some(TextEdit::new(document.range(range)?, text.clone())));
    Some(ProposedEdit {
        text_document: VersionedTextDocumentIdentifier::new(document.uri.clone(), document.version),
        edits: edits.collect::<Option<_>>()?,
    })
}

fn title(edit: &NextEdit, document: &Document) -> Option<String> {
    let (range, new) = edit.replacements.first()?;
    let (old, line) = (document.text().get(range.clone())?, document.range(range)?.start.line + 1);
    let change = match (brief(old), brief(new)) {
        (old, new) if old.is_empty() && new.is_empty() => "change the spacing".to_owned(),
        (old, new) if old.is_empty() => format!("add {new}"),
        (old, new) if new.is_empty() => format!("remove {old}"),
        (old, new) => format!("{old} → {new}"),
    };
    let more = match edit.replacements.len() - 1 {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    Some(format!("Next edit: {change} on line {line}{more}"))
}

fn brief(code: &str) -> String {
    let code = code.split_whitespace().collect::<Vec<_>>().join(" ");
    match code.char_indices().nth(TITLE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &code[..end]),
        None => code,
    }
}
