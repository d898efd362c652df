use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::*;

#[test]
fn the_reading_tools_give_paths_and_line_numbers() {
    let sandbox = sandbox();
    sandbox.write("odd name/é \"x\".py", "\u{feff}one\r\n\ttwo\r\nthree");
    sandbox.ibeam(&["index"]).succeeded();
    let results = results_of(
        &sandbox,
        vec![
            call("list_files", json!({})),
            call("list_files", json!({ "glob": "*.py" })),
            call("list_files", json!({ "glob": "src/" })),
            call("grep", json!({ "pattern": "^\\ttwo$|Demo", "glob": "*.py" })),
            call(
                "read_file",
                json!({ "path": "odd name/é \"x\".py", "start_line": 1, "end_line": 2 }),
            ),
            call("search_code", json!({ "query": "retry a download" })),
        ],
    );
    assert_eq!(results[0], "README.md\nodd name/é \"x\".py\nsrc/net.py");
    assert_eq!(results[1], "odd name/é \"x\".py\nsrc/net.py");
    assert_eq!(results[2], "src/net.py");
    assert_eq!(results[3], "odd name/é \"x\".py:2:\ttwo");
    assert_eq!(results[4], "1\tone\n2\t\ttwo\n[Lines 1 to 2 of 3.]");
    assert!(
        results[5].starts_with("src/net.py:1-3 of 3\n1\tdef fetch_with_retries"),
        "{}",
        results[5]
    );
}

#[test]
fn a_bad_call_gets_an_error_that_the_model_can_act_on() {
    let results = results_of(
        &sandbox(),
        vec![
            read("missing.py"),
            call("read_file", json!({ "path": "README.md", "start_line": 9 })),
            call("grep", json!({ "pattern": "(" })),
            call("teleport", json!({})),
            Step::new().raw_call("write_file", "{\"path\": oops}"),
            replace("src/net.py", "attempts", "tries"),
        ],
    );
    let expected = [
        "does not exist",
        "lines 1 to 3",
        "regular expression",
        "search_code",
        "not run",
        "line 3",
    ];
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_eq!(results.len(), expected.len());
}

#[test]
fn a_write_keeps_every_byte_and_mode_that_it_does_not_change() {
    let sandbox = sandbox();
    let script = sandbox.workspace().join("run.sh");
    sandbox.write("run.sh", b"\xef\xbb\xbf# a\xf1o\r\n\techo 1\r\necho 2");
    std::fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    symlink("run.sh", sandbox.workspace().join("link")).unwrap();
    results_of(
        &sandbox,
        vec![
            replace("link", "echo 1\necho 2", "echo 1\necho 3"),
            read("run.sh"),
            write("run.sh", "# a\u{fffd}o\n\techo 1\n\techo new\necho 3\n"),
        ],
    );
    let expected = b"\xef\xbb\xbf# a\xf1o\r\n\techo 1\r\n\techo new\r\necho 3";
    assert_eq!(std::fs::read(&script).unwrap(), expected);
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(sandbox.workspace().join("link").is_symlink());
}

#[test]
fn a_file_is_overwritten_only_once_all_of_it_has_been_read() {
    let sandbox = sandbox();
    let part = |start, end| {
        call("read_file", json!({ "path": "README.md", "start_line": start, "end_line": end }))
    };
    let results = results_of(
        &sandbox,
        vec![
            write("README.md", "one\n"),
            part(3, 3),
            write("README.md", "two\n"),
            part(1, 2),
            write("README.md", "three\n"),
            write("README.md", "four\n"),
        ],
    );
    assert_has(&results[0], "have not read");
    assert_has(&results[2], "have not read");
    assert_eq!(results[4..], ["Done.", "Done."]);
    assert_eq!(sandbox.read("README.md").unwrap(), "four\n");
}

#[test]
fn a_change_made_while_the_user_is_being_asked_is_kept() {
    let (sandbox, model) = scripted(vec![replace("README.md", "small", "big"), say("Oh.")]);
    let mut run = sandbox.spawn(&["run", "--json", "go"]);
    let mut events = std::io::BufRead::lines(std::io::BufReader::new(run.stdout.as_mut().unwrap()));
    events.find(|line| line.as_ref().unwrap().contains("\"diff\"")).unwrap().unwrap();
    sandbox.write("README.md", "mine, and small\n");
    std::io::Write::write_all(run.stdin.as_mut().unwrap(), b"y\n").unwrap();
    Outcome::of(run).succeeded();
    assert_eq!(sandbox.read("README.md").unwrap(), "mine, and small\n");
    assert_has(&tool_messages(&model, 1)[0], "changed by someone else");
    sandbox.ibeam(&["undo"]).failed_with("nothing to undo");
}

