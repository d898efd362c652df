//! Whether Temporal's histories are as short for a run of 1,000 steps as for one of 10.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_testkit::background::{Duty, Team, Turn, within};
use ibeam_testkit::{ScriptedModel, Step};
use serde_json::{Value, json};

const STEPS: [usize; 2] = [10, 1000];
/// Small enough that the long run is compacted many times.
const WINDOW: usize = 12_000;
/// The long run's events and bytes, over the short one's. Temporal batches tasks as they come.
const TARGET: f64 = 1.1;

/// Events and bytes, by what follows the run's id in the workflow's.
type Histories = BTreeMap<String, [u64; 2]>;

pub fn run(program: &Path) -> anyhow::Result<()> {
    let model = ScriptedModel::for_runs(counter);
    let settings = format!("{}context_tokens = {WINDOW}", model.deployment("scripted"));
    let team = Team::start(program, &settings);
    let (user, _worker) = (&team.user, team.worker());
    user.write("count.txt", line(0));
    user.commit_all();

    let mut runs = Vec::new();
    for steps in STEPS {
        let began = Instant::now();
        let id = user.start_run(&["--yes", &format!("Count to {steps}")]);
        user.ibeam(&["bg", "wait", &id]).succeeded();
        println!("A run of {steps} edits took {:.1} s.", began.elapsed().as_secs_f64());
        ensure!(user.delivered(&id, "count.txt") == line(steps), "the count is wrong");
        runs.push(histories(&team, &id)?);
    }
    let [few, many] = STEPS;
    println!(
        "\n| Workflow | Events, {few} steps | {many} steps | Bytes, {few} steps | {many} steps |"
    );
    println!("|---|--:|--:|--:|--:|");
    let row = |name: &str, short: [u64; 2], long: [u64; 2]| {
        println!("| {name} | {} | {} | {} | {} |", short[0], long[0], short[1], long[1]);
    };
    for (name, long) in &runs[1] {
        row(&format!("`RUN{name}`"), runs[0].get(name).copied().unwrap_or_default(), *long);
    }
    let total = |run: &Histories| [0, 1].map(|at| run.values().map(|it| it[at]).sum::<u64>());
    let (short, long) = (total(&runs[0]), total(&runs[1]));
    row("All", short, long);
    ensure!(
        long.iter().zip(short).all(|(&long, short)| long as f64 <= TARGET * short as f64),
        "the long run's histories must be at most {TARGET} times the short one's"
    );
    Ok(())
}

fn line(count: usize) -> String {
    format!("{count}\n")
}

/// Each edit works only on the one before it. The last call says how far it is, even after a summary.
fn counter(turn: &Turn) -> Step {
    let count = turn.calls.last().and_then(|call| call["new"].as_str()?.trim().parse().ok());
    let count = count.unwrap_or(0);
    match turn.duty {
        Duty::Execute if turn.task != format!("Count to {count}") => Step::new().call(
            "replace_text",
            json!({ "path": "count.txt", "old": line(count), "new": line(count + 1) }),
        ),
        Duty::Execute => Step::new().text("Counted."),
        _ => turn.as_usual(),
    }
}

fn histories(team: &Team, run: &str) -> anyhow::Result<Histories> {
    let temporal = team.temporal.lock();
    let ask = |arguments: &[&str]| {
        temporal.cli(&[&["workflow"], arguments, &["--output", "json"]].concat()).succeeded().json()
    };
    let mut listed = Vec::new();
    let have_closed = within(Duration::from_mins(1), || {
        listed = ask(&["list"]).as_array().cloned().unwrap_or_default();
        listed.iter().all(|workflow| workflow["closeTime"].is_string())
    });
    ensure!(have_closed, "a workflow is still open after its run has ended");

    let mut histories = Histories::new();
    for workflow in &listed {
        let [id, execution] = ["workflowId", "runId"]
            .map(|field| workflow["execution"][field].as_str().unwrap_or_default());
        let Some((_, name)) = id.split_once(run) else { continue };
        let described = ask(&["describe", "--workflow-id", id, "--run-id", execution]);
        let sizes = histories.entry(name.to_owned()).or_default();
        sizes[0] += number(&described["workflowExecutionInfo"]["historyLength"])?;
        sizes[1] += number(&described["workflowExecutionInfo"]["historySizeBytes"])?;
    }
    ensure!(!histories.is_empty(), "Temporal has no workflow of run {run}");
    Ok(histories)
}

/// Protobuf's JSON has them as text.
fn number(value: &Value) -> anyhow::Result<u64> {
    value.as_str().and_then(|text| text.parse().ok()).context("Temporal gave no size")
}
