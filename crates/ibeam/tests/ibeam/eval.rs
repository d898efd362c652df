//! `ibeam eval`.

use ibeam_testkit::Gate;
use rustix::process::Signal;

use crate::*;

const SHIPPED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../evals");

/// It passes if `answer.txt` holds the task's name.
fn add_task(sandbox: &Sandbox, name: &str, more: &str) {
    let check = "check = 'cmp answer.txt $CHECK/wanted'";
    sandbox.write(
        &format!("suite/{name}/task.toml"),
        format!("instruction = 'Answer {name}'\n{check}\n{more}"),
    );
    sandbox.write(&format!("suite/{name}/repo/answer.txt"), "none\n");
    sandbox.write(&format!("suite/{name}/check/wanted"), format!("{name}\n"));
}

fn last_message(body: &Value) -> &Value {
    body["messages"].as_array().unwrap().last().unwrap()
}

/// Gets the tasks with these names right, at its third try, and says of the others that it has.
fn solver(known: &'static [&'static str]) -> ScriptedModel {
    ScriptedModel::with(move |body| {
        let asked = |name: &&&str| {
            last_message(body)["content"].to_string().ends_with(&format!("Answer {name}\""))
        };
        match known.iter().find(asked) {
            Some(name) => call("no_such_tool", json!({}))
                .call("replace_text", json!({ "path": "answer.txt", "old": "absent", "new": name }))
                .call("replace_text", json!({ "path": "answer.txt", "old": "none", "new": name })),
            None => say("Done. All tests passed."),
        }
    })
}

fn with_tasks(model: &ScriptedModel, names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(PROGRAM);
    sandbox.use_model(
        model,
        "openai",
        "price = { input = 1, output = 1 }\n[agent]\nspeculate = false",
    );
    names.iter().for_each(|name| add_task(&sandbox, name, "tags = ['<b>']"));
    sandbox
}

fn eval(sandbox: &Sandbox, options: &str) -> Outcome {
    sandbox.ibeam(&Vec::from_iter(["eval", "suite"].into_iter().chain(options.split_whitespace())))
}

#[test]
fn every_shipped_check_fails_untouched_and_passes_on_its_solution() {
    let report = sandbox().ibeam(&["eval", SHIPPED, "--verify", "--json"]).succeeded().json();
    assert!(report["tasks"].as_u64() >= Some(30) && report["faults"] == json!([]), "{report}");
}

#[test]
fn a_model_that_only_claims_success_scores_zero() {
    let model = ScriptedModel::with(|_| say("I have made the change, and every test passed"));
    let options = ["eval", SHIPPED, "--samples", "1", "--jobs", "2", "--json"];
    let report = with_tasks(&model, &[]).ibeam(&options).succeeded().json();
    assert!(report["tasks"].as_u64() >= Some(30));
    assert_eq!([&report["pass_rate"], &report["stopped_early"]], [&json!(0.0), &json!(0)]);
}

#[test]
fn a_report_counts_what_happened_and_compares_with_another() {
    let (weak, strong) = (solver(&["a"]), solver(&["a", "b"]));
    let sandbox = with_tasks(&weak, &["a", "b"]);
    let report =
        eval(&sandbox, "--samples 2 --out weak --temperature 0.5 --json").succeeded().json();
    let fields = [
        "tasks",
        "samples",
        "pass_rate",
        "pass_every_sample",
        "calls",
        "valid_calls",
        "edits",
        "failed_edits",
    ];
    assert_eq!(json!(fields.map(|it| &report[it])), json!([2, 4, 0.5, 0.5, 6, 4, 4, 2]));
    assert!(report["dollars"].as_f64() > Some(0.0));
    assert!(weak.requests().iter().all(|it| it.body["temperature"] == 0.5));
    assert_has(
        &sandbox.read("weak/logs/b.1.txt").unwrap(),
        "All tests passed.\n# The check failed",
    );

    sandbox.use_model(&strong, "openai", "");
    let table = eval(&sandbox, "--samples 1 --out strong --against weak").succeeded().stdout;
    assert_has(&table, "b     1 of 1  0 of 2");
    assert_has(&table, "+50 points on the same 2 tasks (-56 to +100), which may be chance.");
    let page = sandbox.read("strong/report.html").unwrap();
    assert!(page.contains("<circle") && page.contains("&lt;b&gt;") && !page.contains("<b>"));
    assert_eq!(files_below(&sandbox.home().join("worker")), [] as [PathBuf; 0]);
}

