//! Tab on the real engine, which `cargo test --workspace` builds beside `ibeam`.

use std::path::Path;

use crate::*;

const FALLBACK: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

fn deployments(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.ibeam(&["models", "--json"]).succeeded().json();
    listed["deployments"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
}

#[test]
fn with_no_settings_for_it_tab_runs_on_the_engine_and_sends_the_agents_model_nothing() {
    let (mut sandbox, model) = scripted(Vec::new());
    let engine = Path::new(env!("CARGO_BIN_EXE_ibeam")).with_file_name("ibeam-engine");
    let fetch = sandbox.command_for(&engine).args(["fetch", "--model", FALLBACK]).output();
    assert!(fetch.unwrap().status.success());
    // So that it falls back, rather than download the default.
    sandbox.set("HF_HUB_OFFLINE", "1");
    let code = "def add(first, second):\n    return first + second\n\n\n\
        def subtract(first, second):\n    ret\n";
    sandbox.write("sums.py", code);
    let before = deployments(&sandbox);

    let arguments = ["complete", "sums.py", "--line", "6", "--column", "8", "--json"];
    let suggestion = sandbox.ibeam(&arguments).succeeded().json();
    assert_eq!(suggestion["text"], "urn first - second");
    assert_eq!(deployments(&sandbox), [before, vec![json!("tab-engine")]].concat());
    assert!(model.requests().is_empty());
}
