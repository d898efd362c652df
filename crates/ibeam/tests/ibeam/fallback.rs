//! Sketches that only a model can place.

use ibeam_testkit::Gate;
use rustix::process::Signal;

use crate::*;

const APP: &str = "\
import faraway


def connect(host):
    socket = dial(host)
    socket.greet()
    return socket


def close(socket):
    socket.flush()
    socket.shut()


def unrelated():
    pass
";
const SKETCH: &str = "# ...\ndef connect(host, port):\n    socket = dial(host)\n# ...\n";
const WINDOW: &str = "import faraway\n\n\ndef connect(host):\n    socket = dial(host)\n    socket.greet()\n    return socket\n";
const APPLY: [&str; 4] = ["apply", "app.py", "--edit", "edit.txt"];

fn changed(text: &str) -> String {
    text.replace("connect(host)", "connect(host, port)")
}

fn fenced(code: &str) -> Step {
    say(&format!("Here it is:\n\n```python\n{code}```\n\nDone."))
}

/// `model` serves `apply` alone, under a name that takes predictions. `more` continues its table.
fn with_apply_model(model: &ScriptedModel, more: &str) -> Sandbox {
    let (sandbox, url) = (sandbox(), model.base_url());
    sandbox.write("app.py", APP);
    sandbox.write("edit.txt", SKETCH);
    sandbox.configure(&format!(
        "[[deployment]]\nname = 'merger'\napi = 'openai'\nbase_url = '{url}'\n\
         model = 'gpt-4.1-mini'\nroles = ['apply']\n{more}"
    ));
    sandbox
}

fn agents_table(agent: &ScriptedModel) -> String {
    let url = agent.base_url();
    format!("[[deployment]]\nname = 'agent'\napi = 'openai'\nbase_url = '{url}'\nmodel = 'm'\n")
}

fn with_agent(agent: &ScriptedModel, merger: &ScriptedModel) -> Sandbox {
    with_apply_model(merger, &agents_table(agent))
}

fn edit_call() -> Step {
    call("edit_file", json!({ "path": "app.py", "edit": SKETCH }))
}

#[test]
fn the_model_gets_only_the_region_concerned_and_the_file_keeps_its_other_bytes() {
    let model = ScriptedModel::with(|_| fenced(&changed(WINDOW)));
    let sandbox = with_apply_model(&model, "");
    let saved =
        |text: &str| [b"\xef\xbb\xbf", text.replace('\n', "\r\n").as_bytes(), b"# \xf1"].concat();
    sandbox.write("app.py", saved(APP));
    sandbox.write(
        "edit.txt",
        format!("{SKETCH}    socket.flush()\n    wait()\n    socket.shut()\n# ...\n"),
    );
    let want = saved(&changed(APP).replace("flush()", "flush()\n    wait()"));
    let on_disk = || std::fs::read(sandbox.workspace().join("app.py")).unwrap();

    assert_eq!(sandbox.command(&APPLY).arg("--stdout").output().unwrap().stdout, want);
    assert_eq!(on_disk(), saved(APP));
    assert_has(&sandbox.ibeam(&APPLY).succeeded().stderr, "Using gpt-4.1-mini");
    assert_eq!(on_disk(), want);

    let [_, request] = &model.requests()[..] else { panic!("not one request each") };
    assert_eq!(request.body["prediction"], json!({ "type": "content", "content": WINDOW }));
    assert_eq!(messages(&model, 1).last().unwrap()["role"], "user");
    for unsent in ["unrelated", "flush", "wait()"] {
        assert!(!request.body.to_string().contains(unsent), "{unsent} was sent");
    }
    assert!(files_below(&sandbox.home().join("client/run")).is_empty(), "a watcher was started");
}

#[test]
fn a_small_model_has_its_reply_begun_and_ended_for_it() {
    let model = ScriptedModel::start(vec![
        say(&changed(WINDOW)["import faraway".len()..]).text("    and_more()\n").wait(&Gate::new()),
        say("\n    socket.shut()\n\n\ndef unrelated():\n    pass"),
    ]);
    let sandbox = with_apply_model(&model, "profile = 'small'");
    sandbox.ibeam(&APPLY).succeeded();
    let region = "    socket.flush()\n    wait()";
    sandbox.write("edit.txt", format!("# ...\n{region}\n# ...\n"));
    sandbox.ibeam(&APPLY).succeeded();
    assert_eq!(sandbox.read("app.py").unwrap(), changed(APP).replace("    socket.flush()", region));
    let prefill = |request| messages(&model, request).last().unwrap()["content"].clone();
    assert_eq!(prefill(0), "```py\nimport faraway");
    assert_eq!(prefill(1), format!("```py\n    return socket\n\n\ndef close(socket):\n{region}"));
}

