//! `ibeam lsp`.

mod neovim;
mod positions;

use ibeam_testkit::{Editor, Gate};
use rustix::process::Signal;

use crate::*;

/// A `tab` deployment whose every reply `script` chooses from the prompt. Reading ahead gets none.
pub fn tab_model(
    more: &str,
    script: impl Fn(&str) -> Step + Send + Sync + 'static,
) -> (Sandbox, ScriptedModel) {
    let model = ScriptedModel::with(move |body| match body["max_tokens"].as_u64() {
        Some(0 | 1) => Step::new(),
        _ => script(body["prompt"].as_str().unwrap_or_default()),
    });
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", &format!("roles = ['tab']\nfim = 'qwen'\n{more}"));
    (sandbox, model)
}

fn answering(text: &'static str) -> (Sandbox, ScriptedModel) {
    tab_model("", move |_| say(text))
}

fn offered(editor: &mut Editor, path: &str) -> Option<String> {
    editor.complete(path).map(|(_, text)| text)
}

fn command(editor: &mut Editor, name: &str, arguments: Value) -> Option<Value> {
    let params = json!({ "command": name, "arguments": arguments });
    let pending = editor.send("workspace/executeCommand", params);
    editor.wait(pending).error
}

fn configure(editor: &Editor, settings: Value) {
    editor.notify("workspace/didChangeConfiguration", json!({ "settings": settings }));
}

/// Asks as a user who goes on working would, until there is a suggestion.
fn wait_for_suggestion(editor: &mut Editor, path: &str) {
    let editor = std::cell::RefCell::new(editor);
    eventually(|| editor.borrow_mut().complete(path).is_some());
}

#[test]
fn requests_that_wait_for_the_model_hold_up_nothing_and_can_be_cancelled() {
    let gate = Gate::new();
    let held = gate.clone();
    let (sandbox, model) = tab_model("", move |_| say("42").after(&held));
    let mut editor = Editor::ready(&sandbox);
    editor.open("a.py", "python", "answer = ");
    let waiting: Vec<_> = (0..20).map(|_| editor.ask("a.py")).collect();
    model.wait_until(|all| all.iter().any(|it| it.body["max_tokens"].as_u64() > Some(1)));

    assert_eq!(command(&mut editor, "ibeam.index", json!([])), None);
    editor.cancel(waiting[19]);
    assert_eq!(editor.wait(waiting[19]).error.unwrap()["code"], -32800);
    editor.type_keys("a.py", "4");
    for overtaken in &waiting[..19] {
        assert_eq!(editor.wait(*overtaken).result["items"], json!([]));
    }
    editor.type_keys("a.py", "⌫");
    gate.open();
    assert!(editor.accept("a.py"));
    assert_eq!(editor.text("a.py"), "answer = 42");
}

#[test]
fn a_completion_extends_the_item_that_the_editor_has_selected() {
    let (sandbox, _model) = answering("nt(total)");
    let mut editor = Editor::ready(&sandbox);
    editor.open("a.py", "python", "total = 1\npri");
    let mut with_selected = |text: &str| {
        let range =
            json!({ "start": editor.position("a.py", 10), "end": editor.position("a.py", 13) });
        let mut params = editor.at_cursor("a.py");
        params["context"] =
            json!({ "triggerKind": 2, "selectedCompletionInfo": { "range": range, "text": text } });
        let pending = editor.send("textDocument/inlineCompletion", params);
        editor.suggestion("a.py", &editor.wait(pending))
    };
    assert_eq!(with_selected("print"), Some((10..13, "print(total)".to_owned())));
    assert_eq!(with_selected("private"), None);
}

#[test]
fn a_language_that_is_turned_off_reaches_no_model() {
    let (sandbox, model) = answering("42");
    let options = json!({ "ibeam": { "status": true, "tab": { "disabledLanguages": ["ruby"] } } });
    let mut editor = Editor::start_with(&sandbox, json!({ "initializationOptions": options }));
    editor.wait_for_status("tab", "ready");
    editor.open("a.rb", "ruby", "answer = 'kept to myself'\nanswer = ");
    editor.open("a.py", "python", "answer = ");
    assert_eq!(offered(&mut editor, "a.rb"), None);
    assert_eq!(offered(&mut editor, "a.py").as_deref(), Some("42"));

    configure(&editor, json!(null));
    configure(&editor, json!({ "ibeam": { "tab": { "enabled": "no" } } }));
    let warning = editor.wait_for("window/showMessage", |_| true);
    assert_has(warning["message"].as_str().unwrap(), "expected a boolean");
    assert_eq!(offered(&mut editor, "a.rb"), None);
    assert!(model.requests().iter().all(|it| !it.body.to_string().contains("kept to myself")));

    configure(&editor, json!({ "ibeam": { "tab": { "enabled": false } } }));
    editor.wait_for_status("tab", "off");
    assert_eq!(offered(&mut editor, "a.py"), None);
    editor.type_keys("a.rb", "1 + ");
    configure(&editor, json!({ "ibeam": {} }));
    assert!(editor.accept("a.rb"));
    assert!(editor.text("a.rb").ends_with("answer = 1 + 42"));
}

