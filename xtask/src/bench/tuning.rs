//! SmolLM2-135M before and after tuning, by the path that a user takes: `ibeam dataset`, `training/`,
//! `ibeam models import` and `ibeam eval`.
//!
//! `IBEAM_BENCH_MINUTES` is the time for training. `IBEAM_BENCH_MODEL` names a folder that keeps the
//! tuned model; if it exists, that model is measured.

mod edits;
mod measures;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use ibeam_testkit::{Outcome, Sandbox};
use serde_json::Value;

use self::edits::{Edit, edits};
use self::measures::{
    SAMPLES, as_served, coached, evaluate, exact_merges, invalid_calls, pass_rate, share,
};
use super::local_models::Server;
use super::{TINIEST_MODEL, setting};
use crate::build;
use crate::corpus::{HELD_OUT, TRAINED_ON, Wheel};

const EDITS_OF_A_PACKAGE: usize = 630;
const TASKS_OF_A_PACKAGE: usize = 18;
const LIMITS: &str = "[agent]\nmax_steps = 6\n";
/// On a task that is beyond it, either model may repeat itself until its window is full.
const SHORT_REPLIES: &str = "output_tokens = 400\n";
/// A tuned model needs no instructions, and without them an example is a third as long.
const SHORT_PROMPTS: [(&str, &str); 2] = [
    ("system.j2", "You edit code."),
    (
        "apply.j2",
        "{{ system }}You merge code.{{ user }}{{ open }}\n{{ code }}{{ close }}\n\
         Edit this so that it contains these lines:\n{{ open }}\n{{ region }}{{ close }}",
    ),
];
const LEAST_VALID: f64 = 0.95;
const LEAST_GAIN: f64 = 0.2;

pub fn run() -> anyhow::Result<()> {
    let (program, engine, scratch) = (build::program()?, build::engine()?, tempfile::tempdir()?);
    let model =
        std::env::var_os("IBEAM_BENCH_MODEL").map_or(scratch.path().join("model"), PathBuf::from);
    let (trainer, lessons) = export(&program, &edits_of(&TRAINED_ON, EDITS_OF_A_PACKAGE, false)?)?;
    if !model.exists() {
        let mut train = Command::new(ibeam_testkit::tools::training_python());
        train
            .arg(build::checkout().join("training/train.py"))
            .arg(trainer.workspace().join("data"));
        train.args(["--minutes", &setting("IBEAM_BENCH_MINUTES", 60)?.to_string()]);
        ensure!(train.arg("--out").arg(&model).status()?.success(), "training failed");
    }
    println!("{}", fs::read_to_string(model.join("training.json"))?);

    let tasks = edits_of(&HELD_OUT, TASKS_OF_A_PACKAGE, true)?;
    let ((after, tests), before) = (export(&program, &tasks)?, Sandbox::new(&program));
    after.configure(LIMITS);
    after.ibeam(&["models", "import", &model.to_string_lossy(), "--name", "tuned"]).succeeded();
    let base = |profile: &str| {
        before.configure(&format!(
            "{LIMITS}[[deployment]]\nname = 'base'\napi = 'engine'\nmodel = '{TINIEST_MODEL}'\n\
             profile = '{profile}'\n{SHORT_REPLIES}"
        ));
    };
    println!("| | Before | After |\n|---|--:|--:|");

    let (calls, shown) = (of_kind(&tests, "tool_call"), of_kind(&lessons, "tool_call"));
    let (untuned, tuned) = tokio::runtime::Runtime::new()?.block_on(async {
        let (server, mut fewest) = (Server::engine(&engine, TINIEST_MODEL, &[]).await?, usize::MAX);
        for count in [2, 4] {
            let invalid =
                invalid_calls(&server, &calls, &|it| coached(it, &shown[..count])).await?;
            fewest = fewest.min(invalid.len());
        }
        let weights = after.home().join("models/tuned.gguf");
        let server = Server::engine(&engine, &weights.to_string_lossy(), &[]).await?;
        anyhow::Ok((fewest, invalid_calls(&server, &calls, &as_served).await?))
    })?;
    tuned.iter().for_each(|reply| eprintln!("Not valid: {reply:?}"));
    let (all, valid) = (calls.len() * SAMPLES, calls.len() * SAMPLES - tuned.len());
    println!("| Valid calls | {} | {} |", share(all - untuned, all), share(valid, all));

    let sketches = Vec::from_iter(of_kind(&tests, "apply").into_iter().filter_map(|example| {
        let edit = tasks.iter().find(|it| example["source"]["path"] == *it.path)?;
        let is_whole =
            tests.iter().filter(|it| it["source"]["path"] == *edit.path && it["kind"] == "fim");
        (is_whole.count() == 1).then_some([
            &*edit.before,
            example["source"]["sketch"].as_str()?,
            &edit.after,
        ])
    }));
    let merges = ["standard", "small"].map(|profile| {
        base(profile);
        format!("{} as `{profile}`", exact_merges(&before, &sketches))
    });
    println!("| Exact merges | {} | {} |", merges.join(", "), exact_merges(&after, &sketches));

    let suite = write_suite(&scratch.path().join("suite"), &tasks)?;
    let [old, new] = [evaluate(&before, &suite, &[])?, evaluate(&after, &suite, &[])?];
    println!("| Tasks | {} | {} |", pass_rate(&old), pass_rate(&new));
    for tag in ["known-wording", "new-wording"] {
        println!(
            "| In {tag} | {} | {} |",
            pass_rate(&old["by_tag"][tag]),
            pass_rate(&new["by_tag"][tag])
        );
    }
    after.configure(&(fs::read_to_string(after.home().join("config.toml"))? + SHORT_REPLIES));
    let natural =
        |sandbox| evaluate(sandbox, &build::checkout().join("evals"), &["--only", "one-line"]);
    let natural = [natural(&before)?, natural(&after)?].map(|it| pass_rate(&it));
    println!("| The one-line tasks of evals/ | {} |", natural.join(" | "));

    let gain = new["pass_rate"].as_f64().zip(old["pass_rate"].as_f64()).map(|(new, old)| new - old);
    ensure!(valid as f64 >= LEAST_VALID * all as f64, "too few calls are valid");
    ensure!(gain >= Some(LEAST_GAIN), "tuning gained under 20 points");
    Ok(())
}

