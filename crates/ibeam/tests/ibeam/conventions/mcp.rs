use ibeam_testkit::tools::node_modules_with;

use super::*;

pub(super) fn node_modules() -> PathBuf {
    let packages = [
        "@modelcontextprotocol/server-everything@2026.8.31",
        "@modelcontextprotocol/sdk@1.32.3",
        "@modelcontextprotocol/server@2.6.0",
        "@modelcontextprotocol/node@2.1.2",
    ];
    node_modules_with(&packages).join("node_modules")
}

pub(super) fn everything() -> PathBuf {
    node_modules().join("@modelcontextprotocol/server-everything/dist/index.js")
}

pub(super) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ibeam/conventions").join(name)
}

pub(super) fn with_servers(servers: Value) -> Sandbox {
    let sandbox = sandbox();
    write_user(&sandbox, ".cursor/mcp.json", json!({ "mcpServers": servers }).to_string());
    sandbox
}

pub(super) fn mcp(name: &str, arguments: Value) -> Step {
    call(&format!("mcp__{name}"), arguments)
}

/// With patience, for a busy machine.
fn awkward(mut variables: Value) -> Value {
    variables["LOG"] = json!("../log");
    json!({ "command": "node", "args": [fixture("awkward.mjs")], "env": variables, "cwd": "${workspaceFolder}", "startup_timeout_sec": 100 })
}

fn mcp_names(model: &ScriptedModel) -> Vec<String> {
    let names = offered(model).into_iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| name.starts_with("mcp__")).collect()
}

#[test]
fn the_reference_server_works_over_stdio() {
    let server =
        json!({ "command": "node", "args": [everything(), "stdio"], "startup_timeout_sec": 100 });
    let sandbox = with_servers(json!({ "all": server }));
    let steps = vec![
        mcp("all__echo", json!({ "message": "héllo" })),
        mcp("all__get-sum", json!({ "a": 2, "b": 3 })),
        mcp("all__get-sum", json!({ "a": "two" })),
        mcp("all__get-tiny-image", json!({})),
        mcp("all__get-resource-links", json!({ "count": 1 })),
        mcp("all__get-resource-reference", json!({ "resourceType": "Text" })),
        mcp("all__get-resource-reference", json!({ "resourceType": "Blob" })),
        mcp("all__get-structured-content", json!({ "location": "Chicago" })),
        mcp("all__absent", json!({})),
    ];
    let (outcome, first) = run(&sandbox, "go", steps);
    let wanted = [
        "Echo: héllo",
        "is 5",
        "validation",
        "not text: image/png",
        "[A link: demo://",
        "]\nResource 1: This is a plaintext resource",
        "]\nResource 1: This is a base64 blob",
        "temperature",
        "is not available",
    ];
    assert_eq!(results(&outcome).len(), wanted.len());
    results(&outcome).iter().zip(wanted).for_each(|(result, wanted)| assert_has(result, wanted));

    // Remembered tools are the same bytes, and a call still needs leave.
    let echo = || vec![mcp("all__echo", json!({ "message": "again" }))];
    let second = script(&sandbox, echo());
    let refused = sandbox.answering(&["run", "go"], "n\n").succeeded();
    assert_has(&refused.stderr, "Call echo on the MCP server all?");
    assert_has(&tool_messages(&second, 1)[0], "the user refused");
    assert_eq!(json!(offered(&first)).to_string(), json!(offered(&second)).to_string());
    sandbox.ibeam(&["permissions", "deny", "mcp", "mcp__all__*"]).succeeded();
    assert_has(&results(&run(&sandbox, "go", echo()).0)[0], "refused by the user's rule");
}

