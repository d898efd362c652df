use ibeam_testkit::Gate;

use crate::*;

/// After a write, this model reports success and makes another write, unless it was told of a
/// failure. `guessed` opens once it has been told of a success.
fn hopeful(first: Step, guessed: Gate) -> ScriptedModel {
    ScriptedModel::with(move |request| {
        let messages = request["messages"].as_array().unwrap();
        match messages.last().unwrap() {
            last if last["role"] == "user" => first.clone(),
            last if last["content"] == "Done." && messages.len() == 4 => {
                guessed.open();
                say("IT WORKED").call("write_file", json!({ "path": "next.txt", "content": "x" }))
            }
            _ => say("The end.").wait(&guessed),
        }
    })
}

fn speculated_steps(sandbox: &Sandbox) -> Vec<u64> {
    let trace = sandbox.ibeam(&["trace", "--json"]).succeeded().json();
    let spans = trace["spans"].as_array().unwrap().iter().filter(|span| span["speculated"] == true);
    let mut steps: Vec<_> = spans.map(|span| span["step"].as_u64().unwrap()).collect();
    steps.dedup();
    steps
}

/// The delay makes sure that the guess reaches the model before the real result is known.
fn run_far_from_the_server(first: Step) -> (Sandbox, Outcome) {
    let (host, mut client, model) = (sandbox(), sandbox(), hopeful(first, Gate::new()));
    host.use_model(&model, "openai", "");
    let server = host.serve();
    let proxy = ibeam_testkit::delay_proxy(server.address, Duration::from_millis(150));
    client.connect(proxy.address(), &server.token);
    let run = client.ibeam(&["run", "--yes", "--json", "go"]).succeeded();
    assert_eq!(tool_messages(&model, 1), ["Done."]);
    (client, run)
}

#[test]
fn a_right_guess_is_shown_and_run() {
    let (sandbox, run) = run_far_from_the_server(write("a.txt", "x"));
    assert_has(&run.stdout, "next.txt");
    assert_eq!(sandbox.read("next.txt").unwrap(), "x");
    assert_eq!(speculated_steps(&sandbox), [2, 3]);
}

#[test]
fn after_a_write_that_fails_or_is_refused_the_guess_is_never_shown_run_or_recorded() {
    for first in [replace("README.md", "not there", "x"), write("../outside.txt", "x")] {
        let (sandbox, run) = run_far_from_the_server(first);
        let shown: String =
            run.events("text").iter().map(|it| it["text"].as_str().unwrap()).collect();
        assert_eq!(shown, "The end.");
        assert_eq!(run.events("tool_call").len(), 1);
        assert_eq!(run.events("usage").len(), 3, "the guess is paid for too");
        assert_eq!(sandbox.read("next.txt"), None);
        assert!(speculated_steps(&sandbox).is_empty());
        let saved = files_below(&sandbox.home().join("client/workspaces"));
        let transcript = saved.iter().find(|it| it.extension().is_some_and(|it| it == "jsonl"));
        assert!(!std::fs::read_to_string(transcript.unwrap()).unwrap().contains("IT WORKED"));
    }
}

#[test]
fn a_write_that_needs_a_question_is_not_guessed() {
    for (path, flag) in [("a.txt", "--json"), (".cursorignore", "--yes")] {
        let (sandbox, model) = scripted(vec![write(path, "x"), say("Fine.")]);
        sandbox.answering(&["run", flag, "go"], "n\n").succeeded();
        assert_eq!(model.requests().len(), 2);
        assert_has(&tool_messages(&model, 1)[0], "refused");
    }
}

#[test]
fn speculation_can_be_turned_off() {
    let sandbox = sandbox();
    assert_eq!(results_of(&sandbox, vec![write("a", "x")]), ["Done."]);
    assert!(speculated_steps(&sandbox).is_empty());
}

#[test]
fn a_discarded_guess_counts_against_the_step_limit() {
    let (sandbox, model) =
        (sandbox(), ScriptedModel::with(|_| replace("README.md", "absent", "x")));
    sandbox.use_model(&model, "openai", "[agent]\nmax_steps = 2");
    let run =
        sandbox.ibeam(&["run", "--yes", "--json", "go"]).failed_with("limit of 2 model calls");
    assert_eq!(run.events("tool_call").len(), 1);
}
