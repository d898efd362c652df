//! `ibeam dataset`, and the way from there through `training/` to the engine.

use crate::*;

const KEY: &str = concat!("ghp_", "0123456789abcdefghijklmnopqrstuvwxyzAB");

fn commit(sandbox: &Sandbox, subject: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.commit_all();
    sandbox.git(&["commit", "--quiet", "--amend", "--message", subject]);
}

fn export(sandbox: &Sandbox, options: &[&str]) -> Vec<Value> {
    let file = sandbox.home().join("data.jsonl");
    let _ = std::fs::remove_file(&file);
    sandbox.ibeam(&[&["dataset", file.to_str().unwrap()], options].concat()).succeeded();
    std::fs::read_to_string(file)
        .unwrap()
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

fn with_history(ending: &str) -> Sandbox {
    let sandbox = sandbox();
    let code = |second: &str| {
        format!("def connect(host):\n    socket = dial(host)\n    {second}\n    log(socket)\n    socket.wait()\n    return socket\n")
            .replace('\n', ending)
    };
    commit(&sandbox, "Start", &[("app.py", &code("socket.greet()"))]);
    commit(&sandbox, "Greet the peer loudly", &[("app.py", &code("socket.greet(loudly=True)"))]);
    sandbox
}

#[test]
fn a_commit_gives_a_call_a_merge_and_a_completion_whatever_its_line_endings() {
    let contents = |ending| {
        let mut examples = export(&with_history(ending), &[]);
        examples.iter_mut().for_each(|it| it["source"].take().as_object().map(drop).unwrap());
        examples
    };
    let examples = contents("\n");
    let [calling, merging, filling] = &examples[..] else { panic!("{examples:#?}") };
    let arguments =
        json!({ "path": "app.py", "old": "socket.greet()", "new": "socket.greet(loudly=True)" });
    assert_eq!(calling["messages"][2]["tool_calls"][0]["function"]["arguments"], arguments);
    assert_has(calling["messages"][1]["content"].as_str().unwrap(), "3\t    socket.greet()\n");
    let replies = merging["messages"].as_array().unwrap().iter().filter(|it| it["weight"] == 1);
    let [reply] = Vec::from_iter(replies)[..] else { panic!("{merging}") };
    assert_has(
        reply["content"].as_str().unwrap(),
        "dial(host)\n    socket.greet(loudly=True)\n    log(",
    );
    let whole = ["prefix", "middle", "suffix"].map(|part| filling[part].as_str().unwrap()).concat();
    assert_eq!(Some(whole), with_history("\n").read("app.py"));
    assert_eq!(&contents("\r\n")[0], calling);
}

#[test]
fn an_example_has_the_prompt_and_the_tools_that_a_run_has() {
    let (sandbox, model) = (with_history("\n"), ScriptedModel::start(vec![say("Hello.")]));
    sandbox.use_model(&model, "openai", "");
    sandbox.ibeam(&["run", "hello"]).succeeded();
    let (example, request) =
        (&export(&sandbox, &["--only", "tool_call"])[0], &model.requests()[0].body);
    assert_eq!(
        [&example["tools"], &example["messages"][0]],
        [&request["tools"], &request["messages"][0]]
    );
}

#[test]
fn history_gives_nothing_that_is_hidden_ignored_moved_away_or_secret() {
    let sandbox = with_history("\n");
    for version in ["one", "two"] {
        let (text, keyed) =
            (format!("wombat = '{version}'\n"), format!("key = '{KEY}'\n\nname = '{version}'\n"));
        for path in [".env", "private/a.py", "ignored.py", "moved.py"] {
            commit(&sandbox, "Set the new value", &[(path, &text)]);
        }
        commit(&sandbox, &format!("Name it, beside {KEY}"), &[("settings.py", &keyed)]);
    }
    sandbox.git(&["mv", "moved.py", "private/moved.py"]);
    sandbox.write(".ibeamignore", "private/\n");
    sandbox.write(".gitignore", "ignored.py\n");
    let all = json!(export(&sandbox, &[])).to_string();
    assert!(all.contains("name = 'two'") && !all.contains("wombat") && !all.contains(KEY), "{all}");
    assert!(!sandbox.home().join("server").exists());
}

#[test]
fn a_conversation_is_taken_unless_it_was_undone_or_saw_a_file_that_is_now_hidden() {
    let sandbox = sandbox();
    sandbox.ibeam(&["dataset", "out"]).failed_with("there is no example here yet");
    sandbox.ibeam(&["dataset", "README.md"]).failed_with("exists");
    results_of(
        &sandbox,
        vec![replace("README.md", "if self.key:\n.git", "x"), replace("README.md", "Demo", "Kept")],
    );
    results_of(&sandbox, vec![replace("README.md", "Kept", "Undone")]);
    sandbox.ibeam(&["undo"]).succeeded();
    let shell = |command: &str| call("shell", json!({ "command": command }));
    sandbox.write("plans/a.txt", "wombat\n");
    sandbox.write(".cursorindexingignore", "plans/\n");
    let grep = call("grep", json!({ "pattern": "wom.at" }));
    let diff = shell("git diff --no-index /dev/null pl*/a.txt");
    for step in [read("plans/a.txt"), grep, shell("cat plans/a.txt"), diff] {
        assert_has(&results_of(&sandbox, vec![step])[0], "wombat");
    }
    assert_eq!(export(&sandbox, &[]).len(), 5);
    sandbox.write(".gitignore", "plans/\n");
    assert_eq!(export(&sandbox, &[]).len(), 1);
    sandbox.write(".gitignore", "");

    sandbox.write(".ibeamignore", "plans/\n");
    let examples = export(&sandbox, &[]);
    let [example] = &examples[..] else { panic!("{examples:#?}") };
    let weights =
        example["messages"].as_array().unwrap().iter().filter_map(|it| it["weight"].as_u64());
    assert_eq!(Vec::from_iter(weights), [0, 1, 1]);
}

/// A few steps on one example are enough for the model to repeat it, and it can do so only if its
/// prompt in the engine is the one that it was trained on.
#[test]
fn a_model_is_trained_imported_and_then_makes_the_edit_that_it_was_taught() {
    let sandbox = with_history("\n");
    std::fs::remove_file(sandbox.workspace().join("README.md")).unwrap();
    std::fs::remove_dir_all(sandbox.workspace().join("src")).unwrap();
    std::fs::create_dir(sandbox.home().join("prompts")).unwrap();
    std::fs::write(sandbox.home().join("prompts/system.j2"), "You edit code.").unwrap();
    assert_eq!(export(&sandbox, &[]).len(), 3);
    let (model, data) = (sandbox.home().join("mine"), sandbox.home().join("data.jsonl"));
    let mut train = sandbox.command_for(&ibeam_testkit::tools::training_python());
    train.arg("-B").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../training/train.py")).arg(data);
    train.args(["--epochs", "12", "--batch", "1", "--out"]).arg(&model);
    let trained = Outcome::of(train.spawn().unwrap()).succeeded();
    // Halfway through the tenth of 36 steps.
    assert_has(&trained.stdout, "'learning_rate': '0.0007361'");

    sandbox.configure("[agent]\nmax_steps = 4");
    let import = ["models", "import", model.to_str().unwrap()];
    assert_has(&sandbox.ibeam(&import).succeeded().stdout, "It now serves: agent.");
    sandbox.ibeam(&import).failed_with("already has a deployment");
    std::fs::remove_dir_all(&model).unwrap();
    let taught = sandbox.read("app.py");
    sandbox.git(&["checkout", "--quiet", "HEAD~", "--", "app.py"]);
    sandbox.ibeam(&["index", "--wait"]).succeeded();
    sandbox.ibeam(&["run", "--yes", "Greet the peer loudly"]).succeeded();
    assert_eq!(sandbox.read("app.py"), taught);
}

#[test]
fn an_import_keeps_the_settings_as_they_were_and_refuses_what_is_no_model() {
    let (sandbox, _model) = scripted(Vec::new());
    let settings = || std::fs::read_to_string(sandbox.home().join("config.toml")).unwrap();
    let before = settings();
    for (path, cause) in
        [("absent", "cannot find"), ("README.md", "no GGUF file"), ("src", "nothing was imported")]
    {
        sandbox.ibeam(&["models", "import", path]).failed_with(cause);
    }
    assert_eq!((settings(), files_below(&sandbox.home().join("models"))), (before.clone(), vec![]));

    sandbox.write("a \"b\".gguf", "GGUF");
    sandbox.ibeam(&["models", "import", "a \"b\".gguf"]).failed_with("give it a --name");
    let said =
        sandbox.ibeam(&["models", "import", "a \"b\".gguf", "--name", "b"]).succeeded().stdout;
    assert!(said.contains("in reserve") && settings().starts_with(&before));
    let import = ["models", "import", "a \"b\".gguf", "--name", "c", "--roles", "agent,apply"];
    let (with_b, said) = (settings(), sandbox.ibeam(&import).succeeded().stdout);
    assert_has(&said, "It now serves: apply. It is in reserve for: agent.");
    sandbox.configure(&with_b);
    sandbox.ibeam(&import).failed_with("c.gguf exists");
    assert_eq!(
        sandbox.ibeam(&["models", "--json"]).succeeded().json()["deployments"][1]["name"],
        "b"
    );
}
