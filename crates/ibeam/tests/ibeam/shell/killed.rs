//! The guard holds when ibeam is killed while a command runs.

use std::time::Duration;

use super::*;

fn repository() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(".cursorignore", "private.txt\n");
    sandbox.write("src/private.txt", "marmalade\n");
    sandbox.commit_all();
    sandbox
}

/// Returns once the command has done its part. It then waits for a file named `go`.
fn start_waiting(sandbox: &Sandbox, command: &str) -> (std::process::Child, ScriptedModel) {
    let command = format!("{command}; touch ready; until [ -e go ]; do sleep 0.02; done");
    let started = start(sandbox, vec![shell(&command)]);
    eventually(|| sandbox.read("ready").is_some());
    started
}

/// Waits until what the user makes can no longer be taken for a command's.
fn kill(sandbox: &Sandbox, mut ibeam: std::process::Child) {
    ibeam.kill().unwrap();
    ibeam.wait().unwrap();
    let journals = sandbox.home().join("client/workspaces/*/commands/*");
    let last_line = format!("tail -qn1 {}", journals.display());
    eventually(|| outside(sandbox, &last_line) == "ended\n");
    std::thread::sleep(Duration::from_millis(1100));
}

#[test]
fn the_next_run_first_sets_aside_what_the_command_made_but_not_what_the_user_did_since() {
    let sandbox = repository();
    outside(&sandbox, "ln -s .cursorignore .ibeamignore");
    let command = "echo '!private.txt' > src/.cursorignore; touch -d tomorrow src/.cursorignore; \
        echo '{}' > .mcp.json; rm .ibeamignore; git init -q made; echo x > made/.git/hooks/pre-push";
    let (ibeam, _model) = start_waiting(&sandbox, command);
    kill(&sandbox, ibeam);
    sandbox.write("docs/.cursorignore", "!mine.txt\n");
    outside(&sandbox, "chmod 600 .mcp.json; git init -q mine; echo x > mine/.git/hooks/pre-push");

    let (ibeam, model) = start(&sandbox, vec![read("src/private.txt")]);
    let outcome = Outcome::of(ibeam).succeeded();
    assert!(!model.requests().pop().unwrap().body.to_string().contains("marmalade"));
    for path in ["src/.cursorignore", ".mcp.json", "made/.git/hooks/pre-push"] {
        assert_eq!(sandbox.read(path), None, "{path}");
        assert_has(&outcome.stderr, &format!("{path} was created while a command ran"));
    }
    for path in [".ibeamignore", "docs/.cursorignore", "mine/.git/hooks/pre-push"] {
        assert!(sandbox.read(path).is_some(), "{path}");
    }
}

#[test]
fn a_session_that_lives_or_ended_well_leaves_nothing_to_settle() {
    let sandbox = repository();
    let (ibeam, first) = start_waiting(&sandbox, "echo '!x' > src/.cursorignore");
    let other = ScriptedModel::start(vec![say("Nothing.")]);
    sandbox.use_model(&other, "openai", "");
    sandbox.ibeam(&["ask", "what?"]).succeeded();
    assert!(sandbox.read("src/.cursorignore").is_some(), "it is the first session's to check");
    sandbox.use_model(&first, "openai", "");
    sandbox.write("go", "");
    Outcome::of(ibeam).succeeded();
    assert_eq!(sandbox.read("src/.cursorignore"), None);

    sandbox.write("src/.cursorignore", "!mine.txt\n");
    outputs(&sandbox, ["true"]);
    assert!(sandbox.read("src/.cursorignore").is_some());
}