#[test]
fn tab_that_starts_off_can_be_turned_on() {
    let (sandbox, _model) = answering("42");
    let options = json!({ "ibeam": { "status": true, "tab": { "enabled": false } } });
    let mut editor = Editor::start_with(&sandbox, json!({ "initializationOptions": options }));
    editor.open("a.py", "python", "answer = ");
    editor.wait_for_status("tab", "off");
    configure(&editor, json!({ "ibeam": { "tab": { "enabled": true } } }));
    editor.wait_for_status("tab", "ready");
    assert_eq!(offered(&mut editor, "a.py").as_deref(), Some("42"));
}

#[test]
fn a_snooze_ends_when_told_to_or_by_itself() {
    let (sandbox, _model) = answering("42");
    let mut editor = Editor::ready(&sandbox);
    editor.open("a.py", "python", "answer = ");
    for ending in [0.0, 0.001] {
        assert_eq!(command(&mut editor, "ibeam.snooze", json!([60])), None);
        assert_eq!(offered(&mut editor, "a.py"), None);
        editor.wait_for_status("tab", "snoozed");
        assert_eq!(command(&mut editor, "ibeam.snooze", json!([ending])), None);
        editor.wait_for_status("tab", "ready");
        assert_eq!(offered(&mut editor, "a.py").as_deref(), Some("42"));
    }
    for wrong in [json!([-1]), json!([1e300]), json!(["soon"])] {
        let error = command(&mut editor, "ibeam.snooze", wrong).unwrap();
        assert_has(error["message"].as_str().unwrap(), "from 0 to 10080");
    }
}

#[test]
fn an_outage_is_told_once_and_ends_by_itself() {
    let (mut sandbox, _model) = answering("42");
    let first = sandbox.serve();
    let address = first.address.to_string();
    sandbox.connect(first.address, &first.token);
    drop(first);
    let mut editor = Editor::start_with(&sandbox, json!({ "initializationOptions": null }));
    editor.open("a.py", "python", "");

    for outage in 1..=2 {
        let asker = std::cell::RefCell::new(&mut editor);
        eventually(|| {
            let mut editor = asker.borrow_mut();
            editor.type_keys("a.py", "\nanswer = ");
            editor.complete("a.py");
            editor.notifications("window/showMessage").len() >= outage
        });
        for key in "1 + ".chars() {
            editor.type_keys("a.py", &key.to_string());
            assert_eq!(offered(&mut editor, "a.py"), None);
        }

        let server = Stopped(sandbox.spawn(&["serve", "--listen", &address]));
        wait_for_suggestion(&mut editor, "a.py");
        editor.wait_for("$/progress", |it| it["value"]["message"] == "2 files indexed");
        eventually(|| {
            let logged = editor.notifications("window/logMessage");
            logged.iter().filter(|it| it["message"].to_string().contains("Tab uses")).count()
                >= outage
        });
        assert_eq!(editor.notifications("window/showMessage").len(), outage);
        drop(server);
    }
    assert_eq!(editor.notifications("ibeam/status"), Vec::<Value>::new());
}

struct Stopped(std::process::Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        signal(self.0.id(), Signal::KILL);
        self.0.wait().unwrap();
    }
}

#[test]
fn a_folder_that_the_editor_did_not_name_waits_for_consent() {
    let (sandbox, _model) = scripted(vec![]);
    let mut editor = Editor::start_with(&sandbox, json!({ "rootUri": null }));
    editor.wait_for_status("index", "needsConsent");
    let search = editor.send("ibeam/search", json!({ "query": "retry" }));
    assert_has(&editor.wait(search).error.unwrap().to_string(), "ibeam.index");

    assert_eq!(command(&mut editor, "ibeam.index", json!([])), None);
    assert_eq!(editor.wait_for_status("index", "ready")["files"], 2);
    assert_eq!(
        editor.request("ibeam/search", json!({ "query": "retry" }))[0]["path"],
        "src/net.py"
    );
}

#[test]
fn a_folder_behind_a_link_keeps_the_name_that_the_editor_gave_it() {
    let (sandbox, _model) = answering("42");
    std::os::unix::fs::symlink(sandbox.workspace(), sandbox.workspace().with_file_name("[a] link"))
        .unwrap();
    let link = format!("file://{}", sandbox.workspace().with_file_name("[a] link").display());
    let folders = json!([{ "uri": link, "name": "link" }]);
    let mut editor = Editor::start_with(&sandbox, json!({ "workspaceFolders": folders }));
    editor.wait_for_status("index", "ready");
    let found = editor.request("ibeam/search", json!({ "query": "retry" }));
    assert_has(found[0]["uri"].as_str().unwrap(), "/%5Ba%5D%20link/src/net.py");

    editor.wait_for_status("tab", "ready");
    editor.open("../[a] link/a.py", "python", "answer = ");
    assert_eq!(offered(&mut editor, "../[a] link/a.py").as_deref(), Some("42"));
}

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
