//! `ibeam lsp`.

use ibeam_testkit::Editor;
use serde_json::json;

use crate::{assert_has, scripted};

#[test]
fn it_indexes_with_progress_and_searches() {
    let (sandbox, _model) = scripted(vec![]);
    let mut editor = Editor::start(&sandbox);
    assert_eq!(editor.initialized["capabilities"]["inlineCompletionProvider"], true);
    assert_eq!(editor.wait_for_status("index", "ready")["files"], 2);
    let begin = editor.wait_for("$/progress", |it| it["value"]["title"] == "Indexing");
    let end = editor
        .wait_for("$/progress", |it| it["token"] == begin["token"] && it["value"]["kind"] == "end");
    assert_has(end["value"]["message"].as_str().unwrap(), "2 files indexed");

    let found = editor.request("ibeam/search", json!({ "query": "retry a download", "limit": 1 }));
    assert_eq!(found[0]["uri"], editor.uri("src/net.py"));
    assert_eq!(found[0]["range"]["start"], json!({ "line": 0, "character": 0 }));
    assert_has(found[0]["text"].as_str().unwrap(), "def fetch_with_retries");
    assert_eq!(sandbox.ibeam(&["index", "--json"]).succeeded().json()["files_sent"], 2);
}

#[test]
fn it_ends_when_told_to_or_when_the_editor_has_gone() {
    let (sandbox, _model) = scripted(vec![]);
    let mut editor = Editor::start(&sandbox);
    editor.request("shutdown", json!(null));
    editor.send_bytes(br#"{"jsonrpc":"2.0","method":"exit"}"#);
    assert_eq!(editor.exit_code(), Some(0));
    assert_eq!(Editor::start(&sandbox).hang_up(), Some(0));
    sandbox.answering(&["lsp"], "hello\n").failed_with("Content-Length");
}
