//! Next edits, as an editor gets them from `ibeam lsp`.

mod repetitions;
mod rewrites;

use ibeam_testkit::Editor;

use crate::lsp::tab_model;
use crate::*;

/// Opens a document, and makes each change that it marks as `«old→keys»`, a key at a time.
fn change(editor: &mut Editor, path: &str, marked: &str) {
    let mut parts = marked.split('«');
    let (mut text, mut changes) = (parts.next().unwrap().to_owned(), Vec::new());
    for part in parts {
        let (change, rest) = part.split_once('»').unwrap();
        let (old, keys) = change.split_once('→').unwrap();
        text += old;
        changes.push((text.len(), "⌫".repeat(old.chars().count()) + keys));
        text += rest;
    }
    let language = if path.ends_with(".md") { "markdown" } else { "code" };
    editor.open(path, language, &text);
    for (end, keys) in changes {
        editor.move_to(path, end + editor.text(path).len() - text.len());
        editor.type_keys(path, &keys);
    }
}

fn proposal(editor: &mut Editor, path: &str) -> Option<Value> {
    Some(editor.request("ibeam/nextEdit", editor.at_cursor(path))["edits"].take())
        .filter(|edits| !edits.is_null())
}

/// Returns the text that results.
fn accept(editor: &mut Editor, path: &str) -> Option<String> {
    let edits = proposal(editor, path)?;
    editor.apply(path, &edits);
    Some(editor.text(path).to_owned())
}
