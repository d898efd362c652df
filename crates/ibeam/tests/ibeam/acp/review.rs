use super::*;

#[test]
fn changes_have_real_text_from_edits_and_commands_and_none_of_the_users() {
    let gate = Gate::new();
    let (sandbox, _model) = scripted(vec![
        replace("a.py", "x = 1", "x = 2"),
        replace("a.py", "y = 1", "y = 2").after(&gate),
        shell("mkdir new; echo made > new/b.txt; rm README.md; printf '\\0' > c.bin"),
        say("Done."),
    ]);
    let file = |x, y, more| format!("key = '{KEY}'\r\nx = {x}\r\n\r\ny = {y}\r\n\r\n{more}");
    sandbox.write("a.py", file(1, 1, ""));
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    assert_eq!(editor.ask("_ibeam/changes", json!({}))["files"], json!([]));
    editor.choices.push_back("yes");
    let turn = editor.begin_prompt("Go");
    editor.until(|it| it.calls().first().is_some_and(|it| it["status"] == "completed"));
    assert_eq!(editor.ask("_ibeam/changes", json!({}))["files"][0]["after"], file(2, 1, ""));
    sandbox.write("a.py", file(2, 1, "mine\r\n"));
    gate.open();
    let latest = json!({ "checkpoint": 1, "hasChanges": true });
    assert_eq!(editor.finish(turn).unwrap()["_meta"]["ibeam"], latest);

    let files = json!([
        { "path": editor.path("README.md"), "before": "# Demo\n\nA small project.\n", "after": null },
        { "path": editor.path("a.py"), "before": file(1, 1, "mine\r\n"), "after": file(2, 2, "mine\r\n") },
        { "path": editor.path("new/b.txt"), "before": null, "after": "made\n" },
    ]);
    let wanted = json!({ "checkpoint": 1, "files": files, "others": [editor.path("c.bin")] });
    assert_eq!(editor.ask("_ibeam/changes", json!({})), wanted);
}

#[test]
fn the_model_hears_of_a_rejection_even_one_made_during_its_turn() {
    let gate = Gate::new();
    let (sandbox, model) =
        scripted(vec![write("a.py", "x = 1\n"), say("Done.").after(&gate), say("I see.")]);
    sandbox.write(".env", "A=1\n");
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    let turn = editor.begin_prompt("Go");
    editor.until(|_| sandbox.read("a.py").is_some());
    editor.ask(
        "_ibeam/rejected",
        json!({ "path": editor.path("a.py"), "text": format!("+x = '{KEY}'") }),
    );
    gate.open();
    editor.finish(turn).unwrap();
    editor.ask("_ibeam/rejected", json!({ "path": editor.path("README.md"), "text": "" }));
    editor.ask("_ibeam/rejected", json!({ "path": editor.path(".env"), "text": "+classified" }));
    editor.prompt("Well?");
    assert_has(&sent(&model, 2), "rejected this change to a.py, and took it out:\n+x = '<secret:");
    assert_has(&sent(&model, 2), "rejected your changes to README.md");
    assert_never_sent(&model, "classified");
}

#[test]
fn checkpoints_are_listed_rewound_and_redone() {
    let (sandbox, _model) = scripted(vec![say("Hello."), write("a", "x\n"), say("Written.")]);
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    assert_eq!(editor.ask("_ibeam/undo", json!({})), Value::Null);
    editor.prompt("Hi");
    editor.prompt("Write it");
    let first = json!({ "number": 1, "prompt": "Hi", "hasChanges": false });
    let second = json!({ "number": 2, "prompt": "Write it", "hasChanges": true });
    let listed = editor.ask("_ibeam/checkpoints", json!({}));
    assert_eq!(listed, json!({ "checkpoints": [first, second], "canRedo": false }));

    let report = editor.ask("_ibeam/rewind", json!({ "checkpoint": 2 }));
    assert_eq!(
        json!([report["done"], report["prompt"], report["files"]]),
        json!([true, "Write it", [editor.path("a")]])
    );
    assert_eq!(sandbox.read("a"), None);
    editor.heard.clear();
    editor.ask("session/load", json!({ "cwd": editor.cwd, "mcpServers": [] }));
    assert_eq!(editor.said(), "Hello.");
    assert_eq!(editor.all("user_message_chunk")[0]["_meta"]["ibeam"]["checkpoint"], 1);

    assert_eq!(editor.ask("_ibeam/redo", json!({}))["done"], true);
    sandbox.write("a", "mine\n");
    let report = editor.ask("_ibeam/undo", json!({}));
    assert_eq!(report["done"], false);
    assert_has(report["problems"][0].as_str().unwrap(), "left alone");
    assert_eq!(editor.ask("_ibeam/undo", json!({ "skipConflicts": true }))["done"], true);
    assert_eq!(sandbox.read("a").unwrap(), "mine\n");
}

#[test]
fn a_change_that_the_user_wrote_over_takes_none_of_their_text_with_it() {
    let gate = Gate::new();
    let second = replace("a.txt", "c", "C").after(&gate);
    let (sandbox, _model) = scripted(vec![replace("a.txt", "a", "A"), second, say("Done.")]);
    sandbox.write("a.txt", "a\nb\nc\nd\n");
    let mut editor = Editor::extended(&sandbox).accepting_edits();
    let turn = editor.begin_prompt("Go");
    editor.until(|_| sandbox.read("a.txt").unwrap().starts_with('A'));
    sandbox.write("a.txt", "mine\nb\nc\nd\nmore\n");
    gate.open();
    editor.finish(turn).unwrap();
    let changes = editor.ask("_ibeam/changes", json!({}));
    assert_eq!(changes["files"][0]["before"], "mine\nb\nc\nd\nmore\n");
}
