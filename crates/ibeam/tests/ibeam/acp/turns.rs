use super::*;

#[test]
fn a_turn_shows_its_text_calls_plan_and_usage() {
    let todos = json!({ "items": [{ "text": "Raise it", "status": "in_progress" }] });
    let model = ScriptedModel::start(vec![
        say("Looking.").call("read_file", json!({ "path": "src/net.py", "start_line": 2 })),
        call("update_todos", todos),
        replace("src/net.py", "return backoff", "return retry"),
        shell("echo '```'; echo ran"),
        read("absent.py"),
        say("It is ").text("done."),
    ]);
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "context_tokens = 100000");
    let mut editor = Editor::standard(&sandbox);
    editor.choices.extend(["yes", "yes"]);
    editor.prompt("Retry more\nplease");

    let changed = RETRY_PY.replace("backoff", "retry");
    assert_eq!(sandbox.read("src/net.py").unwrap(), changed);
    assert_has(&editor.said(), "> Using scripted");
    assert_has(&editor.said(), "\n\nLooking.");
    assert!(editor.said().ends_with("It is done."));
    assert_eq!(editor.all("session_info_update")[0]["title"], "Retry more");
    assert_eq!(editor.all("plan")[0]["entries"][0]["status"], "in_progress");
    assert_eq!(editor.all("usage_update")[0]["size"], 100_000);
    assert!(editor.heard.iter().all(|(method, _)| !method.starts_with('_')));

    let (calls, path) = (editor.calls(), editor.path("src/net.py"));
    let outline = calls.iter().map(|it| json!([it["kind"], it["title"], it["status"]]));
    let wanted = json!([
        ["read", "Read src/net.py", "completed"],
        ["edit", "Edit src/net.py", "completed"],
        ["execute", "echo '```'; echo ran", "completed"],
        ["read", "Read absent.py", "failed"],
    ]);
    assert_eq!(Value::from_iter(outline), wanted);
    assert_eq!(calls[0]["locations"], json!([{ "path": path, "line": 2 }]));
    assert_eq!(calls[1]["locations"], json!([{ "path": path, "line": 3 }]));
    let diff = json!({ "type": "diff", "path": path, "oldText": RETRY_PY, "newText": changed });
    assert_eq!(calls[1]["content"], json!([diff]));
    assert_has(calls[2]["content"][0]["content"]["text"].as_str().unwrap(), "````\n```\nran\n");

    let question = &editor.all("session/request_permission")[0]["toolCall"];
    assert_eq!(
        (&question["toolCallId"], &question["content"][1]),
        (&calls[1]["toolCallId"], &diff)
    );
}

#[test]
fn only_an_offered_yes_allows_and_always_lasts() {
    let mut steps = Vec::from(["a", "b", "c", "d"].map(|name| write(name, "x\n")));
    steps.push(say("Done."));
    let (sandbox, model) = scripted(steps);
    let mut editor = Editor::standard(&sandbox);
    editor.choices.extend(["no", "sure", "always"]);
    editor.prompt("Write them");
    let written = ["a", "b", "c", "d"].map(|name| sandbox.read(name).is_some());
    assert_eq!(written, [false, false, true, true]);
    assert_has(&tool_messages(&model, 1)[0], "the user refused");
    let options =
        editor.all("session/request_permission")[0]["options"].as_array().unwrap().clone();
    let kinds = Value::from_iter(options.iter().map(|it| it["kind"].clone()));
    assert_eq!(kinds, json!(["allow_once", "allow_always", "reject_once", "reject_always"]));
    assert_has(&sandbox.ibeam(&["permissions"]).succeeded().stdout, "allow edit *");
}

#[test]
fn accepting_edits_leaves_commands_guards_and_the_editors_settings_to_the_user() {
    let paths = ["a", ".ibeamignore", "sub/.VSCode/tasks.json", "web/eslint.config.mjs"];
    let writes = paths.map(|path| write(path, "x\n"));
    let (sandbox, model) = scripted([&writes[..], &[shell("touch b"), say("Done.")]].concat());
    // A wrong guess would use up a step of the script.
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    editor.choices.extend(["no"; 4]);
    editor.prompt("Go");
    assert_eq!(paths.map(|it| sandbox.read(it).is_some()), [true, false, false, false]);
    assert_eq!(sandbox.read("b"), None);
    let questions = editor.all("session/request_permission");
    assert_eq!(questions[0]["_meta"]["ibeam"]["needsPerson"], true);
    assert_has(questions[3]["_meta"]["ibeam"]["detail"].as_str().unwrap(), "touch b");
}

