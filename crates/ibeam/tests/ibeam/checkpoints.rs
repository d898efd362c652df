//! Undo of what commands change.

mod background;
mod crashes;
mod extensions;
mod rewind;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use crate::*;

fn shell(command: &str) -> Step {
    call("shell", json!({ "command": command }))
}

/// One task, of one command, which must succeed.
#[track_caller]
fn run(sandbox: &Sandbox, command: &str) {
    let results = results_of(sandbox, vec![shell(&format!("set -e; {command}; echo it-worked"))]);
    assert_has(&results[0], "it-worked");
}

fn as_user(sandbox: &Sandbox, script: &str) {
    let mut shell = sandbox.command_for(Path::new("sh"));
    Outcome::of(shell.args(["-ec", script]).spawn().unwrap()).succeeded();
}

fn state(sandbox: &Sandbox) -> PathBuf {
    sandbox.home().join("client/workspaces").read_dir().unwrap().next().unwrap().unwrap().path()
}

fn repository() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(".gitignore", "build/\n*.log\n.env\n");
    for arguments in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "first"]] {
        git(&sandbox, arguments);
    }
    sandbox
}

/// The mode and the bytes of all that is below `folder`, except for git's data.
fn listing(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let entries = paths.filter(|path| !path.ends_with(".git")).flat_map(|path| {
        let about = path.symlink_metadata().unwrap();
        let bytes = match path.read_link() {
            Ok(target) => target.into_os_string().into_vec(),
            Err(_) => std::fs::read(&path).unwrap_or_default(),
        };
        let below = if about.is_dir() { listing(&path) } else { BTreeMap::new() };
        below.into_iter().chain([(path, (about.mode(), bytes))])
    });
    entries.collect()
}

/// Undo must take the workspace back exactly, and redo forward again.
#[track_caller]
fn check(sandbox: &Sandbox, command: &str) {
    let before = listing(&sandbox.workspace());
    run(sandbox, command);
    let after = listing(&sandbox.workspace());
    assert!(before != after, "{command} changed nothing");
    for (verb, want) in [("undo", &before), ("redo", &after), ("undo", &before)] {
        let outcome = sandbox.ibeam(&[verb]).succeeded();
        assert!(listing(&sandbox.workspace()) == *want, "{verb} of {command}: {outcome:#?}");
    }
}

#[test]
fn every_kind_of_change_is_undone_and_redone_inside_git_and_outside() {
    for sandbox in [sandbox(), repository()] {
        sandbox.write("data/image.bin", [0, 255, 1, 254].repeat(600_000));
        sandbox.write("data/table.csv", b"\xef\xbb\xbfa,\xf1\r\n");
        as_user(
            &sandbox,
            "ln -s README.md link; mkdir empty; chmod 750 src/net.py empty; echo odd > \"$(printf 'a\\377 \\nb')\"",
        );
        check(&sandbox, "echo more >> README.md; mkdir -p new/er; echo x > new/er/file");
        check(&sandbox, "mv src lib; echo more >> lib/net.py; mv README.md data/table.csv");
        check(&sandbox, "chmod 644 src/net.py; chmod 700 data; ln -sfn src link");
        check(&sandbox, "rm -r src link README.md; ln -s data src; mkdir README.md; echo x > link");
        check(&sandbox, "rm -rf ./*");
    }
}

#[test]
fn uncommitted_work_comes_back_after_a_hard_reset_or_a_clean() {
    let sandbox = repository();
    sandbox.write("build/kept.txt", "committed\n");
    git(&sandbox, &["add", "-f", "build/kept.txt"]);
    git(&sandbox, &["commit", "-qm", "second"]);
    sandbox.write("build/kept.txt", "ignored, yet tracked\n");
    sandbox.write("README.md", "not committed\n");
    sandbox.write("notes/untracked.txt", "only here\n");
    sandbox.write("node_modules/patched/index.js", "not indexed, not ignored\n");
    check(&sandbox, "git reset --hard");
    check(&sandbox, "git clean -fd");
}