#[test]
fn each_programs_file_and_variables_are_read_and_given_secrets_stay_hidden() {
    let mut sandbox = sandbox();
    sandbox.set("COLOUR", "green");
    sandbox.set("SERVER", everything().to_str().unwrap());
    let cursor = r#"{"mcpServers": { // Ours
        "cursor": {"command": "node ${env:SERVER}", "envFile": "${workspaceFolder}${/}.env",
                   "env": {"SEEN": "${env:COLOUR}-${workspaceFolderBasename}-${COLOUR}", "PORT": 80},},
        "off": {"command": "false", "disabled": true}}}"#;
    sandbox.write(".cursor/mcp.json", cursor);
    sandbox.write(".env", "# Keys\r\nexport FROM_FILE='a b'\r\nSHOP_TOKEN=plainlooking\r\n");
    let claude = json!({ "command": "node", "args": ["${SERVER}"], "env": { "SEEN": "${COLOUR}-${SIZE:-small}" } });
    write_user(&sandbox, ".claude.json", json!({ "projects": { sandbox.workspace().canonicalize().unwrap().to_str().unwrap(): { "mcpServers": { "claude": claude } } } }).to_string());
    sandbox.write(
        ".mcp.json",
        r#"{"mcpServers": {"unset": {"command": "${NOWHERE}"}, "off2": {"command": "false"}}}"#,
    );
    sandbox.write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["off2"]}"#);
    let codex = format!(
        "model = 'x'\n[mcp_servers.codex]\ncommand = 'node'\nargs = [{:?}]\nenabled_tools = ['echo']",
        everything()
    );
    write_user(&sandbox, ".codex/config.toml", codex);
    sandbox.ibeam(&["trust"]).succeeded();

    let check = sandbox.ibeam(&["setup", "check"]).failed_with("NOWHERE is not set");
    assert_has(&check.stdout, "codex: 1 tool\n  mcp__codex__echo\n");
    assert_lacks(&(check.stdout + &check.stderr), "server off");
    let (outcome, _) = run(
        &sandbox,
        "go",
        vec![mcp("cursor__get-env", json!({})), mcp("claude__get-env", json!({}))],
    );
    let results = results(&outcome);
    for part in
        [r#""green-workspace-${COLOUR}""#, r#""PORT": "80""#, r#""FROM_FILE": "a b""#, "SHOP_TOKEN"]
    {
        assert_has(&results[0], part);
    }
    assert_lacks(&results[0], "plainlooking");
    assert_has(&results[1], r#""green-small""#);
}

#[test]
fn both_generations_work_with_paged_lists_odd_names_and_long_results() {
    for variables in [json!({}), json!({ "MODERN": "1" })] {
        let sandbox = with_servers(json!({ "my db": awkward(variables) }));
        let names = mcp_names(&run(&sandbox, "go", Vec::new()).1);
        let is_safe = |name: &String| {
            name.len() <= 64 && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        assert!(names.len() == 8 && names.iter().all(is_safe), "{names:?}");
        let (outcome, model) =
            run(&sandbox, "go", [0, 1, 6, 4, 2].map(|it| call(&names[it], json!({}))).into());
        let results = results(&outcome);
        assert_eq!(results[..4], ["dotted", "plain", "long", "No such row"]);
        assert!(results[4].len() < 33_000 && results[4].ends_with("more bytes were left out]"));
        assert_eq!(
            offered(&model).last().unwrap()["parameters"],
            json!({ "type": "object", "properties": {} })
        );
    }
}

#[test]
fn a_server_that_crashes_or_hangs_fails_one_call_and_ends_with_the_command() {
    let mut server = awkward(json!({}));
    server["tool_timeout_sec"] = json!(5);
    let sandbox = with_servers(json!({ "db": server }));
    let steps = ["db__crash", "db__hang", "db__a_b"].map(|name| mcp(name, json!({})));
    let results = results(&run(&sandbox, "go", steps.into()).0);
    assert_has(&results[0], "ended during the call");
    assert_has(&results[1], "cancelled after 5 s");
    assert_eq!(results[2], "plain");
    let log = sandbox.read("../log").unwrap();
    assert_has(&log, "hanging\nnotifications/cancelled");
    let pids: Vec<_> = log.lines().filter(|line| line.parse::<u32>().is_ok()).collect();
    assert_eq!(pids.len(), 2);
    eventually(|| !pids.iter().any(|pid| is_running(pid)));
}

#[test]
fn an_interruption_ends_a_call() {
    let sandbox = with_servers(json!({ "db": awkward(json!({})) }));
    let _model = script(&sandbox, vec![mcp("db__hang", json!({}))]);
    let child = sandbox.spawn(&["run", "--yes", "go"]);
    eventually(|| sandbox.read("../log").is_some_and(|log| log.contains("hanging")));
    signal(child.id(), rustix::process::Signal::INT);
    Outcome::of(child).failed_with("interrupted");
    eventually(|| !is_running(sandbox.read("../log").unwrap().lines().next().unwrap()));
}

#[test]
fn a_slow_or_broken_server_holds_up_one_run_at_most() {
    let mut slow = awkward(json!({ "GATE": "../gate" }));
    slow["startup_timeout_sec"] = json!(0.2);
    let broken = json!({ "command": "sh", "args": ["-c", "echo No licence >&2"] });
    let sandbox = with_servers(json!({ "slow": slow, "broken": broken }));
    let (outcome, model) = run(&sandbox, "go", Vec::new());
    assert_has(&notices(&outcome), "without the MCP server slow");
    assert_has(
        &notices(&outcome),
        "broken, of ~/.cursor/mcp.json, failed: it ended without answering; it said: No licence",
    );
    assert!(mcp_names(&model).is_empty());
    assert_lacks(&notices(&run(&sandbox, "go", Vec::new()).0), "server slow");

    sandbox.write("../gate", "");
    assert_has(&sandbox.ibeam(&["setup", "check"]).stdout, "slow: 8 tools");
    std::fs::remove_file(sandbox.workspace().join("../gate")).unwrap();
    assert_eq!(mcp_names(&run(&sandbox, "go", Vec::new()).1).len(), 8);
}

#[test]
fn a_call_that_may_write_is_hooked_checkpointed_and_kept_from_questions() {
    let sandbox = with_servers(json!({ "db": awkward(json!({})) }));
    write_user(
        &sandbox,
        ".cursor/hooks.json",
        r#"{"hooks": {"beforeMCPExecution": [{"command": "cat > heard"}]}}"#,
    );
    let model = script(&sandbox, vec![mcp("db__write", json!({}))]);
    sandbox.ibeam(&["ask", "--yes", "what?"]).succeeded();
    assert!(mcp_names(&model).is_empty());
    assert_has(&tool_messages(&model, 1)[0], "can only read");

    run(&sandbox, "go", vec![mcp("db__write", json!({ "row": 1 }))]);
    assert_has(
        &sandbox.read("../user/.cursor/heard").unwrap(),
        r#""tool_name":"write","mcp_server_name":"db","tool_input":"{\"row\":1}""#,
    );
    assert_eq!(sandbox.read("made.txt").unwrap(), "x");
    sandbox.ibeam(&["undo"]).succeeded();
    assert_eq!(sandbox.read("made.txt"), None);
}
