//! The interactive conversation, in tmux.

mod approvals;
mod commands;
mod endings;
mod plain;

mod typing;

use std::path::Path;

use ibeam_testkit::{Gate, Sandbox, ScriptedModel, Step, Tmux};
use serde_json::json;

use crate::{PROGRAM, assert_has, messages, replace, sandbox, say, scripted};

const READY: &str = "? for help";
const DONE: &str = "Done in";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\npixels";

/// From a shell, so that what ibeam leaves behind can be seen.
fn shell(sandbox: &Sandbox) -> Tmux {
    let tmux = Tmux::start(sandbox, 80, 24);
    tmux.send(&format!("PATH={}:$PATH; clear", Path::new(PROGRAM).parent().unwrap().display()));
    tmux
}

fn open(sandbox: &Sandbox, command: &str) -> Tmux {
    let tmux = shell(sandbox);
    tmux.send(command);
    tmux.wait_for(READY);
    tmux
}

fn last_message(model: &ScriptedModel, request: usize) -> String {
    model.wait_for_requests(request + 1);
    messages(model, request).last().unwrap()["content"].to_string()
}

#[test]
fn a_reply_is_drawn_as_it_streams_and_scrolls_away_once() {
    let (gate, long) = (Gate::new(), String::from_iter((0..60).map(|it| format!("n = {it}\n"))));
    let reply = say("## Retries\n\nUse **backoff**:\n\n```python\nimport time\n")
        .text(long)
        .text("half")
        .wait(&gate)
        .text("way()\n```\nThat is all.");
    let (sandbox, model) = (sandbox(), ScriptedModel::start(vec![reply]));
    sandbox.use_model(&model, "openai", "context_tokens = 100000");
    let tmux = open(&sandbox, "ibeam");
    tmux.send("how?");
    assert_has(&tmux.wait_for("  half\n"), "Working");
    gate.open();

    let screen = tmux.wait_until(|it| it.split_once(DONE).is_some_and(|it| it.1.contains(READY)));
    assert_has(&screen, "Retries\n\nUse backoff:\n\n  import time\n  n = 0\n");
    assert_has(&screen, "  n = 59\n  halfway()\n\nThat is all.");
    assert_has(&screen, "% of context");
    assert_eq!([" n = ", "Working", READY].map(|it| screen.matches(it).count()), [60, 0, 1]);
    assert_has(&tmux.styled(), "\x1b[35mimport");
}

#[test]
fn nothing_from_a_model_or_a_file_controls_the_terminal() {
    let hostile = "A\x1b]2;owned\x07\x1b[2J\u{9b}31m\u{202e}\rB";
    let reply = say(&format!("{hostile}\n```rust\n{hostile}\n```\n"))
        .call("write_file", json!({ "path": "a.py", "content": hostile }))
        .call("read_file", json!({ "path": hostile }));
    let (sandbox, _model) = scripted(vec![reply, say("End.")]);
    let tmux = open(&sandbox, "NO_COLOR=1 ibeam --yes");
    tmux.send("go");
    let screen = tmux.wait_for(DONE);
    assert!(
        screen.matches(r"A\u{1b}]2;owned\u{7}\u{1b}[2J\u{9b}31m\u{202e}").count() >= 4,
        "{screen}"
    );
    assert_ne!(tmux.variable("pane_title"), "owned");
    assert!(!(31..37).any(|colour| tmux.styled().contains(&format!("[{colour}m"))));
}

#[test]
fn a_window_that_narrows_keeps_one_live_region() {
    let gate = Gate::new();
    let words = "Some words that fill most of a row of a wide window, and more. ";
    let (sandbox, _model) = scripted(vec![say(words).wait(&gate).text("The end.")]);
    let tmux = open(&sandbox, "seq 30; ibeam");
    tmux.send("go");
    tmux.wait_for("and more.");
    tmux.resize(24, 24);
    tmux.wait_for("Some words that fill\nmost of a row of a wide\n");
    gate.open();
    let screen = tmux.wait_until(|it| it.split_once(DONE).is_some_and(|it| it.1.contains('┃')));
    assert_eq!(
        ["› go", "Some words", "┃"].map(|it| screen.matches(it).count()),
        [1, 1, 1],
        "{screen}"
    );
}