#[test]
fn checkpoints_and_undo_leave_all_of_gits_data_alone_and_fire_no_hook() {
    let sandbox = repository();
    sandbox.write("README.md", "stashed\n");
    git(&sandbox, &["stash", "-q"]);
    sandbox.write("README.md", "staged\r\n");
    git(&sandbox, &["add", "."]);
    let fired = sandbox.home().join("fired");
    let hooks = "post-index-change post-checkout reference-transaction spy";
    as_user(
        &sandbox,
        &format!(
            "for it in {hooks}; do printf '#!/bin/sh\\ntouch {fired:?}\\n' > .git/hooks/$it; chmod +x .git/hooks/$it; done
             git config core.fsmonitor .git/hooks/spy; git config filter.spy.clean .git/hooks/spy
             git config core.autocrlf true; echo '* filter=spy' > .gitattributes"
        ),
    );
    let gits_data = listing(&sandbox.workspace().join(".git"));
    check(&sandbox, "echo edited > README.md; rm -r src");
    assert!(listing(&sandbox.workspace().join(".git")) == gits_data);
    assert!(!fired.exists());
}

#[test]
fn a_moved_head_is_reported_and_left() {
    let sandbox = repository();
    let head = || sandbox.read(".git/logs/HEAD").unwrap();
    let first = head()[41..53].to_owned();
    run(&sandbox, "echo new > README.md; git -c user.name=a -c user.email=a@b commit -qam second");
    let moved = head();
    let undo = sandbox.ibeam(&["undo"]).succeeded();
    assert_has(&undo.stderr, &format!("moved git's HEAD, which was at {first}"));
    assert_has(&sandbox.read("README.md").unwrap(), "A small project.");
    assert_eq!(head(), moved);
}

#[test]
fn ignored_files_are_neither_restored_nor_removed() {
    let sandbox = repository();
    sandbox.write("build/old.o", "old");
    sandbox.write("mine.log", "mine");
    run(&sandbox, "echo new > build/new.o; echo new > build/old.o");
    sandbox.ibeam(&["undo"]).failed_with("nothing to undo");

    // They come into view, and one that was in view is ignored: none was made or lost.
    run(&sandbox, "echo src/ > .gitignore");
    assert_eq!(sandbox.ibeam(&["undo"]).succeeded().stdout, "Restored .gitignore\n");
    assert_eq!(sandbox.read("mine.log").unwrap(), "mine");
    check(&sandbox, "rm -r src");
}

#[test]
fn hidden_files_come_back_and_nothing_of_them_is_sent() {
    let sandbox = repository();
    sandbox.write(".ibeamignore", "vault/\n");
    sandbox.write("vault/plans.txt", "moonshot\n");
    sandbox.write(".env", "PASSWORD=swordfish\n");
    let wait = shell("touch begun; while [ ! -e go ]; do sleep 0.02; done");
    let model = ScriptedModel::start(vec![wait, say("Done."), say("I see.")]);
    sandbox.use_model(&model, "openai", "");
    let command = sandbox.spawn(&["run", "--yes", "do it"]);
    // As a command would where there is no sandbox.
    eventually(|| sandbox.read("begun").is_some());
    as_user(&sandbox, "rm -r .env vault; touch go");
    Outcome::of(command).succeeded();

    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("vault/plans.txt").unwrap(), "moonshot\n");
    assert_eq!(sandbox.read(".env").unwrap(), "PASSWORD=swordfish\n");
    sandbox.ibeam(&["resume", "-m", "and now?"]).succeeded();
    let sent = json!(messages(&model, 2)).to_string();
    assert_has(&sent, "The user undid your latest changes to begun, go, 2 not named here.");
    assert!(!["moonshot", "swordfish", "plans.txt"].iter().any(|it| sent.contains(it)));
}

#[test]
fn a_file_past_the_limit_is_named_at_once_and_never_removed() {
    let sandbox = sandbox();
    let huge = std::fs::File::create(sandbox.workspace().join("huge.bin")).unwrap();
    huge.set_len(ibeam_tools::MAX_KEPT_BYTES + 1).unwrap();
    let model =
        ScriptedModel::start(vec![shell("mv huge.bin moved.bin; rm README.md"), say("Done.")]);
    sandbox.use_model(&model, "openai", "");
    let run = sandbox.ibeam(&["run", "--yes", "do it"]).succeeded();
    assert_has(&run.stderr, "and 1 more can't be undone");
    let undo = sandbox.ibeam(&["undo"]).failed_with("over 64 MiB");
    assert_eq!(undo.stdout, "Restored README.md\n");
    assert!(sandbox.workspace().join("moved.bin").exists());
}

