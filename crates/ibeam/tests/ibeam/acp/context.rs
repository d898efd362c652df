use super::*;

const PNG: &str = "iVBORw0KGgo=";

fn link(uri: String) -> Value {
    json!({ "type": "resource_link", "name": "a file", "uri": uri })
}

fn embedded(uri: String, text: &str) -> Value {
    json!({ "type": "resource", "resource": { "uri": uri, "text": text } })
}

fn report(editor: &mut Editor, path: &str, diagnostics: &[(u32, &str, &str)]) {
    let diagnostics = diagnostics.iter().map(|(line, severity, message)| {
        json!({ "line": line, "severity": severity, "message": message })
    });
    let parameters =
        json!({ "path": editor.path(path), "diagnostics": Value::from_iter(diagnostics) });
    editor.notify("_ibeam/diagnostics", parameters);
}

#[test]
fn links_selections_pages_and_images_reach_the_model() {
    let (sandbox, model) = scripted(vec![say("Seen.")]);
    sandbox.write("my nötes #1.txt", "one\ntwo\nthree\n");
    let mut editor = Editor::extended(&sandbox);
    editor.buffers.insert("README.md".into(), "# Typed just now\n".into());
    let prompt = json!([
        { "type": "text", "text": "Compare " },
        link(editor.uri("README.md")),
        { "type": "text", "text": " with" },
        link(editor.uri("my nötes #1.txt") + "#L2:2"),
        embedded(editor.uri("src/net.py") + "#L3-3", "    return selected\n"),
        embedded("untitled:Untitled-1".into(), "scratch\n"),
        link(editor.uri("src")),
        { "type": "image", "data": PNG, "mimeType": "image/png" },
    ]);
    editor.ask("session/prompt", json!({ "prompt": prompt }));
    let task = model.requests()[0].body["messages"].to_string();
    assert_has(
        &task,
        "Compare @README.md with @my nötes #1.txt:2-2 @src/net.py:3-3 untitled:Untitled-1",
    );
    let numbered = |text, line| json!(ibeam_protocol::tools::number_lines(text, line)).to_string();
    for (text, line) in
        [("# Typed just now", 1), ("two", 2), ("    return selected", 3), ("scratch", 1)]
    {
        assert_has(&task, &format!("{}</open_file>", numbered(text, line).trim_matches('"')));
    }
    assert_has(&task, &format!("data:image/png;base64,{PNG}"));
}

#[test]
fn what_is_withheld_is_not_sent_however_the_editor_offers_it() {
    let grep = call("grep", json!({ "pattern": "classif" }));
    let (sandbox, model) = scripted(vec![read(".env"), grep, say("Seen.")]);
    sandbox.write(".ibeamignore", "private/\n");
    for path in [".env", "private/plan.md", "private/shot.png"] {
        sandbox.write(path, "classified\n");
    }
    sandbox.write("settings.py", "");
    std::os::unix::fs::symlink(".env", sandbox.workspace().join("alias")).unwrap();
    let mut editor = Editor::extended(&sandbox);
    editor.buffers.insert("settings.py".into(), "password = 'correct!Horse7'\n".into());
    editor.buffers.insert(".env".into(), "classified, unsaved\n".into());
    report(&mut editor, ".env", &[(1, "error", "classified is not a variable")]);
    report(&mut editor, "settings.py", &[(1, "error", "correct!Horse7 is too long")]);
    let prompt = json!([
        { "type": "text", "text": "Look" },
        link(editor.uri(".env")),
        embedded(editor.uri("private/plan.md") + "#L1", "classified"),
        embedded(editor.uri("alias"), "classified"),
        embedded(editor.uri("../home/config.toml"), "classified"),
        embedded(format!("git:{}?HEAD", editor.path(".env")), "classified"),
        embedded(editor.uri("settings.py") + "#L1", "correct!Horse7"),
        embedded("untitled:1".into(), KEY),
        { "type": "image", "data": PNG, "mimeType": "image/png", "uri": editor.uri("private/shot.png") },
    ]);
    editor.ask("session/prompt", json!({ "prompt": prompt }));
    for part in ["classified", "Horse7", KEY, PNG] {
        assert_never_sent(&model, part);
    }
    assert_has(&sent(&model, 0), "settings.py:1: error: <secret:");
    let notices = json!(editor.all("notice")).to_string();
    assert_has(&notices, "Not sent to the model: private/plan.md is withheld");
    assert_has(&notices, "config.toml is outside the workspace");
}

#[test]
fn a_prompt_carries_its_files_problems_and_errors_elsewhere() {
    let (sandbox, model) = scripted(vec![say("Seen.")]);
    let mut editor = Editor::extended(&sandbox);
    report(&mut editor, "src/net.py", &[(1, "error", "mended")]);
    report(&mut editor, "src/net.py", &[(2, "warning", "long\nline"), (3, "hint", "a hint")]);
    report(&mut editor, "README.md", &[(1, "warning", "far away"), (3, "error", "broken link")]);
    editor.ask("session/prompt", json!({ "prompt": [link(editor.uri("src/net.py"))] }));
    let wanted = "<editor_diagnostics>\nsrc/net.py:2: warning: long line\n\
                  README.md:3: error: broken link\n</editor_diagnostics>";
    assert_has(&sent(&model, 0), wanted);
}

#[test]
fn an_error_that_follows_an_edit_joins_a_later_step_once() {
    let model = ScriptedModel::with(|request| {
        let (text, step) = (request.to_string(), request["messages"].as_array().unwrap().len());
        match step {
            2 => replace("src/net.py", "backoff", "backof"),
            _ if text.contains("backof is not defined") => say("Noted."),
            // Nothing waits for the editor, so the model is kept busy until it has spoken.
            _ => call("grep", json!({ "pattern": step.to_string() }))
                .pause(Duration::from_millis(200)),
        }
    });
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "");
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    report(&mut editor, "src/net.py", &[(1, "error", "an old fault")]);
    let turn = editor.begin_prompt("Rename it");
    editor.until(|it| it.calls().first().is_some_and(|it| it["status"] == "completed"));
    for line in [3, 4] {
        let errors = [(2, "error", "an old fault"), (line, "error", "backof is not defined")];
        report(&mut editor, "src/net.py", &errors);
    }
    editor.finish(turn).unwrap();
    let last = sent(&model, model.requests().len() - 1);
    assert_eq!(
        (last.matches("is not defined").count(), last.matches("an old fault").count()),
        (1, 1)
    );
    assert!(editor.all("user_message_chunk").is_empty());
}

#[test]
fn files_for_mentions_leave_out_hidden_ones() {
    let (sandbox, _model) = scripted(vec![]);
    sandbox.write(".env", "A=1\n");
    let mut editor = Editor::extended(&sandbox);
    let listed = editor.ask("_ibeam/files", json!({ "cwd": editor.cwd }));
    assert_eq!(listed, json!({ "root": editor.cwd, "files": ["README.md", "src/net.py"] }));
}
