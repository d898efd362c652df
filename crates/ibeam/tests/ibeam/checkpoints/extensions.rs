//! Undo of what MCP tools and hooks change.

use super::{listing, shell};
use crate::*;

/// Gives the calls' results.
#[track_caller]
fn check(sandbox: &Sandbox, steps: Vec<Step>) -> Vec<String> {
    sandbox.ibeam(&["trust"]).succeeded();
    let before = listing(&sandbox.workspace());
    let results = results_of(sandbox, steps);
    let after = listing(&sandbox.workspace());
    assert_eq!(sandbox.read("src/net.py"), None, "{results:?}");
    for (verb, want) in [("undo", &before), ("redo", &after), ("undo", &before)] {
        let outcome = sandbox.ibeam(&[verb]).succeeded();
        assert!(listing(&sandbox.workspace()) == *want, "{verb}: {outcome:#?}");
    }
    results
}

#[test]
fn what_an_mcp_tool_changed_is_undone_even_if_its_server_died() {
    for (tool, result) in [("tidy", "tidied"), ("crash", "Out of luck")] {
        let sandbox = sandbox();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ibeam/checkpoints/tidy.mjs");
        let server = json!({ "command": "node", "args": [script], "cwd": "${workspaceFolder}", "startup_timeout_sec": 100 });
        sandbox.write(".cursor/mcp.json", json!({ "mcpServers": { "it": server } }).to_string());
        let results = check(&sandbox, vec![call(&format!("mcp__it__{tool}"), json!({}))]);
        assert_has(&results[0], result);
    }
}

#[test]
fn what_the_hooks_of_a_call_changed_is_undone_with_it() {
    let damage = "rm -r src; echo formatted >> README.md; touch made";
    let edit = || replace("README.md", "small", "big");
    for (event, ending, step) in [
        ("preToolUse", "", edit()),
        ("afterFileEdit", "", edit()),
        ("postToolUseFailure", "", replace("README.md", "absent", "x")),
        ("beforeShellExecution", "; exit 2", shell("true")),
        ("afterShellExecution", "", shell("echo more >> README.md")),
    ] {
        let sandbox = sandbox();
        let hooks = json!({ event: [{ "command": format!("{damage}{ending}") }] });
        sandbox.write(".cursor/hooks.json", json!({ "version": 1, "hooks": hooks }).to_string());
        check(&sandbox, vec![step]);
    }
}
