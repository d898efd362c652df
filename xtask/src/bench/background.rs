//! Whether a background run mends a real package, and what a second run on it saves.

mod history;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use ibeam_testkit::background::{Duty, Team, Turn, Worker};
use ibeam_testkit::tools::python_with;
use ibeam_testkit::{Sandbox, ScriptedModel, Step};
use serde_json::{Value, json};

use super::SMALLEST_MODEL;
use crate::build;
use crate::corpus::CACHETOOLS;

const FILE: &str = "src/cachetools/__init__.py";
const RIGHT: &str = "if size > maxsize:";
const WRONG: &str = "if size >= maxsize:";
const TASK: &str =
    "only raise \"value too large\" when size is greater than maxsize, not when it is equal";
const SPELT_OUT: &str = "change size >= maxsize to size > maxsize, before \"value too large\"";
/// How many times faster the second run's environment must be ready.
const TARGET: f64 = 5.0;

pub fn run() -> anyhow::Result<()> {
    let program = build::program()?;
    let model = ScriptedModel::for_runs(mender);
    let team = Team::start(&program, &model.deployment("scripted"));
    let (user, mut machine) = (&team.user, team.machine());
    set_up(user)?;
    pass_on_pips_settings(&mut machine);
    let worker = Worker::start(machine, &team.log);

    println!(
        "| Run | Environment | Ready in | Whole run | Its tests before | After | By pytest alone |"
    );
    println!("|--:|---|--:|--:|---|---|---|");
    let mut millis = Vec::new();
    for number in 1..=2 {
        let began = Instant::now();
        let id = user.start_run(&["--yes", TASK]);
        let (waited, took) = (user.ibeam(&["bg", "wait", &id]), began.elapsed().as_secs_f64());
        let log = user.ibeam(&["bg", "logs", &id]).stdout;
        ensure!(waited.code == Some(0), "{}{log}", waited.stderr);
        let status = user.run_status(&id);
        let (environment, (is_mended, verdict)) =
            (&status["environment"], test(user, &format!("ibeam/{id}"))?);
        let (before, after) = (outcome_of(&environment["checks"]), outcome_of(&status["checks"]));
        let ready = environment["ms"].as_f64().context("the environment has no time")?;
        let how = if environment["cached"] == true { "Restored" } else { "Built" };
        println!(
            "| {number} | {how} | {ready} ms | {took:.1} s | {before} | {after} | {verdict} |"
        );
        ensure!(is_mended && [before, after] == ["Fail", "Pass"], "that is wrong:\n{log}");
        ensure!(environment["cached"] == (number > 1), "only the first run should build:\n{log}");
        millis.push(ready);
    }
    let ratio = millis[0] / millis[1];
    println!("\nThe second environment is ready {ratio:.1} times as fast as the first.\n");
    drop((worker, team));
    history::run(&program)?;
    ensure!(ratio >= TARGET, "the second environment must be ready {TARGET} times as fast");
    Ok(())
}

/// With no settings but the model, so on ibeam's own Temporal and worker.
pub fn with_local_model() -> anyhow::Result<()> {
    build::engine()?;
    let mut user = Sandbox::new(build::program()?);
    user.configure(&format!(
        "[[deployment]]\nname = \"local\"\napi = \"engine\"\nmodel = \"{SMALLEST_MODEL}\""
    ));
    user.install_temporal();
    pass_on_pips_settings(&mut user);
    set_up(&user)?;
    let mended = [is_mended_by(&user, TASK)?, is_mended_by(&user, SPELT_OUT)?];
    ensure!(mended.contains(&true), "the model did not mend the package, and the runs say so");
    Ok(())
}

fn is_mended_by(user: &Sandbox, task: &str) -> anyhow::Result<bool> {
    let began = Instant::now();
    let id = user.start_run(&["--yes", task]);
    let mut follow = user.command(&["bg", "logs", "--follow", &id]);
    follow.stdout(std::io::stdout()).stderr(std::io::stderr()).status()?;
    let (waited, status) = (user.ibeam(&["bg", "wait", &id]), user.run_status(&id));
    println!("\nThe run is {} after {} s.", status["state"], began.elapsed().as_secs());
    println!("\nIts plan:\n{}\n\n{}", status["plan"].as_str().unwrap_or("None."), waited.stdout);
    let Some(branch) = status["branch"].as_str() else {
        println!("{}", waited.stderr);
        return Ok(false);
    };
    println!("{}", user.git(&["diff", "--no-color", "--no-ext-diff", "HEAD", branch]));
    let (is_mended, verdict) = test(user, branch)?;
    println!("By pytest alone, on its branch: {verdict}");
    ensure!(is_mended == (status["state"] == "done"), "ibeam and pytest disagree");
    Ok(is_mended)
}

/// It runs the tests before and after its edit, and needs the package to be installed for that.
fn mender(turn: &Turn) -> Step {
    let tests = Step::new().call("shell", json!({ "command": "python -m pytest -q | tail -n 1" }));
    let edit = json!({ "path": FILE, "old": WRONG, "new": RIGHT });
    let steps = [tests.clone(), Step::new().call("replace_text", edit), tests];
    match (turn.duty, turn.results.as_slice()) {
        (Duty::Execute, [before, _, after])
            if !before.contains("failed") || !after.contains("passed") =>
        {
            Step::http_error(
                400,
                format!("the agent's tests gave {before:?}, then {after:?}").into(),
            )
        }
        (Duty::Execute, _) => turn.play(steps, "A value as large as the cache fits again."),
        _ => turn.as_usual(),
    }
}

fn set_up(user: &Sandbox) -> anyhow::Result<()> {
    CACHETOOLS.unpack_into(&user.workspace())?;
    let source = user.read(FILE).context("the package has changed")?;
    user.write(FILE, source.replace(RIGHT, WRONG));
    user.commit_all();
    let (passes, verdict) = test(user, "HEAD")?;
    println!("{} {}, with a bug put in: {verdict}\n", CACHETOOLS.name, CACHETOOLS.version);
    ensure!(!passes, "the package's tests miss the bug");
    Ok(())
}

fn pass_on_pips_settings(machine: &mut Sandbox) {
    let settings = std::env::vars().filter(|(name, _)| name.starts_with("PIP_"));
    settings.for_each(|(name, value)| machine.set(&name, value));
}

/// Runs the package's original tests on a commit's source, without ibeam. Also gives pytest's last
/// line.
fn test(user: &Sandbox, commit: &str) -> anyhow::Result<(bool, String)> {
    let folder = tempfile::tempdir()?;
    for (commit, part) in [(commit, "src"), ("HEAD", "tests")] {
        let archive = folder.path().join("part.tar");
        user.git(&["archive", "--output", &archive.to_string_lossy(), commit, part]);
        build::output_of(Command::new("tar").current_dir(&folder).arg("-xf").arg(archive))?;
    }
    let mut pytest = Command::new(python_with(&["pytest==8.3.4"]));
    pytest.current_dir(&folder).env("PYTHONPATH", "src").args(["-m", "pytest", "-q", "--color=no"]);
    let output = pytest.output()?;
    let said = String::from_utf8_lossy(&output.stdout);
    Ok((output.status.success(), said.lines().last().unwrap_or_default().to_owned()))
}

fn outcome_of(checks: &Value) -> &'static str {
    match checks.as_array().map_or(&[][..], Vec::as_slice) {
        [] => "None found",
        checks if checks.iter().all(|check| check["passed"] == true) => "Pass",
        _ => "Fail",
    }
}