#[test]
fn typing_steers_and_escape_interrupts() {
    let (first, second) = (Gate::new(), Gate::new());
    let reading = say("Looking.").wait(&first).call("list_files", json!({}));
    let (sandbox, model) = scripted(vec![reading, say("Stuck").wait(&second), say("Back.")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    tmux.wait_for("Looking.");
    tmux.send("use tabs");
    tmux.wait_for("queued: use tabs");
    first.open();
    assert_has(&last_message(&model, 1), "use tabs");
    assert_has(&tmux.wait_for("Stuck"), "› use tabs");

    tmux.send("too late");
    tmux.wait_for("queued: too late");
    tmux.press(&["Escape"]);
    assert_has(&tmux.wait_for("Interrupted."), "┃ too late\n");
    model.wait_until(|requests| requests[1].cancelled);
    tmux.press(&["C-u", "Enter"]);
    tmux.wait_for("Back.");
}

#[test]
fn a_plan_changes_nothing_until_it_is_carried_out() {
    let edit = || replace("README.md", "small", "big");
    let (sandbox, _model) = scripted(vec![edit(), say("1. Grow it"), edit(), say("Grown.")]);
    let tmux = open(&sandbox, "ibeam --yes");
    tmux.press(&["BTab"]);
    tmux.send("grow it");
    tmux.wait_for("Enter carries out the plan");
    assert_has(&sandbox.read("README.md").unwrap(), "small");
    tmux.press(&["Enter"]);
    tmux.wait_for("Grown.");
    assert_has(&sandbox.read("README.md").unwrap(), "big");
}

#[test]
fn a_run_that_is_carried_on_in_plan_mode_changes_nothing() {
    let steps =
        vec![say("Stuck").wait(&Gate::new()), replace("README.md", "small", "big"), say("A plan.")];
    let (sandbox, _model) = scripted(steps);
    let tmux = open(&sandbox, "ibeam --yes");
    tmux.send("grow it");
    tmux.wait_for("Stuck");
    tmux.press(&["BTab"]);
    tmux.wait_for("Plan mode starts with your next message");
    tmux.press(&["C-c"]);
    tmux.wait_for("Enter carries on");
    tmux.press(&["Enter"]);
    tmux.wait_for("A plan.");
    assert_has(&sandbox.read("README.md").unwrap(), "small");
}

#[test]
fn undo_and_rewind_put_the_prompt_back() {
    let steps =
        vec![replace("README.md", "small", "big"), say("Grown."), say("Fine."), say("Afresh.")];
    let (sandbox, model) = scripted(steps);
    let is_big = || sandbox.read("README.md").unwrap().contains("big");
    let tmux = open(&sandbox, "ibeam --yes");
    tmux.send("grow it");
    tmux.wait_for(DONE);
    tmux.send("/undo");
    assert_has(&tmux.wait_for("┃ grow it"), "Restored README.md");
    assert!(!is_big());
    tmux.press(&["C-u"]);
    tmux.send("/redo");
    tmux.send("SECOND");
    tmux.wait_until(|screen| screen.matches(DONE).count() == 2);
    assert!(is_big());

    let tokens = |screen: String| screen.rsplit(" · ").nth(1).unwrap().to_owned();
    let spent = tokens(tmux.wait_for(&format!(" out · {READY}")));
    tmux.send("/rewind");
    tmux.wait_for("❯ SECOND");
    tmux.press(&["Down", "Enter"]);
    assert_eq!(tokens(tmux.wait_until(|it| it.contains("┃ grow it") && it.contains(READY))), spent);
    assert!(!is_big());
    tmux.send(" less");
    assert_has(&last_message(&model, 3), "grow it less");
    assert!(!model.requests()[3].body.to_string().contains("SECOND"));
}

#[test]
fn the_to_do_list_shows_while_it_is_worked_on_and_survives_compaction() {
    let (gate, item) = (Gate::new(), |text, status| json!({ "text": text, "status": status }));
    let items = [item("Look", "done"), item("Fix", "in_progress"), item("Test", "pending")];
    let listing = say(&String::from_iter((0..900).map(|it| format!("word{it} "))))
        .call("update_todos", json!({ "items": items }));
    let steps = vec![listing, say("Paused.").after(&gate), say("THE GIST"), say("Onward.")];
    let (sandbox, model) = scripted(steps);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    tmux.wait_for("Esc interrupts\n  ✓ Look\n  ▸ Fix\n  ○ Test\n");
    gate.open();
    tmux.wait_for(DONE);
    tmux.send("/compact");
    tmux.wait_until(|screen| screen.matches(DONE).count() == 2);
    tmux.send("more");
    assert_has(&tmux.wait_for("Onward."), "Paused.\n\n  ✓ Look");
    let request = model.requests()[3].body.to_string();
    assert!(request.contains("THE GIST") && !request.contains("word899"), "{request}");
}

#[test]
fn the_model_can_be_switched() {
    let models = ["near", "far"]
        .map(|name| (name, ScriptedModel::with(move |_| say(&format!("I am {name}.")))));
    let sandbox = sandbox();
    sandbox.configure(&String::from_iter(models.iter().map(|(name, model)| {
        let url = model.base_url();
        format!("[[deployment]]\nname = '{name}'\napi = 'openai'\nbase_url = '{url}'\nmodel = '{name}-1'\n")
    })));
    let tmux = open(&sandbox, "ibeam --model near");
    tmux.send("who?");
    tmux.wait_for(DONE);
    tmux.send("/model");
    tmux.wait_for("the router chooses");
    tmux.send("far");
    tmux.send("and now?");
    assert_has(&tmux.wait_for("I am far."), "I am near.");
    assert_has(&models[1].1.requests()[0].body.to_string(), "I am near.");
}

#[test]
fn a_conversation_is_found_by_its_words_replayed_and_carried_on() {
    let steps = vec![say("Try the *zebra*."), say("Other."), say("Again."), say("Last.")];
    let (sandbox, model) = scripted(steps);
    for task in ["first task", "second task"] {
        sandbox.ibeam(&["run", task]).succeeded();
    }
    let tmux = open(&sandbox, "ibeam");
    tmux.send("/conv");
    tmux.wait_for("1 of 2");
    tmux.send("ZEBRA");
    tmux.wait_for("› first task\n\nTry the zebra.");
    tmux.send("more");
    tmux.wait_for(DONE);
    assert_has(&model.requests()[2].body.to_string(), "first task");

    let tmux = open(&sandbox, "ibeam resume");
    tmux.wait_for("› more\n\nAgain.");
}

#[test]
fn a_conversation_outlives_its_server() {
    let (sandbox, _model) = scripted(vec![say("Still here.")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.wait_for("Your code stays on this machine");
    sandbox.ibeam(&["stop"]).succeeded();
    tmux.send("go");
    assert_has(&tmux.wait_for(DONE), "› go\n\nStill here.");
}

#[test]
fn a_failure_is_shown_and_the_conversation_goes_on() {
    let refusal = Step::http_error(400, json!({ "error": { "message": "not today" } }));
    let (sandbox, _model) = scripted(vec![refusal, say("Here now.")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("go");
    assert_has(&tmux.wait_for("Enter carries on"), "not today");
    tmux.press(&["Enter"]);
    tmux.wait_for("Here now.");
}

#[test]
fn a_notice_is_given_once_in_a_run() {
    let explore = crate::call("explore", json!({ "task": "look" }));
    let (sandbox, _model) = scripted(vec![explore, say("Found."), say("End.")]);
    let tmux = open(&sandbox, "ibeam");
    tmux.wait_for("Your code stays on this machine");
    sandbox.configure("not toml");
    tmux.send("go");
    assert_eq!(tmux.wait_for(DONE).matches("The last good version").count(), 1);
}

#[test]
fn a_summary_that_fails_leaves_the_conversation_open() {
    let refusal = Step::http_error(400, json!({ "error": { "message": "not today" } }));
    let long = say(&String::from_iter((0..900).map(|it| format!("word{it} "))));
    let steps = vec![long.call("list_files", json!({})), say("Paused."), refusal, say("Onward.")];
    let (sandbox, model) = scripted(steps);
    let tmux = open(&sandbox, "ibeam");
    tmux.send("my task");
    tmux.wait_for(DONE);
    tmux.send("/compact");
    tmux.wait_until(|screen| screen.contains("not today") && screen.contains("Describe a task"));
    tmux.send("more");
    tmux.wait_for("Onward.");
    assert_has(&model.requests()[3].body.to_string(), "my task");
}
