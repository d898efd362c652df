use ibeam_testkit::Gate;

use crate::*;

#[test]
fn a_run_shows_its_diff_asks_and_writes() {
    for api in ["openai", "anthropic"] {
        let (sandbox, model) =
            scripted(vec![replace("README.md", "small", "funny"), say("Added.")]);
        sandbox.use_model(&model, api, "");
        let run = sandbox.answering(&["run", "add a joke to the README"], "y\n").succeeded();
        assert_has(&run.stdout, "-A small project.\n+A funny project.\nAdded.\n");
        assert_has(&run.stderr, "Change README.md? [y/N]");
        assert_has(&run.stderr, "Your code stays on this machine");
        assert_eq!(sandbox.read("README.md").unwrap(), "# Demo\n\nA funny project.\n");
    }
}

#[test]
fn nothing_is_written_without_a_yes() {
    for (input, reason) in [("n\n", "the user refused"), ("\n", "the user refused"), ("", "--yes")]
    {
        let (sandbox, model) = scripted(vec![write("new.txt", "x"), say("Understood.")]);
        sandbox.answering(&["run", "make a file"], input).succeeded();
        assert_eq!(sandbox.read("new.txt"), None);
        assert_has(&tool_messages(&model, 1)[0], reason);
    }
}

#[test]
fn a_task_comes_with_rules_open_files_and_search_results() {
    let (sandbox, model) = scripted(vec![say("In src/net.py:1.")]);
    sandbox.write("AGENTS.md", "Answer in one line.\n");
    sandbox.write("notes.txt", "Zebra crossing.\n");
    sandbox.ibeam(&["index"]).succeeded();
    let ask = sandbox.ibeam(&["ask", "where are retries handled?", "--open", "notes.txt"]);
    assert_eq!(ask.succeeded().stdout, "In src/net.py:1.\n");
    let task = messages(&model, 0)[1]["content"].as_str().unwrap().to_owned();
    for part in ["Answer in one line.", "1\tZebra crossing.", "1\tdef fetch_with_retries"] {
        assert_has(&task, part);
    }
}

#[test]
fn ask_offers_no_writes_and_makes_none() {
    let (sandbox, model) = scripted(vec![write("new.txt", "x"), say("Sorry.")]);
    let ask = sandbox.ibeam(&["ask", "--yes", "--json", "what?"]).succeeded();
    assert_has(&results(&ask)[0], "can only read");
    assert_eq!(sandbox.read("new.txt"), None);
    let tools = model.requests()[0].body["tools"].to_string();
    assert_has(&tools, "read_file");
    for write in ["replace_text", "edit_file", "write_file", "delete_file", "\"shell\""] {
        assert!(!tools.contains(write), "{write} is offered");
    }
}

#[test]
fn a_read_starts_before_its_reply_ends_but_never_ahead_of_a_write() {
    let gate = Gate::new();
    let reply = read("README.md")
        .call("replace_text", json!({ "path": "README.md", "old": "small", "new": "big" }))
        .call("read_file", json!({ "path": "README.md" }))
        .wait(&gate);
    let (sandbox, model) = scripted(vec![reply, say("Done")]);
    let mut run = sandbox.spawn(&["run", "--yes", "--json", "go"]);
    let mut events = std::io::BufRead::lines(std::io::BufReader::new(run.stdout.as_mut().unwrap()));
    events.find(|line| line.as_ref().unwrap().contains("tool_result")).unwrap().unwrap();
    assert_has(&sandbox.read("README.md").unwrap(), "small");
    gate.open();
    Outcome::of(run).succeeded();
    let results = tool_messages(&model, 1);
    assert_has(&results[0], "small");
    assert_has(&results[2], "big");
}