#[test]
fn an_edit_from_memory_never_undoes_what_the_user_changed_since() {
    let (gate, written) = (ibeam_testkit::Gate::new(), "def old():\n    return 1\n");
    let model = ScriptedModel::start(vec![
        write("a.py", written),
        replace("a.py", written, &written.replace('1', "2")).wait(&gate),
        write("a.py", &written.replace('1', "2")),
        replace("a.py", "return 1", "return 2"),
        say("Finished."),
    ]);
    let sandbox = sandbox();
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    let run = sandbox.spawn(&["run", "--yes", "--json", "go"]);
    model.wait_for_requests(2);
    sandbox.write("a.py", written.replace("old", "renamed"));
    gate.open();
    let results = results(&Outcome::of(run).succeeded());
    assert_has(&results[1], "line 1 is \"def renamed():\"");
    assert_has(&results[2], "have not read");
    assert_eq!(sandbox.read("a.py").unwrap(), "def renamed():\n    return 2\n");
}

#[test]
fn a_whole_file_with_a_comment_for_the_rest_is_refused() {
    let sandbox = sandbox();
    let lazy = "def fetch_with_retries(url):\n    # ... the rest is unchanged ...\n";
    let results = results_of(&sandbox, vec![read("src/net.py"), write("src/net.py", lazy)]);
    assert_has(&results[1], "stands for code left out");
    assert_eq!(sandbox.read("src/net.py").unwrap(), RETRY_PY);
}

#[test]
fn a_path_outside_the_workspace_is_refused() {
    let sandbox = sandbox();
    sandbox.write("../outside.txt", "private\n");
    let outside = sandbox.workspace().join("../outside.txt").canonicalize().unwrap();
    symlink("..", sandbox.workspace().join("up")).unwrap();
    symlink("../made.txt", sandbox.workspace().join("dangling")).unwrap();
    let results = results_of(
        &sandbox,
        vec![
            read("../outside.txt"),
            read(outside.to_str().unwrap()),
            read("up/outside.txt"),
            write("dangling", "x"),
            replace("src/../../outside.txt", "private", "x"),
            call("delete_file", json!({ "path": "up/outside.txt" })),
        ],
    );
    results.iter().for_each(|result| assert_has(result, "outside the workspace"));
    assert_eq!(sandbox.read("../outside.txt").unwrap(), "private\n");
    assert_eq!(sandbox.read("../made.txt"), None);
}

#[test]
fn the_agent_cannot_loosen_its_own_guard() {
    let mut sandbox = sandbox();
    git(&sandbox, &["init", "-q"]);
    git(&sandbox, &["config", "core.hooksPath", "hooks"]);
    sandbox.write(".cursorignore", "vault.txt\n");
    let steps = vec![
        replace(".cursorignore", "vault.txt", "other"),
        call("delete_file", json!({ "path": ".cursorignore" })),
        write("src/.ibeamignore", "!*"),
        write(".cursor/mcp.json", "{}"),
        replace(".git/config", "[core]", "[core]\nfsmonitor = x"),
        write(".git/hooks/pre-commit", "x"),
        write("hooks/pre-commit", "x"),
        replace("home/config.toml", "false", "true"),
        write("home/prompts/system.j2", "x"),
        read("home/client/key"),
        write("home/worker/environments/tool", "x"),
        say("All refused."),
    ];
    let model = ScriptedModel::start(steps);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    sandbox.write("home/config.toml", sandbox.read("../home/config.toml").unwrap());
    sandbox.set("IBEAM_HOME", sandbox.workspace().join("home").to_str().unwrap());

    let run = sandbox.answering(&["run", "--yes", "--json", "go"], &"y\n".repeat(9)).succeeded();
    let results = run.events("tool_result");
    assert_eq!(results.iter().filter(|result| result["is_error"] == true).count(), 11);
    assert_eq!(sandbox.read(".cursorignore").unwrap(), "vault.txt\n");
    assert!(!sandbox.read(".git/config").unwrap().contains("fsmonitor"));
}
