use super::*;

/// The selection in `marked` runs from `«` to `»`.
fn edit(editor: &Editor, path: &str, marked: &str) -> Value {
    let [before, selection, after] = marked.split(['«', '»']).collect::<Vec<_>>()[..] else {
        panic!()
    };
    json!({
        "cwd": editor.cwd,
        "path": (!path.is_empty()).then(|| editor.path(path)),
        "before": before,
        "selection": selection,
        "after": after,
        "instruction": "Improve it",
    })
}

#[test]
fn the_reply_fits_the_selections_edges() {
    let cases = [
        ("a\n«b\n»c\n", "Here:\n```py\nB\n```\nEnjoy.", "B\n"),
        ("f(«x», y)\n", "```py\nx + 1\n```", "x + 1"),
        ("f(«x», y)\n", "x + 1", "x + 1"),
        ("if a:\n    «b\n    c»\n", "```py\n    B\n    C\n```", "B\n    C"),
        ("a\r\n«b\r\n»c\r\n", "```py\nB\nBB\n```", "B\r\nBB\r\n"),
        ("a«\nb»\n", "```py\nB\n```", "\nB"),
        ("a\n«b\n»c\n", "```py\n```", ""),
        ("😀\n«»\n", "```py\nnew\n```", "new"),
        ("if a:\n\t«»\n", "```py\n\tb\n\tc\n```", "b\n\tc"),
        ("«```\nb\n```\n»", "````py\n```\nB\n```\n````", "```\nB\n```\n"),
    ];
    let (sandbox, model) = scripted(cases.iter().map(|it| say(it.1)).collect());
    let mut editor = Editor::start(&sandbox, json!({}));
    for (marked, _, wanted) in cases {
        assert_eq!(
            editor.ask("_ibeam/edit", edit(&editor, "", marked))["text"],
            wanted,
            "{marked:?}"
        );
    }
    assert_eq!(model.requests().len(), cases.len());
}

#[test]
fn secrets_are_hidden_and_restored_and_nothing_is_written() {
    let model = ScriptedModel::with(|request| {
        let text = request["messages"][1]["content"].as_str().unwrap();
        let placeholder = ibeam_workspace::placeholders(text).next().unwrap();
        say(&format!("```py\nTOKEN = '{placeholder}'\n```"))
    });
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "");
    sandbox.write("AGENTS.md", "Constants are in capitals.\n");
    let mut editor = Editor::start(&sandbox, json!({}));
    let marked = format!("import unsaved\n«token = '{KEY}'\n»");
    let edited = editor.ask("_ibeam/edit", edit(&editor, "src/net.py", &marked));
    assert_eq!(edited["text"], format!("TOKEN = '{KEY}'\n"));
    assert_eq!(sandbox.read("src/net.py").unwrap(), RETRY_PY);
    assert_never_sent(&model, KEY);
    let request = model.requests()[0].body.to_string();
    for part in ["import unsaved", "Improve it", "Constants are in capitals."] {
        assert_has(&request, part);
    }
}

#[test]
fn a_small_model_is_started_off_on_the_selection() {
    let (sandbox, model) = (sandbox(), ScriptedModel::start(vec![say(" 2\n")]));
    sandbox.use_model(&model, "openai", "profile = 'small'");
    let mut editor = Editor::start(&sandbox, json!({}));
    let edited = editor.ask("_ibeam/edit", edit(&editor, "a.py", "def f():\n    «return 1»\n"));
    assert_eq!(edited["text"], "return 2");
    assert_eq!(messages(&model, 0).last().unwrap()["content"], "```py\n    return");
}

#[test]
fn what_must_not_be_sent_or_used_is_refused() {
    let foreign = say("```\n<secret:0123456789ab>\n```");
    let (sandbox, model) = scripted(vec![foreign, say("```\nhalf").cut_by_limit(), say("")]);
    let mut editor = Editor::start(&sandbox, json!({}));
    let cases = [
        (".env", "«classified»".to_owned(), "withheld from models"),
        ("../outside.py", "«classified»".to_owned(), "outside the workspace"),
        ("a.py", format!("key = '{}«{}'»", &KEY[..9], &KEY[9..]), "inside a secret"),
        ("a.py", format!("«{}»", "classified\n".repeat(9000)), "over 64 KiB"),
        ("a.py", "«a»".to_owned(), "stands for no secret of this file"),
        ("a.py", "«a»".to_owned(), "was cut off"),
        ("a.py", "«a»".to_owned(), "without saying anything"),
    ];
    for (path, marked, cause) in cases {
        assert_has(&editor.refusal("_ibeam/edit", edit(&editor, path, &marked)), cause);
    }
    assert_never_sent(&model, "classified");
}

#[test]
fn cancelling_stops_the_model() {
    let (sandbox, model) = scripted(vec![say("```").wait(&Gate::new())]);
    let mut editor = Editor::start(&sandbox, json!({}));
    let request = editor.begin("_ibeam/edit", edit(&editor, "a.py", "«a»"));
    model.wait_for_requests(1);
    editor.cancel_request(request);
    assert_eq!(editor.finish(request).unwrap_err()["code"], -32800);
    model.wait_until(|requests| requests[0].cancelled);
}
