//! With the server or the model gone, typing goes on, and Tab comes back by itself.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ibeam_testkit::{Editor, ScriptedModel, Step};
use rustix::process::Signal;
use serde_json::json;

use super::{Desk, FILE, QWEN};
use crate::{assert_has, sandbox, say, server_pid, signal};

/// Each state that Tab has been said to be in, from the first time that it was ready.
fn states(editor: &Editor) -> Vec<String> {
    let all = editor.notifications("ibeam/status");
    let mut states: Vec<_> =
        all.iter().map(|it| it["tab"]["state"].as_str().unwrap().to_owned()).collect();
    states.dedup();
    states.into_iter().skip_while(|state| state != "ready").collect()
}

struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_private_server_that_has_exited_is_started_again_quietly() {
    let mut desk = Desk::new(|_| say("1"));
    desk.editor.wait_for_status("index", "ready");
    desk.open("x = ▮");
    assert_eq!(desk.suggestion(), "1");
    desk.sandbox.ibeam(&["stop"]).succeeded();
    desk.type_keys("y");
    assert_eq!(desk.suggestion(), "1");
    assert_eq!(states(&desk.editor), ["ready"]);
}

#[test]
fn a_shared_servers_outage_is_told_once_and_ends_by_itself() {
    let (host, model) = (sandbox(), ScriptedModel::with(|_| say("1")));
    host.use_model(&model, "openai", QWEN);
    let (server, mut sandbox) = (host.serve(), sandbox());
    let address = server.address;
    sandbox.connect(address, &server.token);
    let mut editor = Editor::ready(&sandbox);
    editor.open(FILE, "python", "x = ▮");
    drop(server);
    for key in ["a", "b", "c"] {
        editor.type_keys(FILE, key);
        assert_eq!(editor.complete(FILE), None);
    }
    assert_has(
        editor.wait_for_status("tab", "down")["message"].as_str().unwrap(),
        &address.to_string(),
    );

    let mut server = Killed(host.spawn(&["serve", "--listen", &address.to_string()]));
    BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    editor.wait_for_status("tab", "ready");
    assert_eq!(editor.complete(FILE).unwrap().1, "1");
    assert_eq!(states(&editor), ["ready", "down", "ready"]);
}

#[test]
fn a_server_that_hangs_holds_up_no_keystroke() {
    let mut desk = Desk::new(|_| say("1"));
    desk.open("x = ▮");
    let pid = server_pid(&desk.sandbox);
    signal(pid, Signal::STOP);
    let asking = desk.editor.ask(FILE);
    desk.type_keys("⌫");
    let reply = desk.editor.wait(asking);
    signal(pid, Signal::CONT);
    assert_eq!(desk.editor.suggestion(FILE, &reply), None);
    assert_eq!(desk.suggestion(), "1");
}

#[test]
fn a_failing_model_is_an_outage_but_one_refused_prompt_is_not() {
    let is_broken = Arc::new(AtomicBool::new(false));
    let broken = is_broken.clone();
    let mut desk =
        Desk::new(move |prompt| match broken.load(Ordering::Relaxed) || prompt.continues("odd") {
            true => Step::http_error(400, json!({ "error": { "message": "no such model" } })),
            false => say("1"),
        });
    desk.open("odd▮");
    assert_eq!(desk.suggestion(), "");
    desk.type_keys(" = ");
    assert_eq!(desk.suggestion(), "1");
    assert_eq!(states(&desk.editor), ["ready"]);

    is_broken.store(true, Ordering::Relaxed);
    desk.type_keys("y");
    assert_eq!(desk.suggestion(), "");
    assert_has(
        desk.editor.wait_for_status("tab", "down")["message"].as_str().unwrap(),
        "no such model",
    );
    is_broken.store(false, Ordering::Relaxed);
    desk.editor.wait_for_status("tab", "ready");
    assert_eq!(desk.suggestion(), "1");
    assert_eq!(states(&desk.editor), ["ready", "down", "ready"]);
}
