//! What commands that were left running change when no call is waiting for them.

use ibeam_testkit::{Gate, Tmux};

use super::{listing, repository, shell, state};
use crate::*;

/// Signals go in a folder that git ignores, so that they are no part of a checkpoint.
fn workspace() -> Sandbox {
    let sandbox = repository();
    sandbox.write("build/keep", "");
    sandbox
}

fn on_signal(name: &str, command: &str) -> String {
    format!("until [ -e build/{name} ]; do sleep 0.02; done; {command}; touch build/{name}-done")
}

fn set_off(sandbox: &Sandbox, name: &str) {
    sandbox.write(&format!("build/{name}"), "");
    eventually(|| sandbox.read(&format!("build/{name}-done")).is_some());
}

fn background(command: &str) -> Step {
    call("shell", json!({ "command": command, "background": true }))
}

fn use_script(sandbox: &Sandbox, steps: Vec<Step>) -> ScriptedModel {
    let model = ScriptedModel::start(steps);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    model
}

/// Runs a task of `start` and `later`, between which the command gets the signal `go`.
fn run_across_a_gap(sandbox: &Sandbox, start: Step, mut later: Vec<Step>) {
    let gate = Gate::new();
    later.push(say("Finished."));
    let next = later.remove(0).after(&gate);
    let model = use_script(sandbox, [start, next].into_iter().chain(later).collect());
    let child = sandbox.spawn(&["run", "--yes", "do it"]);
    model.wait_for_requests(2);
    set_off(sandbox, "go");
    gate.open();
    Outcome::of(child).succeeded();
}

/// An open conversation whose one task has ended.
fn after_a_task(sandbox: &Sandbox, mut steps: Vec<Step>) -> (Tmux, ScriptedModel) {
    steps.push(say("Finished."));
    let model = use_script(sandbox, steps);
    let tmux = Tmux::start(sandbox, 80, 24);
    tmux.send(&format!("{PROGRAM} --yes"));
    tmux.wait_for("? for help");
    tmux.send("do it");
    tmux.wait_for("Done in");
    (tmux, model)
}

#[test]
fn what_is_destroyed_between_calls_or_after_the_last_comes_back() {
    let damage = on_signal("go", "git clean -fdq; rm -r src; echo lost > README.md; touch made");
    let cases = [
        (shell(&format!("({damage}) &")), vec![]),
        (background(&format!("{damage}; sleep 600")), vec![shell("echo more >> README.md")]),
        (background(&damage), vec![replace("README.md", "lost", "found")]),
    ];
    for (start, later) in cases {
        let sandbox = workspace();
        sandbox.write("notes/untracked.txt", "only here\n");
        let covered = || {
            let mut files = listing(&sandbox.workspace());
            files.retain(|path, _| !path.starts_with(sandbox.workspace().join("build")));
            files
        };
        let before = covered();
        run_across_a_gap(&sandbox, start, later);
        let after = covered();
        assert_eq!(sandbox.read("notes/untracked.txt"), None);
        for (verb, want) in [("undo", &before), ("redo", &after), ("undo", &before)] {
            let outcome = sandbox.ibeam(&[verb]).succeeded();
            assert!(covered() == *want, "{verb}: {outcome:#?}");
        }
        sandbox.ibeam(&["undo"]).failed_with("nothing to undo");
    }
}

#[test]
fn an_edit_beside_a_running_command_is_taken_out_once() {
    let sandbox = sandbox();
    sandbox.write("list", "a\nb\nc\n");
    results_of(&sandbox, vec![background("echo up; sleep 600"), replace("list", "b\n", "b\nx\n")]);
    sandbox.write("list", "a\nb\nx\nx\nc\nmine\n");
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("list").unwrap(), "a\nb\nx\nc\nmine\n");
}

#[test]
fn between_tasks_deletions_are_undone_and_other_changes_stay() {
    let sandbox = workspace();
    sandbox.write("notes.txt", "only here\n");
    let (first, second) = (on_signal("go", "rm -r src"), on_signal("again", "rm notes.txt"));
    let server = background(&format!("echo up; {first}; {second}; sleep 600"));
    let _open = after_a_task(&sandbox, vec![server, write("agents.txt", "x\n")]);
    sandbox.write("README.md", "mine\n");
    sandbox.write("mine.txt", "new\n");
    set_off(&sandbox, "go");

    let undo = sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(undo.stdout, "Removed agents.txt\nRestored src/net.py\n");
    assert_eq!(sandbox.read("README.md").unwrap(), "mine\n");
    assert_eq!(sandbox.read("mine.txt").unwrap(), "new\n");
    let copy = undo.stderr.split_once("README.md: its earlier text is in ").unwrap().1;
    assert_has(&std::fs::read_to_string(copy.trim()).unwrap(), "A small project");

    // The undo's own work is not blamed on the command, and what that does next is still covered.
    sandbox.ibeam(&["undo"]).failed_with("nothing to undo");
    set_off(&sandbox, "again");
    assert_eq!(sandbox.ibeam(&["undo"]).succeeded().stdout, "Restored notes.txt\n");
}

#[test]
fn once_the_command_has_ended_changes_are_the_users_again() {
    let sandbox = workspace();
    let command = format!("echo up; {}", on_signal("go", "echo lost > README.md"));
    let _open = after_a_task(&sandbox, vec![background(&command)]);
    set_off(&sandbox, "go");
    let running = state(&sandbox).join("checkpoints/v1/running");
    eventually(|| running.read_dir().unwrap().count() == 0);
    std::fs::remove_dir_all(sandbox.workspace().join("src")).unwrap();

    let undo = sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(undo.stdout, "");
    assert_has(&undo.stderr, "README.md: its earlier text is in ");
    assert_eq!(sandbox.read("src/net.py"), None);
}
