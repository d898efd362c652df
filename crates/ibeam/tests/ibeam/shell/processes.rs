//! Commands end when they should, with all that they started.

use rustix::process::Signal;

use super::*;

#[test]
fn a_time_limit_kills_the_whole_tree_and_keeps_the_output() {
    let time = long_time();
    let tree =
        format!("echo early; trap '' TERM; setsid sleep {time} & sleep {time} & sleep {time}");
    let steps = vec![shell_with(&tree, json!({ "timeout_s": 2 })), shell("echo next")];
    let results = results_of(&sandbox(), steps);
    assert_has(&results[0], "early\n[It ran past its limit of 2 s");
    assert_eq!((&*results[1], sleepers(&time)), ("next", 0));
}

#[test]
fn a_command_returns_when_its_shell_does_and_what_it_left_ends_with_ibeam() {
    let time = long_time();
    let [result] = outputs(&sandbox(), [&format!("sleep {time} & echo ok")]);
    assert_has(&result, "ok\n[What it started is still running, with id 1");
    assert_eq!(sleepers(&time), 0);
}

/// Runs a tree with a process in a session of its own, and sends ibeam a signal meanwhile.
fn check_signal(sandbox: &Sandbox, sent: Signal) {
    let time = long_time();
    let (ibeam, _model) =
        start(sandbox, vec![shell(&format!("setsid sleep {time} & sleep {time}"))]);
    eventually(|| sleepers(&time) == 2);
    signal(ibeam.id(), sent);
    assert_ne!(Outcome::of(ibeam).code, Some(0));
    eventually(|| sleepers(&time) == 0);
}

#[test]
fn nothing_outlives_ibeam_however_it_ends() {
    let mut sandbox = sandbox();
    [Signal::INT, Signal::KILL].into_iter().for_each(|sent| check_signal(&sandbox, sent));
    remove_sandbox(&mut sandbox);
    [Signal::INT, Signal::KILL].into_iter().for_each(|sent| check_signal(&sandbox, sent));
}

#[test]
fn without_a_sandbox_limits_and_leftovers_are_the_same() {
    let (mut sandbox, time) = (sandbox(), long_time());
    remove_sandbox(&mut sandbox);
    let tree = format!("echo early; setsid sleep {time} & sleep {time}");
    let steps = vec![
        shell_with(&tree, json!({ "timeout_s": 2 })),
        shell(&format!("sleep {time} >/dev/null 2>&1 & echo ok")),
        shell("cat; exit 4"),
    ];
    let results = results_of(&sandbox, steps);
    assert_has(&results[0], "early\n[It ran past its limit");
    assert_has(&results[1], "ok\n[What it started is still running");
    assert_eq!((&*results[2], sleepers(&time)), ("[Exit status 4.]", 0));
}

#[test]
fn a_server_is_left_running_reached_polled_and_stopped() {
    let fetch =
        "node -e \"fetch('http://127.0.0.1:8123/page').then(r => r.text()).then(console.log)\"";
    let sandbox = sandbox();
    sandbox.write(
        "serve.js",
        "require('http').createServer((request, reply) => { console.log('got', request.url); reply.end('hello') })
           .listen(8123, '127.0.0.1', () => require('fs').writeFileSync('/tmp/up', ''))",
    );
    let results = results_of(
        &sandbox,
        vec![
            shell_with("node serve.js", json!({ "background": true })),
            // A new hidden file makes a new view, which must be on the same loopback.
            shell("until [ -e /tmp/up ]; do sleep 0.05; done; touch new.key"),
            shell(fetch),
            call("shell_output", json!({ "id": 1, "wait_s": 60 })),
            call("shell_stop", json!({ "id": 1 })),
            shell(fetch),
        ],
    );
    assert_eq!(results[0], "[It is still running, with id 1 for shell_output and shell_stop.]");
    assert_eq!(results[2], "hello");
    assert!(results[3].starts_with("got /page\n[It is still running"), "{results:#?}");
    assert_has(&results[4], "[It was stopped, with all that it started.]");
    assert_has(&results[5], "ECONNREFUSED");
}

#[test]
fn a_background_command_that_has_ended_gives_its_status() {
    let steps = vec![
        shell_with("until [ -e go ]; do sleep 0.05; done; exit 7", json!({ "background": true })),
        shell("touch go"),
        call("shell_output", json!({ "id": 1, "wait_s": 60 })),
    ];
    assert_eq!(results_of(&sandbox(), steps)[2], "[Exit status 7.]");
}

#[test]
fn nothing_waits_for_a_key() {
    let sandbox = sandbox();
    sandbox.commit_all();
    for (key, value) in [
        ("core.pager", "sleep 600"),
        ("core.editor", "sleep 600;"),
        ("user.name", "a"),
        ("user.email", "a@b.invalid"),
    ] {
        git(&sandbox, &["config", key, value]);
    }
    let [log, commit, input, terminal] = outputs(
        &sandbox,
        ["git --paginate log --format=%s", "git commit --allow-empty", "read line", "cat /dev/tty"],
    );
    assert_eq!((&*log, &*input), ("first", "[Exit status 1.]"));
    assert_has(&commit, "empty commit message");
    assert_has(&terminal, "No such device");
}
