//! Whether the smallest supported model, with the real embedder, does easy work on a real package.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use ibeam_testkit::Sandbox;
use regex::Regex;
use serde::Deserialize;

use super::SMALLEST_MODEL;
use crate::build::{self, output_of};
use crate::corpus::FLASK;

const TARGET_SHARE: f64 = 0.7;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    question: Vec<Question>,
    task: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    text: String,
    /// The answer must cite this file.
    file: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    text: String,
    /// The one file that may change.
    file: String,
    /// A pattern that the file must match afterwards, and does not before.
    wanted: String,
    /// A pattern for the lines that may be changed or removed. Absent: none may.
    may_change: Option<String>,
    /// The most lines, not counting blank ones, that may be new or changed.
    may_add: usize,
}

pub fn run() -> anyhow::Result<()> {
    let suite: Suite = toml::from_str(include_str!("flask.toml"))?;
    build::engine()?;
    let sandbox = Sandbox::new(build::program()?);
    sandbox.configure(&format!(
        "[[deployment]]\nname = \"local\"\napi = \"engine\"\nmodel = \"{SMALLEST_MODEL}\""
    ));
    unpack_flask(&sandbox)?;
    let began = Instant::now();
    let report = sandbox.ibeam(&["index", "--wait"]).succeeded().stdout;
    println!("Indexed in {:.1} s: {report}", began.elapsed().as_secs_f64());

    let mut cited = 0;
    for question in &suite.question {
        let began = Instant::now();
        let answer = sandbox.ibeam(&["ask", &question.text]).succeeded().stdout;
        cited += usize::from(answer.contains(&format!("{}:", question.file)));
        println!("## {} ({} s)\n{answer}", question.text, began.elapsed().as_secs());
    }
    let mut right = 0;
    for task in &suite.task {
        right += usize::from(attempt(&sandbox, task)?);
    }
    println!("{cited} of {} answers cite the right file.", suite.question.len());
    println!("{right} of {} tasks are right.", suite.task.len());
    ensure!(right as f64 >= TARGET_SHARE * suite.task.len() as f64, "the target is 7 in 10");
    Ok(())
}

fn unpack_flask(sandbox: &Sandbox) -> anyhow::Result<()> {
    FLASK.unpack_into(&sandbox.workspace())?;
    git(sandbox, &["init", "--quiet"])?;
    git(sandbox, &["add", "."]).map(drop)
}

fn git(sandbox: &Sandbox, arguments: &[&str]) -> anyhow::Result<String> {
    output_of(Command::new("git").current_dir(sandbox.workspace()).args(arguments))
}

/// Runs a task on the untouched package, prints the verdict, and undoes it.
fn attempt(sandbox: &Sandbox, task: &Task) -> anyhow::Result<bool> {
    let wanted = Regex::new(&task.wanted)?;
    let before = sandbox.read(&task.file).context("the task's file is missing")?;
    ensure!(!wanted.is_match(&before), "the check for {:?} passes untouched", task.text);

    let began = Instant::now();
    let run = sandbox.ibeam(&["run", "--yes", &task.text]);
    let seconds = began.elapsed().as_secs();
    let diff = git(sandbox, &["diff", "--no-color", "--no-ext-diff", "--unified=1"])?;
    let fault = match run.code {
        Some(0) => fault(sandbox, task, &wanted, &diff)?,
        _ => Some(run.stderr),
    };
    println!("## {} ({seconds} s): {}\n{diff}", task.text, fault.as_deref().unwrap_or("right"));

    sandbox.ibeam(&["undo"]);
    ensure!(changed_files(sandbox)?.is_empty(), "undo left changes behind");
    Ok(fault.is_none())
}

fn changed_files(sandbox: &Sandbox) -> anyhow::Result<String> {
    git(sandbox, &["ls-files", "--modified", "--others", "--exclude-standard"])
}

fn fault(
    sandbox: &Sandbox,
    task: &Task,
    wanted: &Regex,
    diff: &str,
) -> anyhow::Result<Option<String>> {
    let hunks = || diff.lines().skip_while(|line| !line.starts_with("@@"));
    let lines = |sign| {
        hunks().filter_map(move |it| it.strip_prefix(sign)).filter(|it| !it.trim().is_empty())
    };
    let may_change = task.may_change.as_deref().map(Regex::new).transpose()?;
    let is_expected = |line| may_change.as_ref().is_some_and(|pattern| pattern.is_match(line));
    let parse = ["-c", "import ast, sys; ast.parse(open(sys.argv[1]).read())", &task.file];

    let fault = if changed_files(sandbox)?.trim() != task.file {
        "not the right file"
    } else if !wanted.is_match(&sandbox.read(&task.file).unwrap_or_default()) {
        "not the change that was asked for"
    } else if !lines('-').all(is_expected) || lines('+').count() > task.may_add {
        "other lines were changed too"
    } else if task.file.ends_with(".py")
        && output_of(Command::new("python3").current_dir(sandbox.workspace()).args(parse)).is_err()
    {
        "a syntax error"
    } else {
        return Ok(None);
    };
    Ok(Some(fault.to_owned()))
}
