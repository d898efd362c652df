//! Positions, URIs and text, as editors really send them. A next edit shows what the server holds,
//! since its ranges come from that text.

use super::*;

fn range(line: u64, start: u64, end: u64) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}

fn open(editor: &Editor, uri: &str, text: &str) {
    let item = json!({ "uri": uri, "languageId": "python", "version": 1, "text": text });
    editor.notify("textDocument/didOpen", json!({ "textDocument": item }));
}

fn change(editor: &Editor, uri: &str, changes: Value) {
    let document = json!({ "uri": uri, "version": 2 });
    let params = json!({ "textDocument": document, "contentChanges": changes });
    editor.notify("textDocument/didChange", params);
}

fn next_edits(editor: &mut Editor, uri: &str) -> Value {
    let at = json!({ "textDocument": { "uri": uri }, "position": { "line": 0, "character": 0 } });
    editor.request("ibeam/nextEdit", at)["edits"].take()
}

/// Renames the parameter in a document that has [`FUNCTION`]'s first line.
fn rename(editor: &mut Editor, uri: &str) -> Value {
    change(editor, uri, json!([{ "range": range(0, 6, 7), "text": "y" }]));
    next_edits(editor, uri)
}

const FUNCTION: &str = "def f(x):\n    return x\n";

#[test]
fn positions_count_what_was_agreed() {
    let (sandbox, _model) = answering("");
    for (offered, agreed, width) in [
        (json!(null), "utf-16", 3),
        (json!(["utf-8", "utf-16"]), "utf-8", 6),
        (json!(["morse", "utf-32"]), "utf-32", 2),
    ] {
        let capabilities = json!({ "general": { "positionEncodings": offered } });
        let mut editor = Editor::start_with(&sandbox, json!({ "capabilities": capabilities }));
        assert_eq!(editor.initialized["capabilities"]["positionEncoding"], agreed);
        let uri = editor.uri("a.py");
        open(&editor, &uri, "# 😀\r\ndef f(s='😀é', x=1):\r\n    return '😀é' * x\r\n");
        change(&editor, &uri, json!([{ "range": range(1, 12 + width, 13 + width), "text": "y" }]));
        let wanted = json!([{ "range": range(2, 16 + width, 17 + width), "newText": "y" }]);
        assert_eq!(next_edits(&mut editor, &uri), wanted, "{agreed}");
    }
}

#[test]
fn odd_uris_and_text_work_or_are_passed_over() {
    let (sandbox, _model) = answering("");
    let mut editor = Editor::start(&sandbox);
    let renamed = |at| json!([{ "range": range(1, at, at + 1), "newText": "y" }]);
    let root = editor.uri("") + "/";
    for name in ["[id].py", "a b.py", "naïve.py", "100%.py", "%C3%A9.py", "src/../b.py"] {
        let uri = format!("{root}{name}");
        open(&editor, &uri, FUNCTION);
        assert_eq!(rename(&mut editor, &uri), renamed(11), "{name}");
    }
    open(&editor, "untitled:Untitled-1", FUNCTION);
    assert_eq!(rename(&mut editor, "untitled:Untitled-1"), renamed(11));
    let outside = format!("{root}../outside.py");
    for uri in
        ["git:/a.py?ref=HEAD", "untitled:", "file:", &outside, &format!("{root}%00.py"), &root]
    {
        open(&editor, uri, FUNCTION);
        assert_eq!(rename(&mut editor, uri), json!(null), "{uri}");
    }

    for (name, odd) in [("latin.py", &b"\xF1"[..]), ("half.py", br"\ud83d")] {
        let uri = editor.uri(name);
        let item = json!({ "uri": uri, "languageId": "python", "version": 1, "text": "def f(x):\n    return 'ODD', x\n" });
        let message = json!({ "jsonrpc": "2.0", "method": "textDocument/didOpen", "params": { "textDocument": item } });
        let message = message.to_string();
        let (head, tail) = message.split_once("ODD").unwrap();
        editor.send_bytes(b"{ not json");
        editor.send_bytes(b"[]");
        editor.send_bytes(&[head.as_bytes(), odd, tail.as_bytes()].concat());
        assert_eq!(rename(&mut editor, &uri), renamed(16), "{name}");
    }
}

#[test]
fn nonsense_ranges_are_clamped() {
    let (sandbox, _model) = answering("42");
    let mut editor = Editor::ready(&sandbox);
    let (uri, far) = (editor.uri("a.py"), u64::from(u32::MAX));
    change(&editor, &uri, json!([{ "text": "never opened" }]));
    open(&editor, &uri, "def f(x): # 😀");
    change(
        &editor,
        &uri,
        json!([
            { "range": range(0, 13, far), "text": "" },
            { "range": range(far, far, far), "text": "\n    return 1 + x" },
            { "range": range(1, 15, 11), "text": "" },
        ]),
    );
    assert_eq!(rename(&mut editor, &uri), json!([{ "range": range(1, 11, 12), "newText": "y" }]));

    change(&editor, &uri, json!([{ "text": "answer = " }]));
    let position = json!({ "line": far, "character": far });
    let params = json!({ "textDocument": { "uri": uri }, "position": position, "context": { "triggerKind": 1 } });
    let items = editor.request("textDocument/inlineCompletion", params)["items"].take();
    assert_eq!(items, json!([{ "insertText": "42", "range": range(0, 9, 9) }]));
}

#[test]
fn a_flood_of_changes_is_applied_in_order_before_the_next_request() {
    let (sandbox, _model) = answering("");
    let mut editor = Editor::start(&sandbox);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..10 {
        let path = format!("{round}.py");
        editor.open(&path, "python", "'''\n'''\ndef f(x):\n    return x\n");
        for _ in 0..200 {
            let text = editor.text(&path);
            let end = text.rfind("'''").unwrap();
            let is_cut = |at: &usize| text.is_char_boundary(*at) && !text[..*at].ends_with('\r');
            let cuts: Vec<_> = (3..=end).filter(is_cut).collect();
            let first = random.usize(..cuts.len());
            let last = (first + random.usize(..3)).min(cuts.len() - 1);
            let typed = ["", "a", "é😀", "\n", "\r\n", "b\nc\r\nd"][random.usize(..6)];
            editor.replace(&path, cuts[first]..cuts[last], typed);
        }
        let at = editor.text(&path).rfind("x)").unwrap();
        editor.replace(&path, at..at + 1, "y");
        let proposal = editor.request("ibeam/nextEdit", editor.at_cursor(&path));
        assert_eq!(proposal["textDocument"]["version"], 202);
        editor.apply(&path, &proposal["edits"]);
        assert!(editor.text(&path).ends_with("'''\ndef f(y):\n    return y\n"));
    }
}