#[test]
fn cancelling_stops_the_model_a_question_and_a_command() {
    let never = Gate::new();
    let (sandbox, model) = scripted(vec![
        say("Thinking").wait(&never),
        write("a", "x\n"),
        shell("echo begun; sleep 600"),
        say("Still here."),
    ]);
    let mut editor = Editor::standard(&sandbox);
    let cancel = |editor: &mut Editor, turn| {
        editor.notify("session/cancel", json!({ "sessionId": editor.session }));
        assert_eq!(editor.finish(turn).unwrap()["stopReason"], "cancelled");
    };
    let turn = editor.begin_prompt("One");
    editor.until(|it| it.said().contains("Thinking"));
    cancel(&mut editor, turn);
    model.wait_until(|requests| requests[0].cancelled);

    let turn = editor.begin_prompt("Two");
    editor.wait_for_question();
    cancel(&mut editor, turn);
    editor.until(|it| !it.all("lapsed").is_empty());
    editor.choose("yes");

    editor.choices.push_back("yes");
    let turn = editor.begin_prompt("Three");
    editor
        .until(|it| it.calls().iter().any(|it| it["content"].to_string().contains("```\\nbegun")));
    cancel(&mut editor, turn);
    assert!(
        editor.calls().iter().all(|it| it["status"] == "failed" || it["status"] == "completed")
    );

    editor.prompt("Four");
    assert!(editor.said().ends_with("Still here."));
    assert_eq!(sandbox.read("a"), None);
}

#[test]
fn a_steer_joins_the_turn_or_is_handed_back() {
    let gate = Gate::new();
    let (sandbox, model) = scripted(vec![say("First.").after(&gate), say("Second.")]);
    let mut editor = Editor::extended(&sandbox);
    let steer = json!({ "prompt": [{ "type": "text", "text": "In French" }] });
    assert_eq!(editor.ask("_ibeam/steer", steer.clone())["accepted"], false);
    let turn = editor.begin_prompt("Explain");
    model.wait_for_requests(1);
    assert_eq!(editor.ask("_ibeam/steer", steer.clone())["accepted"], true);
    assert_has(&editor.refusal("_ibeam/undo", json!({})), "stop it first");
    gate.open();
    assert_eq!(editor.finish(turn).unwrap()["_meta"]["ibeam"]["checkpoint"], 1);
    assert_has(&sent(&model, 1), "In French");
    assert_eq!(editor.all("user_message_chunk")[0]["content"]["text"], "In French");
    assert_eq!(editor.ask("_ibeam/steer", steer)["accepted"], false);
}

#[test]
fn a_failed_turn_says_why_and_the_session_goes_on() {
    let refusal = Step::http_error(400, json!({ "error": { "message": "Not today" } }));
    let (sandbox, _model) = scripted(vec![refusal, say("Hello.")]);
    let mut editor = Editor::standard(&sandbox);
    let error =
        editor.refusal("session/prompt", json!({ "prompt": [{ "type": "text", "text": "Hi" }] }));
    assert_has(&error, "Not today");
    assert!(!error.contains("ibeam resume"), "{error}");
    sandbox.ibeam(&["stop"]).succeeded();
    editor.prompt("Again");
    assert!(editor.said().ends_with("Hello."));
}

#[test]
fn closing_the_editor_ends_its_commands_and_keeps_the_undo() {
    let (sandbox, _model) = scripted(vec![shell("echo x > made; echo begun; sleep 600")]);
    let mut editor = Editor::standard(&sandbox);
    editor.choices.push_back("yes");
    editor.begin_prompt("Go");
    editor.until(|_| sandbox.read("made").is_some());
    assert_eq!(editor.quit(), Some(0));
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("made"), None);
}
