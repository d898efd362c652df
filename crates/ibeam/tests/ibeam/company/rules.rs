//! What an admin can hold a team to.

use super::*;

#[test]
fn a_team_gets_only_its_models_and_no_unattended_work() {
    let site = Site::new();
    let [red, blue] = ["red", "blue"].map(|team| site.token(&["ada", "--team", team]));
    site.admin(&["team", "red", "--model", "typist-*"]);
    site.admin(&["team", "blue", "--unattended", "false"]);
    let replica = site.replica(&[]);
    let (reds, blues) = (client_of(&replica, &red), client_of(&replica, &blue));

    chat(&replica, &red).is(403, "don't allow east");
    assert!(!get(&replica, "/v1/models", &red).text.contains("east"));
    reds.ibeam(&["ask", "what?"]).failed_with("don't allow east");
    blues.ibeam(&["run", "--yes", "take a note"]).failed_with("forbid --yes");
    assert!(site.model.requests().is_empty());
    check_tab(&reds);
    blues.answering(&["run", "take a note"], "y\n").succeeded();
    assert_eq!(blues.read("note.txt").unwrap(), "noted\n");
    assert_has(&blues.ibeam(&["whoami"]).succeeded().stdout, "forbidden");

    site.admin(&["team", "red", "--model", "any"]);
    eventually(|| chat(&replica, &red).status == 200);
}

#[test]
fn a_forbidden_background_run_is_refused_and_audited() {
    let (site, temporal) = (Site::new(), ibeam_testkit::Temporal::start());
    site.configure(&format!("[background]\ntemporal = '{}'", temporal.address()));
    site.admin(&["team", "default", "--unattended", "false"]);
    let replica = site.replica(&[]);
    let client = client_of(&replica, &site.token(&["ada"]));
    client.write("README.md", "# Demo\n");
    client.commit_all();
    client.ibeam(&["bg", "start", "take a note"]).failed_with("forbid --yes and background runs");
    eventually(|| {
        let latest = &site.admin(&["audit", "--limit", "1"])["audit"][0];
        latest["action"] == "start-run" && latest["detail"] == "refused"
    });
}

#[test]
fn an_mcp_server_that_the_team_does_not_allow_never_starts() {
    let site = Site::new();
    site.admin(&["team", "default", "--mcp-server", "touch allowed*"]);
    let replica = site.replica(&[]);
    let client = client_of(&replica, &site.token(&["ada"]));
    let server = |file| json!({ "command": "touch", "args": [file] });
    let servers =
        json!({ "mcpServers": { "one": server("allowed.txt"), "two": server("barred.txt") } });
    client.write(".mcp.json", servers.to_string());
    client.ibeam(&["trust"]).succeeded();
    let said = client.ibeam(&["run", "--yes", "look"]).succeeded().stderr;
    assert_has(&said, "don't allow the MCP server \"two\"");
    assert_eq!(["allowed.txt", "barred.txt"].map(|it| client.read(it).is_some()), [true, false]);
}

#[test]
fn a_revocation_stops_a_conversation_that_is_under_way() {
    let gate = Gate::new();
    let held = gate.clone();
    let site = Site::with(None, move |_| read("README.md").after(&held));
    let (replica, token) = (site.replica(&[]), site.token(&["ada"]));
    let client = client_of(&replica, &token);
    let running = client.spawn(&["ask", "what?"]);
    site.model.wait_for_requests(1);
    site.host.ibeam(&["token", "revoke", "--user", "ada"]).succeeded();
    eventually(|| get(&replica, "/metrics", &token).status == 401);
    gate.open();
    Outcome::of(running).failed_with("has been revoked");
    assert_eq!(site.model.requests().len(), 1);
}
