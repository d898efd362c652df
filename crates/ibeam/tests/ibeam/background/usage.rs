//! Mistakes that are caught before anything is stored or started.

use super::*;

#[test]
fn wrong_usage_names_the_argument() {
    let sandbox = sandbox();
    for (arguments, named) in [
        (&["bg", "start"][..], "<TASK>"),
        (&["bg", "start", " \n"], "it is empty"),
        (&["bg", "start", "--attempts", "0", "x"], "--attempts"),
        (&["bg", "start", "--attempts", "9", "x"], "1..=8"),
        (&["bg", "start", "--repairs", "11", "x"], "--repairs"),
        (&["bg", "start", "--check", "", "x"], "--check"),
        (&["bg", "start", "--credential", "NAME=value", "x"], "give only a variable's name"),
        (&["bg", "revise", "0123", " "], "it is empty"),
        (&["bg", "wait"], "<ID>"),
    ] {
        let outcome = sandbox.ibeam(arguments);
        assert_eq!(outcome.code, Some(2), "{outcome:#?}");
        assert_has(&outcome.stderr, named);
    }
}

#[test]
fn a_run_that_could_not_work_is_refused_with_a_next_step() {
    let (mut sandbox, _model) = scripted(Vec::new());
    sandbox.set("SHORT", "1234");
    let start = |options: &[&str]| sandbox.ibeam(&[&["bg", "start", "do it"], options].concat());
    start(&[]).failed_with("run `git init`");
    sandbox.git(&["init", "--quiet"]);
    start(&[]).failed_with("has no commit");
    sandbox.commit_all();
    start(&["--credential", "UNSET"]).failed_with("\"UNSET\" is not set");
    start(&["--credential", "SHORT"]).failed_with("too short");
    start(&["--model", "other"]).failed_with("use one of:\n  scripted");
    let large = std::fs::File::create(sandbox.workspace().join("large.bin")).unwrap();
    large.set_len(501 << 20).unwrap();
    start(&[]).failed_with("such as large.bin, come to over 500 MiB");
    sandbox.write(".cursor/environment.json", "{\n  \"install\": oops\n}");
    start(&[]).failed_with(".cursor/environment.json");

    assert_eq!(sandbox.ibeam(&["bg", "list", "--all", "--json"]).succeeded().json(), json!([]));
    for command in ["status", "logs", "approve", "cancel", "wait", "remove"] {
        for id in ["0123456789ab", "../x", ""] {
            sandbox.ibeam(&["bg", command, id]).failed_with("there is no run");
        }
    }
    assert!(!sandbox.home().join("server/temporal").exists());
}