fn edits_of(packages: &[Wheel], count: usize, is_test: bool) -> anyhow::Result<Vec<Edit>> {
    let of = |package: &Wheel| Ok(edits(package.name, &package.python_files()?, count, is_test));
    Ok(packages.iter().map(of).collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn of_kind<'a>(examples: &'a [Value], kind: &str) -> Vec<&'a Value> {
    examples.iter().filter(|it| it["kind"] == kind).collect()
}

/// A repository with a commit for each edit, and all of its examples. Its file `data` lacks Tab's.
fn export(program: &Path, edits: &[Edit]) -> anyhow::Result<(Sandbox, Vec<Value>)> {
    let (sandbox, mut stream) = (Sandbox::new(program), String::new());
    fs::create_dir(sandbox.home().join("prompts"))?;
    for (name, text) in SHORT_PROMPTS {
        fs::write(sandbox.home().join("prompts").join(name), text)?;
    }
    let first = ("Start", Vec::from_iter(edits.iter().map(|it| (&it.path, &it.before))));
    let later = edits.iter().map(|it| (&*it.instruction, vec![(&it.path, &it.after)]));
    for (message, files) in [first].into_iter().chain(later) {
        let header = "commit refs/heads/edits\ncommitter ibeam <ibeam@localhost> 0 +0000";
        write!(stream, "{header}\ndata {}\n{message}\n", message.len())?;
        for (path, text) in files {
            write!(stream, "M 644 inline {path}\ndata {}\n{text}\n", text.len())?;
        }
    }
    fs::write(sandbox.home().join("stream"), stream)?;
    sandbox.git(&["init", "--quiet"]);
    let mut import = sandbox.command_for("git".as_ref());
    import.args(["fast-import", "--quiet"]).stdin(fs::File::open(sandbox.home().join("stream"))?);
    Outcome::of(import.spawn()?).succeeded();
    sandbox.git(&["checkout", "--quiet", "edits"]);
    sandbox.ibeam(&["dataset", "all", "--commits", &edits.len().to_string()]).succeeded();
    let lines = sandbox.read("all").context("no dataset")?;
    let examples: Vec<Value> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let chats = examples.iter().filter(|it| it["kind"] != "fim").map(|it| format!("{it}\n"));
    sandbox.write("data", chats.collect::<String>());
    Ok((sandbox, examples))
}

fn write_suite(suite: &Path, tasks: &[Edit]) -> anyhow::Result<PathBuf> {
    for (number, Edit { path, before, after, instruction, is_new_wording }) in
        tasks.iter().enumerate()
    {
        let tag = if *is_new_wording { "new-wording" } else { "known-wording" };
        let (instruction, check) = (instruction.as_str(), format!("diff -B {path} $CHECK/wanted"));
        let terms =
            toml::toml! { instruction = instruction check = check tags = [tag] }.to_string();
        for (name, text) in
            [("task.toml", &terms), (&format!("repo/{path}"), before), ("check/wanted", after)]
        {
            let file = suite.join(number.to_string()).join(name);
            fs::create_dir_all(file.parent().unwrap_or(suite))?;
            fs::write(file, text)?;
        }
    }
    Ok(suite.to_owned())
}
