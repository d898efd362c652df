//! The real `ibeam` program, with its real server and watcher, against a scripted model.

#![allow(clippy::unwrap_used)]

mod acp;
mod agent;
mod apply;
mod background;
mod chat;
mod checkpoints;
mod company;
mod conventions;
mod dataset;
mod docs;
mod doctor;
mod embedders;
mod eval;
mod failures;
mod fallback;
mod freshness;
mod gateway;
mod index;
mod long;
mod lsp;
mod mcp;
mod metrics;
mod next_edit;
mod permissions;
mod privacy;
mod processes;
mod routing;
mod search;
mod settings;
mod shell;
mod small_model;
mod speculation;
mod tab;
mod tab_engine;
mod tab_models;
mod tools;
mod tracing;
mod transport;
mod undo;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ibeam_testkit::{Outcome, Sandbox, ScriptedModel, Step};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_ibeam");

const RETRY_PY: &str = "def fetch_with_retries(url, attempts=3):\n    \
    \"\"\"Retry a failed download, waiting longer each time.\"\"\"\n    return backoff(url, attempts)\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(PROGRAM);
    sandbox.write("README.md", "# Demo\n\nA small project.\n");
    sandbox.write("src/net.py", RETRY_PY);
    sandbox
}

fn scripted(steps: Vec<Step>) -> (Sandbox, ScriptedModel) {
    let (sandbox, model) = (sandbox(), ScriptedModel::start(steps));
    sandbox.use_model(&model, "openai", "");
    (sandbox, model)
}

fn say(text: &str) -> Step {
    Step::new().text(text)
}

fn call(name: &str, arguments: Value) -> Step {
    Step::new().call(name, arguments)
}

fn write(path: &str, content: &str) -> Step {
    call("write_file", json!({ "path": path, "content": content }))
}

fn replace(path: &str, old: &str, new: &str) -> Step {
    call("replace_text", json!({ "path": path, "old": old, "new": new }))
}

fn read(path: &str) -> Step {
    call("read_file", json!({ "path": path }))
}

/// Has the model make these calls, one a step, and returns each one's result.
fn results_of(sandbox: &Sandbox, mut steps: Vec<Step>) -> Vec<String> {
    steps.push(say("Finished."));
    let model = ScriptedModel::start(steps);
    sandbox.use_model(&model, "openai", "[agent]\nspeculate = false");
    results(&sandbox.ibeam(&["run", "--yes", "--json", "do it"]).succeeded())
}

fn results(outcome: &Outcome) -> Vec<String> {
    outcome.events("tool_result").iter().map(|it| it["text"].as_str().unwrap().to_owned()).collect()
}

fn messages(model: &ScriptedModel, request: usize) -> Vec<Value> {
    model.requests()[request].body["messages"].as_array().unwrap().clone()
}

fn tool_messages(model: &ScriptedModel, request: usize) -> Vec<String> {
    let results = messages(model, request).into_iter().filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    let entries = entries.filter(|path| !path.is_symlink());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn server_pid(sandbox: &Sandbox) -> u32 {
    let status = sandbox.ibeam(&["status"]).succeeded().stdout;
    let pid = status.lines().find_map(|line| line.split_once("private, process "));
    pid.unwrap().1.parse().unwrap()
}

fn signal(pid: u32, signal: rustix::process::Signal) {
    let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

fn git(sandbox: &Sandbox, arguments: &[&str]) {
    sandbox.git(arguments);
}
