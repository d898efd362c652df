//! What ibeam adds to a task of twenty steps, beside Codex CLI and opencode.

mod agents;
mod task;
mod trial;

use std::path::Path;

use anyhow::ensure;

use self::agents::Agent;
use self::task::{ACTIONS, KINDS};
use self::trial::{Times, Trial};
use super::isolation::with_only_loopback;
use super::median;
use crate::corpus::FLASK;

const RUNS: usize = 5;
const LARGE_TREE: usize = 80_000;
const LARGE_RUNS: usize = 3;
const NEW_HOMES: usize = 3;
const TARGET: f64 = 0.25;

pub fn run() -> anyhow::Result<()> {
    agents::modules();
    FLASK.unpack_into(tempfile::tempdir()?.path())?;
    with_only_loopback(compare)
}

fn compare(program: &Path) -> anyhow::Result<()> {
    println!(
        "| Flask, ms | Whole task | To first request | A read | An edit | A command | Cold | \
         First ever | Largest process, MB | All processes, MB |\n|---|{}",
        "--:|".repeat(9)
    );
    let mut wholes = Vec::new();
    for agent in Agent::ALL {
        let in_new_home = |_| Ok(Trial::new(agent, program, 0)?.time()?.whole);
        let first_ever = median((0..NEW_HOMES).map(in_new_home).collect::<anyhow::Result<_>>()?);
        let trial = Trial::new(agent, program, 0)?;
        trial.time()?;
        warm(agent, &trial, &["index", "--wait"]);
        let runs = (0..RUNS).map(|_| trial.time()).collect::<anyhow::Result<Vec<_>>>()?;
        let (largest, together) = trial.peak_memory()?;
        // The peers keep nothing running, so each of their starts is cold.
        trial.sandbox.ibeam(&["stop"]);
        let cold = trial.time()?.whole;
        let row = row(agent, &runs);
        println!("{row} {cold:.0} | {first_ever:.0} | {largest:.0} | {together:.0} |");
        wholes.push(median(runs.iter().map(|it| it.whole).collect()));
    }
    let ratio = wholes[0] / wholes[1].min(wholes[2]);
    println!("\nibeam takes {ratio:.2} of the best peer's time\n");

    println!(
        "| With {LARGE_TREE} more files, ms | Whole task | To first request | A read | An edit | \
         A command |\n|---|{}",
        "--:|".repeat(5)
    );
    for agent in Agent::ALL {
        let trial = Trial::new(agent, program, LARGE_TREE)?;
        warm(agent, &trial, &["index"]);
        trial.time()?;
        let runs = (0..LARGE_RUNS).map(|_| trial.time()).collect::<anyhow::Result<Vec<_>>>()?;
        println!("{}", row(agent, &runs));
    }
    ensure!(ratio <= TARGET, "ibeam must take at most {TARGET} of the best peer's time");
    Ok(())
}

fn warm(agent: Agent, trial: &Trial, arguments: &[&str]) {
    if agent == Agent::Ibeam {
        trial.sandbox.ibeam(arguments).succeeded();
    }
}

fn row(agent: Agent, runs: &[Times]) -> String {
    let whole = median(runs.iter().map(|it| it.whole).collect());
    let start = median(runs.iter().map(|it| it.to_first_request).collect());
    let [read, edit, command] = KINDS.map(|kind| {
        let steps = runs.iter().flat_map(|run| run.steps.iter().zip(ACTIONS));
        median(steps.filter(|(_, action)| action.kind() == kind).map(|(&time, _)| time).collect())
    });
    format!("| {} | {whole:.0} | {start:.0} | {read:.1} | {edit:.1} | {command:.1} |", agent.name())
}
