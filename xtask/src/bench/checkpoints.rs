//! What a command's checkpoint costs as the workspace grows, beside a shadow git repository.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ibeam_testkit::{Sandbox, ScriptedModel, Step};
use serde_json::{Value, json};

use super::median;
use crate::build::output_of;

const FILES: [usize; 2] = [250, 80_000];
const FILES_IN_A_FOLDER: usize = 20;
const COMMANDS: usize = 21;
/// The most that the large tree may cost, against the small one and against the shadow repository.
const TARGETS: (f64, f64) = (2.0, 0.1);

struct Timings {
    /// As the client measured it, before and after the command together.
    checkpoint: Duration,
    /// From the model's call to its next request, so with the sandbox and the command.
    step: Duration,
}

pub fn run() -> anyhow::Result<()> {
    let program = crate::build::program()?;
    println!(
        "| Files | Checkpoint | Whole step | Shadow git | Ratio | First checkpoint | Shadow git's first | Stored |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut measured = Vec::new();
    for files in FILES {
        let sandbox = Sandbox::new(&program);
        (0..files).for_each(|number| sandbox.write(&path(number), source(number)));
        // So that the index's first sync is not timed along with the checkpoints.
        output_of(sandbox.command_for(Path::new("git")).args(["init", "--quiet"]))?;
        sandbox.use_model(&ScriptedModel::start(Vec::new()), "openai", "");
        sandbox.ibeam(&["index"]).succeeded();

        let first = commands(&sandbox, 1)?.checkpoint;
        let stored = bytes_below(&state(&sandbox)?.join("checkpoints"));
        let Timings { checkpoint, step } = commands(&sandbox, COMMANDS)?;
        sandbox.ibeam(&["stop"]).succeeded();
        let (gits_first, gits) = shadow_git(&sandbox)?;
        let ratio = checkpoint.div_duration_f64(gits);
        println!(
            "| {files} | {checkpoint:.1?} | {step:.1?} | {gits:.1?} | {ratio:.3} | {first:.1?} | {gits_first:.1?} | {:.1} MB |",
            stored as f64 / 1e6
        );
        measured.push((checkpoint, ratio));
    }
    let (growth, ratio) = (measured[1].0.div_duration_f64(measured[0].0), measured[1].1);
    ensure!(growth <= TARGETS.0, "the large tree may cost at most {} times the small", TARGETS.0);
    ensure!(ratio <= TARGETS.1, "the large tree's ratio must be at most {}", TARGETS.1);
    Ok(())
}

fn path(number: usize) -> String {
    let folder = number / FILES_IN_A_FOLDER;
    format!("part{}/module{folder}/file{number}.py", folder / FILES_IN_A_FOLDER)
}

fn source(number: usize) -> String {
    let function =
        |step| format!("def step_{step}(value):\n    return value * {number} + {step}\n\n");
    (0..8).map(function).collect()
}

/// Runs one task whose commands each change a file, and checks that it can be undone. Gives medians.
fn commands(sandbox: &Sandbox, count: usize) -> anyhow::Result<Timings> {
    let command = |number| json!({ "command": format!("echo '# more' >> {}", path(number)) });
    let steps = (0..count).map(|number| Step::new().call("shell", command(number)));
    let model = ScriptedModel::start(steps.chain([Step::new().text("Done.")]).collect());
    sandbox.use_model(&model, "openai", "");
    let run = sandbox.ibeam(&["run", "--yes", "--json", "add comments"]).succeeded();
    let is_as_before = |number| sandbox.read(&path(number)) == Some(source(number));
    ensure!(!(0..count).any(is_as_before), "a command did not run");
    sandbox.ibeam(&["undo"]).succeeded();
    ensure!((0..count).all(is_as_before), "a command was not undone");

    let done = run.events("done").pop().context("the run did not end")?;
    let id = done["conversation"].as_str().unwrap_or_default();
    let transcript =
        std::fs::read_to_string(state(sandbox)?.join(format!("conversations/{id}.jsonl")))?;
    let entries = transcript.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let checkpoints = entries.filter_map(|entry| entry["ran"]["micros"].as_u64());
    let requests = model.requests();
    let steps = requests.array_windows().map(|[last, next]| next.received - last.received);
    Ok(Timings {
        checkpoint: median(checkpoints.map(Duration::from_micros).collect()),
        step: median(steps.collect()),
    })
}

/// The first snapshot's time, and the median of those that follow one file's change.
fn shadow_git(sandbox: &Sandbox) -> anyhow::Result<(Duration, Duration)> {
    let git = |arguments: &[&str]| {
        let mut git = sandbox.command_for(Path::new("git"));
        git.env("GIT_DIR", sandbox.home().join("shadow")).env("GIT_WORK_TREE", sandbox.workspace());
        output_of(git.args(arguments))
    };
    let snapshot = || {
        let began = Instant::now();
        git(&["add", "--all"]).and_then(|_| git(&["write-tree"])).map(|_| began.elapsed())
    };
    git(&["init", "--quiet"])?;
    let first = snapshot()?;
    let later = (0..COMMANDS).map(|number| {
        sandbox.write(&path(number), source(number) + "# more\n");
        snapshot()
    });
    Ok((first, median(later.collect::<anyhow::Result<_>>()?)))
}

fn state(sandbox: &Sandbox) -> anyhow::Result<PathBuf> {
    let mut states = sandbox.home().join("client/workspaces").read_dir()?;
    Ok(states.next().context("the workspace has no state")??.path())
}

fn bytes_below(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