#[test]
fn secrets_of_the_file_and_of_the_edit_are_not_sent_but_are_written() {
    let (old, new) = (["k9Xq2Lm7", "Pw4Rt6Yv8Bn3"].concat(), ["Zq7Xk2Lm", "9Pw4Fg1Hj0Ks"].concat());
    let model = ScriptedModel::with(|request| {
        let task = request["messages"].as_array().unwrap().last().unwrap()["content"].as_str();
        let region = task.unwrap().split("```").nth(3).unwrap().trim_start_matches("py\n");
        fenced(&format!("first()\n{region}last()\n"))
    });
    let sandbox = with_apply_model(&model, "");
    let kept = format!("db_password = \"{old}\"\n");
    let region = format!("{kept}api_password = \"{new}\"\nlog(\"{old}\")\n");
    sandbox.write("app.py", format!("first()\n{kept}last()\n"));
    sandbox.write("edit.txt", format!("# ...\n{region}# ...\n"));
    sandbox.ibeam(&APPLY).succeeded();
    assert_eq!(sandbox.read("app.py").unwrap(), format!("first()\n{region}last()\n"));
    let sent = model.requests()[0].body.to_string();
    assert!(sent.contains("<secret:") && !sent.contains(&old) && !sent.contains(&new), "{sent}");
}

#[test]
fn a_bad_merge_is_refused_with_the_reason_and_the_way_to_mend_the_edit() {
    let right = changed(WINDOW);
    let cases = [
        (say("I cannot help with that."), "left out or changed some of the hunk's lines"),
        (fenced(WINDOW), "left out or changed some of the hunk's lines"),
        (fenced(&right.replace("import faraway", "# ... existing code ...")), "left a comment"),
        (fenced(&right.replace("greet", "hello")), "changed lines that the hunk does not concern"),
        (fenced(&right.replace("    socket.greet()\n", "")), "dropped line 6"),
        (say(&right).cut_by_limit(), "cut off"),
        (say(&"and so on ".repeat(500)).wait(&Gate::new()), "far too long"),
        (Step::http_error(401, json!({ "error": { "message": "who?" } })), "merger"),
    ];
    let model = ScriptedModel::start(cases.iter().map(|(step, _)| step.clone()).collect());
    let sandbox = with_apply_model(&model, "");
    for (_, reason) in cases {
        let refusal = sandbox.ibeam(&APPLY).failed_with(reason).failed_with("app.py: hunk 1");
        assert_has(&refusal.stderr, "line 4 is \"def connect(host):\"");
        assert_eq!(sandbox.read("app.py").unwrap(), APP);
    }
}

#[test]
fn a_merge_that_breaks_the_syntax_is_refused() {
    let broken = |text: &str| text.replace("connect(host)", "connect(host, (port)");
    let model = ScriptedModel::start(vec![fenced(&broken(WINDOW))]);
    let sandbox = with_apply_model(&model, "");
    sandbox.write("edit.txt", SKETCH.replace("port", "(port"));
    sandbox.ibeam(&APPLY).failed_with("new syntax error").failed_with("hunk 1");
    assert_eq!(sandbox.read("app.py").unwrap(), APP);
}

#[test]
fn nothing_is_sent_or_started_where_a_model_may_not_help() {
    let model = ScriptedModel::start(vec![fenced(&changed(WINDOW))]);
    let sandbox = with_apply_model(&model, "");
    sandbox.write(".ibeamignore", "hidden.py\nlink.py\n");
    sandbox.write(".gitignore", "built.py\n");
    std::os::unix::fs::symlink("app.py", sandbox.workspace().join("link.py")).unwrap();
    for (file, reason) in [
        ("hidden.py", "withheld from models: hidden by .ibeamignore"),
        ("link.py", "withheld from models"),
        ("../outside.py", "outside the workspace"),
        ("built.py", "--yes was not given"),
    ] {
        sandbox.write(file, APP);
        sandbox.ibeam(&["apply", file, "--edit", "edit.txt"]).failed_with(reason);
        assert_eq!(sandbox.read(file).unwrap(), APP);
    }
    sandbox.ibeam(&[&APPLY[..], &["--no-model"]].concat()).failed_with("hunk 1 does not begin");
    for (edit, reason) in [
        ("# ...\nsocket.greet(flush)\n# ...\n", "fits at line 6 and at line 11"),
        ("# ...\ndef brand_new():\n    other()\n# ...\n", "no one place"),
        ("@@\n-def connect(host, port):\n+def x():\n", "not in the file"),
    ] {
        sandbox.answering(&["apply", "app.py", "--edit", "-"], edit).failed_with(reason);
    }
    assert!(model.requests().is_empty() && !sandbox.home().join("server").exists());

    sandbox.ibeam(&["apply", "built.py", "--edit", "edit.txt", "--yes"]).succeeded();
    assert_eq!(sandbox.read("built.py").unwrap(), changed(APP));
}

