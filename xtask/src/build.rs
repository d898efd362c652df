//! Release builds, and the archive made of them.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use ibeam_testkit::Sandbox;

pub const PROGRAMS: [&str; 2] = ["ibeam", "ibeam-engine"];

pub fn checkout() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Runs a command to its successful end, and returns its standard output.
pub fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(checkout());
    // What `cargo run` set for this program would make build scripts, and so everything, run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn target_folder() -> anyhow::Result<PathBuf> {
    let metadata = output_of(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"].as_str().context("cargo named no target folder")?.into())
}

/// One package at a time, as `cargo install` builds them, so that the two share their work.
pub fn release(program: &str) -> anyhow::Result<PathBuf> {
    output_of(cargo().args(["build", "--release", "--locked", "--package", program]))?;
    Ok(target_folder()?.join("release").join(program))
}

/// A release build, or the program that `IBEAM_BENCH_PROGRAM` names, with its embedder downloaded.
pub fn program() -> anyhow::Result<PathBuf> {
    let program = match std::env::var_os("IBEAM_BENCH_PROGRAM") {
        Some(path) => std::path::absolute(path)?,
        None => release("ibeam")?,
    };
    let sandbox = Sandbox::new(&program);
    sandbox.write("a.py", "def first(): pass\n");
    sandbox.ibeam(&["index", "--wait"]).succeeded();
    Ok(program)
}

/// The engine that goes with [`program`].
pub fn engine() -> anyhow::Result<PathBuf> {
    match std::env::var_os("IBEAM_BENCH_PROGRAM") {
        Some(program) => Ok(std::path::absolute(program)?.with_file_name("ibeam-engine")),
        None => release("ibeam-engine"),
    }
}

pub fn package_name() -> String {
    format!("ibeam-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"))
}

pub fn package() -> anyhow::Result<PathBuf> {
    let (staging, name) = (tempfile::tempdir()?, package_name());
    let contents = staging.path().join(&name);
    std::fs::create_dir(&contents)?;
    for program in PROGRAMS {
        std::fs::copy(release(program)?, contents.join(program))?;
    }
    output_of(
        Command::new("cp")
            .current_dir(checkout())
            .args(["-R", "README.md", "LICENSE", "docs"])
            .arg(&contents),
    )?;
    let archive = target_folder()?.join(format!("{name}.tar.gz"));
    output_of(
        Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(staging.path()).arg(name),
    )?;
    Ok(archive)
}
