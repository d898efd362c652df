//! Whether background runs survive any crash. `IBEAM_BENCH_SEED` and `IBEAM_BENCH_RUNS` vary it.

use std::time::Duration;

use anyhow::{Context, ensure};
use ibeam_testkit::background::faults::{Claim, Fault, Findings, Told, Trial};

use super::median;

const TARGET: Duration = Duration::from_secs(30);

pub fn run() -> anyhow::Result<()> {
    let trial = Trial {
        runs: setting("IBEAM_BENCH_RUNS", 200)?,
        runs_at_once: 12,
        workers: 4,
        seed: setting("IBEAM_BENCH_SEED", 1)? as u64,
        fault_every: Duration::from_secs(8),
        rounds: usize::MAX,
    };
    let findings = trial.run(&crate::build::program()?, |line| eprintln!("{line}"));
    report(&trial, &findings);
    ensure!(findings.mistakes.is_empty(), "{}", findings.mistakes.join("\n"));
    let slowest = findings.claims.iter().max_by_key(|claim| claim.while_up);
    let slowest = slowest.context("no lost worker had a job, so no claim was timed")?;
    ensure!(slowest.while_up <= TARGET, "a claim must take at most {TARGET:?}: {slowest:?}");
    Ok(())
}

fn setting(name: &str, default: usize) -> anyhow::Result<usize> {
    let given = std::env::var(name).map_or(Ok(default), |text| text.parse());
    given.with_context(|| format!("{name} must be a whole number"))
}

fn report(trial: &Trial, findings: &Findings) {
    let Findings { runs, right, repeated, told, faults, claims, took, .. } = findings;
    println!(
        "{right} of {runs} runs ended with the right branch, in {} s ({} at once, {} workers, seed {}).",
        took.as_secs(),
        trial.runs_at_once,
        trial.workers,
        trial.seed
    );
    let count = |kind| told.get(&kind).copied().unwrap_or(0);
    println!(
        "{repeated} commands with the network ran twice. Of the {} on delivered branches, the model \
         was told that {} were interrupted, of which {} had had their effect.",
        told.values().sum::<usize>(),
        count(Told::InterruptedAfterEffect) + count(Told::InterruptedBeforeEffect),
        count(Told::InterruptedAfterEffect)
    );
    println!(
        "\n| Fault | Times | Jobs lost | Claimed after, median | Longest | Longest by the clock |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (fault, times) in faults {
        println!("| {} | {times} | {} |", describe(*fault), cells(*fault, claims));
    }
    println!(
        "\nA claim is timed from the kill or freeze until another worker has begun the job. All but \
         the last column leave out time from a kill of Temporal or the server until it answered again."
    );
}

fn cells(fault: Fault, claims: &[Claim]) -> String {
    let claims = Vec::from_iter(claims.iter().filter(|claim| claim.fault == fault));
    let while_up = Vec::from_iter(claims.iter().map(|claim| claim.while_up));
    let by_the_clock = claims.iter().map(|claim| claim.by_the_clock).max();
    let Some((longest, by_the_clock)) = while_up.iter().max().copied().zip(by_the_clock) else {
        return "| | |".to_owned();
    };
    let times = [median(while_up), longest, by_the_clock];
    format!(
        "{} | {}",
        claims.len(),
        times.map(|it| format!("{:.1} s", it.as_secs_f64())).join(" | ")
    )
}

fn describe(fault: Fault) -> &'static str {
    match fault {
        Fault::WorkerKilled => "A worker killed",
        Fault::WorkerFrozen => "A worker frozen until its jobs were taken",
        Fault::WorkerPaused => "A worker frozen for up to 4 s",
        Fault::DiskWiped => "A running worker's disk wiped",
        Fault::ServerKilled => "The server killed, for up to 4 s",
        Fault::TemporalKilled => "Temporal killed, for up to 12 s",
        Fault::ProviderDown => "The model down, for up to 12 s",
    }
}
