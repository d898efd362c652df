//! `start` and `terminals`.

use serde_json::json;

use crate::fixture::*;

const FETCH: &str =
    "exec 3<>/dev/tcp/127.0.0.1/8123 && printf 'GET /page HTTP/1.0\\r\\n\\r\\n' >&3 && tail -1 <&3";

#[test]
fn services_are_ready_for_checks_and_the_agent_and_each_environment_has_its_own() {
    let worker = Worker::new();
    let settings = json!({
        "start": "cp source page; echo changed > source",
        "terminals": [
            { "name": "web", "command": "sleep 1; python3 -m http.server 8123 --bind 127.0.0.1" },
            { "name": "docker", "command": "echo no daemon; exit 7" },
        ],
        "ports": [{ "name": "web", "port": 8123 }],
    });
    let settings = settings.to_string();
    let [one, two] =
        ["one", "two"].map(|text| worker.build(&[(CURSOR, &settings), ("source", text)]));
    assert_eq!([one.output(FETCH), two.agent(FETCH)], ["one", "two"]);
    has(
        one.notices(),
        "Terminal docker failed, in a sandbox with no network: no daemon [Exit status 7.]",
    );
    has(one.environment.briefing(), "is running, with id 1.");
    has(one.environment.briefing(), "Ports on 127.0.0.1: 8123.");
    has(one.call("shell_output", json!({ "id": 1 })), "GET /page");
    assert_eq!(one.changes(), "");

    one.agent("setsid sleep 600 &");
    one.environment.shell.close();
    two.environment.shell.close();
    assert_eq!(worker.processes(), [""; 0]);
    has(one.agent("true"), "the shell is closed");
    assert!(one.environment.check("true", &|| false).is_err());
}

#[test]
fn a_start_that_never_ends_is_left_running_and_one_that_fails_skips_the_rest() {
    let worker = Worker::new();
    let server = json!({ "start": "python3 -m http.server 8123 --bind 127.0.0.1" }).to_string();
    assert_eq!(worker.build(&[(CURSOR, &server), ("page", "served")]).output(FETCH), "served");

    let settings = json!({ "postStartCommand": "false", "postAttachCommand": "touch attached" });
    let built = worker.build(&[(".devcontainer.json", &settings.to_string())]);
    has(built.notices(), "`postStartCommand` failed");
    built.complaint("ls attached");
}