#[test]
fn no_write_of_a_reply_that_was_cut_is_made() {
    let cut = write("whole.txt", "x").raw_call("write_file", r#"{"path":"cut.txt","content":"ha"#);
    let (sandbox, model) = scripted(vec![cut.cut_by_limit(), say("I gave up.")]);
    sandbox.ibeam(&["run", "--yes", "go"]).succeeded();
    assert_eq!((sandbox.read("whole.txt"), sandbox.read("cut.txt")), (None, None));
    assert_has(&messages(&model, 1).last().unwrap().to_string(), "cut off");
}

#[test]
fn a_model_that_repeats_itself_is_warned_then_stopped() {
    let (sandbox, model) = (sandbox(), ScriptedModel::with(|_| read("README.md")));
    sandbox.use_model(&model, "openai", "");
    sandbox.ibeam(&["run", "go"]).failed_with("kept repeating itself");
    assert_eq!(model.requests().len(), 5);
    assert_has(&messages(&model, 3).last().unwrap().to_string(), "You are repeating");
}

#[test]
fn so_is_one_that_takes_its_own_edit_back_or_babbles() {
    let flip = |step: usize| [("small", "big"), ("big", "small")][step % 2];
    let steps = (0..9).map(flip).map(|(old, new)| replace("README.md", old, new));
    let (sandbox, _model) = scripted(steps.collect());
    sandbox.ibeam(&["run", "--yes", "go"]).failed_with("kept repeating");
    let (sandbox, _model) = scripted(vec![say(&"and again, ".repeat(500))]);
    sandbox.ibeam(&["run", "go"]).failed_with("kept repeating");
}

#[test]
fn each_request_extends_the_last_even_across_a_resume() {
    let reads = read("src/net.py").call("grep", json!({ "pattern": "Demo" }));
    let (sandbox, model) = scripted(vec![reads, write("a", "1"), say("One."), say("Two.")]);
    let run = sandbox.ibeam(&["run", "--yes", "--json", "first"]).succeeded();
    sandbox.ibeam(&["resume"]).failed_with("--message");
    let id = run.events("done")[0]["conversation"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.ibeam(&["resume", &id, "-m", "second"]).succeeded().stdout, "Two.\n");
    for request in 1..4 {
        assert!(messages(&model, request).starts_with(&messages(&model, request - 1)));
    }
}

#[test]
fn a_traces_spans_add_up_to_the_time_to_last_token() {
    let (sandbox, _model) = scripted(vec![write("a", "1"), read("a"), say("Done")]);
    let run = sandbox.answering(&["run", "--json", "go"], "y\n").succeeded();
    let done: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    let trace = sandbox.ibeam(&["trace", "--json"]).succeeded().json();
    let spans = trace["spans"].as_array().unwrap();
    let total: f64 = spans.iter().map(|span| span["ms"].as_f64().unwrap()).sum();
    assert!((total - trace["ttlt_ms"].as_f64().unwrap()).abs() < 0.01);
    assert!((total - done["ttlt_ms"].as_f64().unwrap()).abs() < 1.01);
    for kind in ["context", "queue", "first_token", "generation", "tool", "user", "network"] {
        assert!(spans.iter().any(|span| span["kind"] == kind), "no {kind} in {trace}");
    }
    assert_has(&sandbox.ibeam(&["trace"]).succeeded().stdout, "3 steps, 0 speculated");
}

#[test]
fn a_model_cannot_send_the_terminal_control_sequences() {
    let (sandbox, _model) =
        scripted(vec![write("a", "\x1b[2J\rhidden\n"), say("\x1b]0;title\x07")]);
    let run = sandbox.ibeam(&["run", "--yes", "go"]).succeeded();
    assert!(!run.stdout.contains(['\x1b', '\r', '\x07']), "{run:?}");
}

#[test]
fn wrong_usage_exits_with_two() {
    for arguments in [&["run"][..], &["ask", " "], &["search", "a", "--limit", "0"], &["nonsense"]]
    {
        assert_eq!(sandbox().ibeam(arguments).code, Some(2));
    }
}

#[test]
fn a_diff_masks_nothing_that_the_model_wrote() {
    let line = ["URL=https://u:", "Q7k9;reboot;Zx3", "@example.test"].concat();
    let (sandbox, _model) = scripted(vec![write("s.sh", &line), say("Done")]);
    assert_has(&sandbox.answering(&["run", "go"], "n\n").succeeded().stdout, &line);
}

#[test]
fn silence_is_no_answer() {
    let (sandbox, _model) = scripted(vec![read("README.md"), Step::new()]);
    sandbox.ibeam(&["ask", "what?"]).failed_with("without saying anything");
}

#[test]
fn a_resumed_request_never_ends_with_the_models_own_words() {
    let cut = || say("And").cut_by_limit();
    let (sandbox, model) = scripted(vec![cut(), cut(), cut(), say("End")]);
    sandbox.ibeam(&["run", "go"]).failed_with("cut off");
    sandbox.ibeam(&["resume"]).succeeded();
    assert_eq!(messages(&model, 3).last().unwrap()["role"], "user");
    sandbox.ibeam(&["resume", "-m", "more", "--open", "absent"]).failed_with("does not exist");
    sandbox.ibeam(&["resume"]).failed_with("came to its end");
}

#[test]
fn an_open_file_may_be_named_from_the_current_folder_and_a_refusal_speaks_to_the_user() {
    let (sandbox, model) = scripted(vec![say("Yes.")]);
    sandbox.write("lib/only.txt", "gooseberry\n");
    sandbox.write(".env", "A=1\n");
    sandbox.ibeam(&["-C", "lib", "ask", "--open", "only.txt", "well?"]).succeeded();
    let sent = json!(messages(&model, 0)).to_string();
    assert!(sent.contains("gooseberry") && !sent.contains(sandbox.workspace().to_str().unwrap()));
    for path in [".env", "absent", "lib"] {
        sandbox
            .ibeam(&["ask", "--open", path, "well?"])
            .failed_with("; name another file, or none");
    }
}
