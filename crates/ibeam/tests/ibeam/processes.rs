use std::io::{Read, Write};

use ibeam_testkit::Gate;

use crate::*;

fn stopped(sandbox: &Sandbox) -> String {
    sandbox.ibeam(&["stop"]).succeeded().stdout
}

#[test]
fn commands_that_start_together_share_one_key_server_and_watcher() {
    let sandbox = sandbox();
    let commands: Vec<_> = (0..6).map(|_| sandbox.spawn(&["search", "backoff"])).collect();
    for command in commands {
        assert_has(&Outcome::of(command).succeeded().stdout, "src/net.py");
    }
    assert_eq!(stopped(&sandbox), "Stopped 2 background processes.\n");
    assert_has(&sandbox.ibeam(&["status"]).succeeded().stdout, "private, not running");
    assert_eq!(stopped(&sandbox), "Nothing was running.\n");
}

#[test]
fn only_the_owner_can_reach_the_key_and_the_sockets() {
    use std::os::unix::fs::PermissionsExt;
    let mut sandbox = sandbox();
    let temporary = tempfile::tempdir().unwrap();
    sandbox.set("TMPDIR", temporary.path().to_str().unwrap());
    sandbox.ibeam(&["index"]).succeeded();
    let sockets = files_below(temporary.path());
    assert_eq!(sockets.len(), 2);
    let key = sandbox.home().join("client/key");
    for path in sockets.iter().map(|socket| socket.parent().unwrap()).chain([key.as_path()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_changed_provider_key_replaces_the_server_but_lets_its_runs_finish() {
    let gate = Gate::new();
    let (mut sandbox, model) = scripted(vec![say("First.").wait(&gate), say("Second.")]);
    sandbox.use_model(&model, "openai", "api_key_env = \"MY_KEY\"");
    sandbox.set("MY_KEY", "one");
    let first = sandbox.spawn(&["ask", "a"]);
    model.wait_for_requests(1);
    sandbox.set("MY_KEY", "two");
    sandbox.ibeam(&["ask", "b"]).succeeded();
    assert_eq!(model.requests()[1].headers["authorization"], "Bearer two");
    gate.open();
    assert_eq!(Outcome::of(first).succeeded().stdout, "First.\n");
    let servers = || ibeam_host::daemon::running(&sandbox.home().join("server/run")).len();
    eventually(|| servers() == 1);
}

#[test]
fn a_shared_server_needs_a_token_for_all_but_its_health() {
    let (host, mut client) = (sandbox(), sandbox());
    let server = host.serve();
    let status_of = |path: &str| {
        let mut stream = std::net::TcpStream::connect(server.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response[9..12].to_owned()
    };
    assert_eq!(
        [status_of("/healthz"), status_of("/"), status_of("/metrics")],
        ["200", "401", "401"]
    );
    for (token, message) in [("", "needs a token"), ("wrong", "does not know this token")] {
        client.connect(server.address, token);
        client.ibeam(&["index"]).failed_with(message);
        client.ibeam(&["ask", "x"]).failed_with(message);
    }
    client.connect(server.address, &server.token);
    client.ibeam(&["index"]).succeeded();
    assert!(!client.home().join("server").exists());
    let stored = std::fs::read(host.home().join("server/accounts.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&server.token));
}

#[test]
fn a_team_that_shares_a_key_shares_an_index() {
    let (host, mut first, mut second) = (sandbox(), sandbox(), sandbox());
    let server = host.serve();
    git(&first, &["init", "-q"]);
    git(&first, &["add", "."]);
    git(&first, &["commit", "-qm", "first"]);
    git(&second, &["clone", "-q", first.workspace().to_str().unwrap(), "clone"]);
    first.connect(server.address, &server.token);
    first.ibeam(&["index"]).succeeded();
    second.set("IBEAM_KEY", first.ibeam(&["key", "export"]).succeeded().stdout);
    let outsider = host.ibeam(&["token", "create", "guest", "--team", "other"]).succeeded().stdout;
    for (token, sent) in [(&server.token, 0), (&outsider, 2)] {
        second.connect(server.address, token);
        let report = second.ibeam(&["-C", "clone", "index", "--json"]).succeeded().json();
        assert_eq!(report["files_sent"], sent);
    }
}

#[test]
fn code_never_crosses_a_network_unencrypted() {
    let mut sandbox = sandbox();
    sandbox.ibeam(&["serve", "--listen", "0.0.0.0:0"]).failed_with("not a loopback address");
    sandbox.set("IBEAM_SERVER", "http://ibeam.invalid");
    sandbox.ibeam(&["index"]).failed_with("use https://");
}