#[test]
fn a_change_made_while_the_model_works_is_kept() {
    for command in [&APPLY[..], &["run", "--yes", "go"]] {
        let gate = Gate::new();
        let merger = ScriptedModel::start(vec![fenced(&changed(WINDOW)).wait(&gate)]);
        let agent = agent_that_edits();
        let sandbox = with_agent(&agent, &merger);
        let running = sandbox.spawn(command);
        merger.wait_for_requests(1);
        sandbox.write("app.py", format!("# mine\n{APP}"));
        gate.open();
        assert_has(&Outcome::of(running).stderr, "changed by someone else");
        assert_eq!(sandbox.read("app.py").unwrap(), format!("# mine\n{APP}"));
    }
}

#[test]
fn ctrl_c_reaches_the_model() {
    for command in [&APPLY[..], &["run", "--yes", "go"]] {
        let merger = ScriptedModel::start(vec![say("```py\n").wait(&Gate::new())]);
        let agent = agent_that_edits();
        let sandbox = with_agent(&agent, &merger);
        let running = sandbox.spawn(command);
        merger.wait_for_requests(1);
        signal(running.id(), Signal::INT);
        let outcome = Outcome::of(running);
        assert!(outcome.code != Some(0) && !outcome.stderr.contains("panic"), "{outcome:?}");
        merger.wait_until(|requests| requests[0].cancelled);
        assert_eq!(sandbox.read("app.py").unwrap(), APP);
    }
}

/// Told of a plain success, it never finishes. Told of a model's, it ends without a word.
fn agent_that_edits() -> ScriptedModel {
    ScriptedModel::with(|request| match request["messages"].as_array().unwrap().last().unwrap() {
        last if last["role"] == "user" => edit_call(),
        last if last["content"] == "Done." => say("GUESSED").wait(&Gate::new()),
        last if last["content"].as_str().unwrap().starts_with("Done") => Step::new(),
        _ => say("It failed."),
    })
}

#[test]
fn the_agent_is_told_what_a_model_merged_and_its_guess_makes_way() {
    let (gate, agent) = (Gate::new(), agent_that_edits());
    let merger = ScriptedModel::start(vec![fenced(&changed(WINDOW)).wait(&gate)]);
    let (host, mut client) = (with_agent(&agent, &merger), sandbox());
    let server = host.serve();
    // The delay makes sure that the guess reaches the model.
    let proxy = ibeam_testkit::delay_proxy(server.address, Duration::from_millis(150));
    client.connect(proxy.address(), &server.token);
    client.write("app.py", APP);
    let run = client.spawn(&["run", "--yes", "--json", "go"]);
    agent.wait_until(|requests| requests.get(1).is_some_and(|guess| guess.cancelled));
    gate.open();

    assert!(!Outcome::of(run).succeeded().stdout.contains("GUESSED"));
    assert_eq!(client.read("app.py").unwrap(), changed(APP));
    let told = tool_messages(&agent, 2).remove(0);
    assert_has(&told, "another model chose");
    assert_has(&told, "-def connect(host):\n+def connect(host, port):\n");
    assert_has(&client.ibeam(&["trace", "--json"]).succeeded().stdout, "\"apply\"");
    client.ibeam(&["undo"]).succeeded();
    assert_eq!(client.read("app.py").unwrap(), APP);
}

#[test]
fn a_merge_is_paid_for_even_if_it_is_no_use() {
    // The reply is 16 tokens.
    for reply in [fenced(&changed(WINDOW)), fenced(&changed(WINDOW)).cut_by_limit()] {
        let (agent, merger) = (agent_that_edits(), ScriptedModel::start(vec![reply]));
        let (price, limit) = ("price = { input = 0, output = 1000000 }", "max_dollars = 10");
        let settings = format!("{price}\n{}[agent]\n{limit}", agents_table(&agent));
        let run = with_apply_model(&merger, &settings).ibeam(&["run", "--yes", "--json", "go"]);
        let usage = run.failed_with("has cost $16.00").events("usage");
        assert_eq!(usage.iter().map(|it| it["dollars"].as_f64().unwrap()).sum::<f64>(), 16.0);
        let is_cancelled_guess = |it: &&Value| it["cached_tokens"].as_u64() > Some(0);
        assert_eq!([usage.len(), usage.iter().filter(is_cancelled_guess).count()], [3, 1]);
    }
}

#[test]
fn with_no_apply_pool_the_agents_model_merges_and_hears_of_its_own_mistake() {
    let sandbox = sandbox();
    sandbox.write("app.py", APP);
    let results = results_of(&sandbox, vec![edit_call(), fenced(WINDOW)]);
    assert_has(&results[0], "hunk 1 does not begin");
    assert_has(&results[0], "in lines 1 to 7, but it left out");
    assert_eq!(sandbox.read("app.py").unwrap(), APP);
}
