//! Proves that both ways of installing give programs that work away from the checkout.

use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use ibeam_testkit::Sandbox;

use crate::build::{self, PROGRAMS, cargo, checkout, output_of};

const SOURCE: &str =
    "MAX_RETRIES = 3\n\n\ndef should_retry(attempt):\n    return attempt < MAX_RETRIES\n";

pub fn run() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    output_of(Command::new("tar").arg("-xzf").arg(build::package()?).arg("-C").arg(folder.path()))?;
    run_main_job(&folder.path().join(build::package_name()))?;
    println!("The package runs the main job.");

    let url = format!("file://{}", checkout().canonicalize()?.display());
    let mut install = cargo();
    install.current_dir(folder.path()).args(["install", "--locked", "--git", &url]).args(PROGRAMS);
    // A folder of its own would repeat the build of every dependency.
    install.arg("--root").arg(folder.path()).arg("--target-dir").arg(build::target_folder()?);
    // Cargo would take the checkout's build for the commit's, and afterwards the reverse.
    let forget_own_crates = || output_of(cargo().args(["clean", "--release", "--workspace"]));
    forget_own_crates()?;
    let installed = output_of(&mut install);
    forget_own_crates()?;
    installed?;
    run_main_job(&folder.path().join("bin"))?;
    println!("`cargo install --git`, of the last commit, runs the main job.");
    Ok(())
}

/// With no settings and no API key, so on the real engine and its default model.
fn run_main_job(programs: &Path) -> anyhow::Result<()> {
    let sandbox = Sandbox::new(programs.join("ibeam"));
    sandbox.write("retry.py", SOURCE);
    sandbox.write("README.md", "# Demo\n");

    let answer = sandbox.ibeam(&["ask", "where are retries handled?"]).succeeded();
    ensure!(answer.stdout.contains("retry.py:"), "the answer cites nothing: {answer:#?}");
    let run = sandbox.answering(&["run", "set MAX_RETRIES to 5"], "y\n").succeeded();
    ensure!(sandbox.read("retry.py") == Some(SOURCE.replace('3', "5")), "a wrong edit: {run:#?}");
    sandbox.ibeam(&["undo"]).succeeded();
    ensure!(sandbox.read("retry.py").as_deref() == Some(SOURCE), "undo did not restore the file");
    Ok(())
}