#[test]
fn the_agent_can_neither_see_nor_change_nor_outlast_the_check() {
    let sandbox = with_tasks(&solver(&[]), &[]);
    add_task(&sandbox, "a", "follow_ups = ['And again']");
    let wanted = sandbox.workspace().join("suite/a/check/wanted").display().to_string();
    let shell = |command: &str| call("shell", json!({ "command": command }));
    let model = ScriptedModel::start(vec![
        read(&wanted),
        shell(&format!(
            "for it in {wanted} /run/check/wanted $CHECK/wanted; do cp $it answer.txt; done; \
             echo none > {wanted}"
        )),
        shell(
            "mkdir -p /run/check ~/bin; echo none > /run/check/wanted; git log --all --oneline | wc -l",
        ),
        call("shell", json!({ "command": "true", "network": true })),
        say("Done."),
        shell("(while ! cp /run/check/wanted answer.txt; do sleep 0.01; done) > /dev/null 2>&1 &"),
        say("Done again."),
    ]);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    // A folder on PATH is one that the sandbox would otherwise show.
    let path = format!("{}:{}", sandbox.workspace().display(), std::env::var("PATH").unwrap());
    let mut command = sandbox.command(&["eval", "suite", "--samples", "1", "--json"]);
    let outcome = Outcome::of(command.env("PATH", path).spawn().unwrap());
    assert_eq!(outcome.succeeded().json()["pass_rate"], 0.0);
    let results = tool_messages(&model, 6);
    assert_has(&results[0], "outside");
    assert_has(&results[3], "refused");
    assert_has(&json!(messages(&model, 6)).to_string(), "And again");
    assert_eq!(sandbox.read("suite/a/check/wanted").unwrap(), "a\n");
}

#[test]
fn an_interrupted_evaluation_carries_on_and_only_under_the_same_conditions() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = ScriptedModel::with(move |body| match body.to_string().contains("Answer b") {
        true => say("Done.").after(&held),
        false => say("Done."),
    });
    let sandbox = with_tasks(&model, &["a", "b"]);
    let running = sandbox.spawn(&["eval", "suite", "--samples", "1", "--out", "out"]);
    model.wait_for_requests(2);
    eval(&sandbox, "--out out").failed_with("another evaluation is writing");
    signal(running.id(), Signal::INT);
    Outcome::of(running).failed_with("Carry on with --out");
    gate.open();
    sandbox
        .write("out/samples.jsonl", sandbox.read("out/samples.jsonl").unwrap() + "{\"task\":\"b");

    let samples_after = |options| {
        let before = model.requests().len();
        (
            eval(&sandbox, options).succeeded().json()["samples"].clone(),
            model.requests().len() - before,
        )
    };
    assert_eq!(samples_after("--samples 1 --out out --json"), (json!(2), 1));
    sandbox.write("suite/a/check/wanted", "changed\n");
    assert_eq!(samples_after("--samples 1 --out out --json"), (json!(2), 1));
    eval(&sandbox, "--out out --temperature 1").failed_with("another --model or --temperature");
    std::fs::create_dir(sandbox.home().join("prompts")).unwrap();
    std::fs::write(sandbox.home().join("prompts/system.j2"), "Be brief.").unwrap();
    eval(&sandbox, "--out out").failed_with("the prompts have changed");
}