#[test]
fn the_users_lines_and_files_are_spared_before_between_and_after() {
    let sandbox = sandbox();
    sandbox.write("list", "one\ntwo\nthree\n");
    let gate = ibeam_testkit::Gate::new();
    let steps = vec![
        shell("sed s/one/ONE/ list > new; mv new list; mkdir made; touch made/its"),
        replace("list", "three", "THREE").after(&gate),
        shell("echo four >> list"),
        say("Done."),
    ];
    let model = ScriptedModel::start(steps);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    let command = sandbox.spawn(&["run", "--yes", "do it"]);
    model.wait_for_requests(2);
    sandbox.write("list", "ONE\nbetween\ntwo\nthree\n");
    sandbox.write("made/mine", "mine");
    gate.open();
    Outcome::of(command).succeeded();
    as_user(&sandbox, "echo after >> list; chmod 600 list");

    let undo = sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(undo.stdout, "Restored list, keeping the edits made since\nRemoved made/its\n");
    assert_eq!(sandbox.read("list").unwrap(), "one\nbetween\ntwo\nthree\nafter\n");
    assert_eq!(sandbox.workspace().join("list").metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(sandbox.read("made/mine").unwrap(), "mine");

    sandbox.write("list", "one\nbetween\n2\nthree\nafter\n");
    sandbox.ibeam(&["redo"]).succeeded();
    assert_eq!(sandbox.read("list").unwrap(), "ONE\nbetween\n2\nTHREE\nfour\nafter\n");
}

#[test]
fn an_undo_that_is_tried_again_merges_nothing_twice() {
    let sandbox = sandbox();
    sandbox.write("list", "x\nx\nend\n");
    run(&sandbox, "printf 'x\\nx\\nx\\nend\\n' > list; echo agent > README.md");
    sandbox.write("list", "mine\nx\nx\nx\nend\nmine\n");
    sandbox.write("README.md", "mine\n");
    for _ in 0..2 {
        sandbox.ibeam(&["undo"]).failed_with("README.md was changed");
        assert_eq!(sandbox.read("list").unwrap(), "mine\nx\nx\nend\nmine\n");
    }
    sandbox.ibeam(&["redo"]).succeeded();
    assert_eq!(sandbox.read("list").unwrap(), "mine\nx\nx\nx\nend\nmine\n");
    sandbox.ibeam(&["redo"]).failed_with("nothing to redo");
}

#[test]
fn undo_never_writes_through_a_link() {
    let sandbox = sandbox();
    run(&sandbox, "rm src/net.py");
    as_user(&sandbox, "rmdir src; mkdir ../outside; ln -s ../outside src");
    sandbox.ibeam(&["undo"]).failed_with("src is no longer a folder");
    assert!(listing(&sandbox.workspace().join("../outside")).is_empty());
}

#[test]
fn a_flood_of_events_loses_no_change() {
    let sandbox = sandbox();
    // More names than the watcher holds on to, each gone before it could be indexed.
    let flood = "for n in $(seq 21); do seq ${n}000 ${n}999 | xargs touch; rm [0-9]*; done";
    check(&sandbox, &format!("rm README.md; {flood}; echo x >> src/net.py"));
}

#[test]
fn changes_are_found_when_no_event_can_be_trusted() {
    let sandbox = sandbox();
    run(&sandbox, "true");
    std::fs::remove_dir_all(state(&sandbox).join("markers")).unwrap();
    // A write under another name raises no event here.
    as_user(&sandbox, "ln README.md ../other; echo mine >> ../other");
    check(&sandbox, "echo its > README.md; rm -r src");
}

#[test]
fn a_command_does_not_run_if_no_checkpoint_can_be_written() {
    let sandbox = sandbox();
    sandbox.ibeam(&["index"]).succeeded();
    std::fs::write(state(&sandbox).join("checkpoints"), "in the way").unwrap();
    let results = results_of(&sandbox, vec![shell("rm README.md")]);
    assert_has(&results[0], "nothing was run, since it could not have been undone");
    assert!(sandbox.read("README.md").is_some());
}

#[test]
fn only_a_task_that_may_write_has_the_workspace_copied_and_it_does_so_unasked() {
    let (sandbox, _model) = scripted(vec![say("An answer."), say("Nothing to do.")]);
    sandbox.ibeam(&["ask", "what is this?"]).succeeded();
    let pack = state(&sandbox).join("checkpoints/v1/baseline/pack-0");
    assert!(!pack.exists());
    sandbox.ibeam(&["run", "do it"]).succeeded();
    eventually(|| pack.metadata().is_ok_and(|pack| pack.len() > 0));
}