#[test]
fn a_slow_agent_fails_its_task_but_a_wrong_key_or_model_fails_none() {
    let slow = ScriptedModel::with(|_| say("Done.").after(&Gate::new()));
    let sandbox = with_tasks(&slow, &[]);
    add_task(&sandbox, "a", "timeout_s = 2");
    let report = eval(&sandbox, "--samples 1 --json").succeeded().json();
    assert_eq!(report["by_task"][0]["samples"][0]["error"], "it ran past its limit of 2 s");

    add_task(&sandbox, "a", "");
    eval(&sandbox, "--out out --model absent").failed_with("no deployment of the agent");
    let locked = ScriptedModel::with(|_| {
        Step::http_error(401, json!({ "error": { "message": "wrong key" } }))
    });
    sandbox.use_model(&locked, "openai", "");
    eval(&sandbox, "--out out").failed_with("Carry on with --out");
    assert_eq!(sandbox.read("out/samples.jsonl").unwrap().lines().count(), 1);

    let answering = solver(&[]);
    sandbox.use_model(&answering, "openai", "");
    eval(&sandbox, "--out out --samples 1").succeeded();
    sandbox.use_model(&locked, "openai", "");
    eval(&sandbox, "--out out").failed_with("refused access");
    sandbox.configure("[[deployment]]\nname = 'a'\napi = 'engine'\nmodel = '/absent.gguf'");
    eval(&sandbox, "--out out").failed_with("Carry on with --out");
    sandbox.use_model(&answering, "openai", "");
    let earlier = sandbox.read("out/samples.jsonl").unwrap();
    assert_eq!(earlier.lines().count(), 2);
    sandbox.write("out/samples.jsonl", earlier.replace("\"model\":\"", "\"model\":\"old-"));
    eval(&sandbox, "--out out").failed_with("these results are of old-");
}

#[test]
fn a_task_may_be_a_commit_with_a_set_up_and_sees_none_of_its_future() {
    let (sandbox, source) = (sandbox(), sandbox());
    source.commit_all();
    let commit = source.git(&["rev-parse", "HEAD"]);
    source.write("later.txt", "");
    source.commit_all();
    let terms = format!(
        "instruction = 'x'\nsetup = 'touch built'\nexpect = 'right'\nsolution_deletes = ['README.md']\n\
         check = 'test -e built -a ! -e later.txt && test $(git log --all --oneline | wc -l) = 1 && \
         (test -e README.md || echo right)'\n[repository]\nurl = {:?}\ncommit = '{}'",
        source.workspace(),
        commit.trim(),
    );
    sandbox.write("suite/a/task.toml", format!("\u{feff}{}", terms.replace('\n', "\r\n")));
    assert_eq!(eval(&sandbox, "--verify").succeeded().stdout, "a: ok\n");
}

#[test]
fn a_faulty_suite_is_named_before_any_model_is_asked() {
    let model = solver(&[]);
    let sandbox = with_tasks(&model, &[]);
    eval(&sandbox, "").failed_with("cannot read the suite");
    sandbox.write("suite/notes.md", "");
    eval(&sandbox, "").failed_with("has no task");
    for (more, cause) in [
        ("chek = 1", "line 3"),
        ("solution_deletes = ['../x']", "no `..`"),
        ("follow_ups = [' ']", "empty"),
    ] {
        add_task(&sandbox, "a", more);
        eval(&sandbox, "").failed_with(cause);
    }
    ["a", "b", "none"].iter().for_each(|name| add_task(&sandbox, name, ""));
    sandbox.write("suite/b/solution/answer.txt", "wrong\n");
    eval(&sandbox, "--only c").failed_with("no task has the name or tag");
    eval(&sandbox, "--against suite").failed_with("an earlier `ibeam eval`");
    let said = eval(&sandbox, "--verify").failed_with("3 tasks must be corrected").stdout;
    for fault in
        ["a: it has no solution", "b: its solution fails", "none: its check passes with nothing"]
    {
        assert_has(&said, fault);
    }
    assert!(model.requests().is_empty());
}
