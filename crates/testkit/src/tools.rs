//! Other people's programs and libraries, which tests and benchmarks run beside ibeam.
//!
//! Each is installed on first use, into a cache outside the checkout.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const TORCH: &str = "pytorch-cpu=2.13.0";

/// A Python that has these packages, each given as `name==version`.
pub fn python_with(packages: &[&str]) -> PathBuf {
    let folder = installed("python", packages, |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages));
    });
    folder.join("bin/python")
}

/// One with what `training/` needs. PyTorch is conda-forge's, as PyPI's brings gigabytes of CUDA.
pub fn training_python() -> PathBuf {
    let requirements = include_str!("../../../training/requirements.txt");
    let folder = installed("training", &[TORCH, requirements], |folder| {
        conda_create(folder, &["python=3.12", "pip", TORCH]);
        run(Command::new(folder.join("bin/pip"))
            .args(["install", "--quiet"])
            .args(requirements.lines()));
    });
    folder.join("bin/python")
}

/// A folder whose `node_modules` has these packages, each given as `name@version`.
pub fn node_modules_with(packages: &[&str]) -> PathBuf {
    installed("node", packages, |folder| {
        let install = ["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"];
        run(Command::new("npm").args(install).arg(folder).args(packages));
    })
}

/// The one that `LLAMA_SERVER` names, or else conda-forge's, which needs `micromamba`.
pub fn llama_server() -> PathBuf {
    let fetched = || conda_with("llama.cpp=9222=cpu*").join("bin/llama-server");
    std::env::var_os("LLAMA_SERVER").map_or_else(fetched, PathBuf::from)
}

/// The one that `TEMPORAL` names, or else conda-forge's, which needs `micromamba`.
pub fn temporal() -> PathBuf {
    let fetched = || conda_with("temporalio-cli=1.7.0").join("bin/temporal");
    std::env::var_os("TEMPORAL").map_or_else(fetched, PathBuf::from)
}

/// An environment that has this package of conda-forge's. It needs `micromamba`.
pub fn conda_with(package: &str) -> PathBuf {
    installed("conda", &[package], |folder| conda_create(folder, &[package]))
}

fn conda_create(folder: &Path, packages: &[&str]) {
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
    run(Command::new("micromamba").args(create).arg(folder).args(packages));
}

fn installed(kind: &str, packages: &[&str], install: impl FnOnce(&Path)) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache"))).expect("a home");
    let name = format!("{kind}-{:.12}", blake3::hash(packages.join(" ").as_bytes()).to_hex());
    let folder = cache.join("ibeam-tools").join(name);
    fs::create_dir_all(cache.join("ibeam-tools")).expect("a cache folder");
    // Several tests may want the same tool at once.
    let lock = File::create(folder.with_extension("lock")).expect("a lock file");
    lock.lock().expect("the lock");
    let done = folder.join(".installed");
    if !done.exists() {
        let _ = fs::remove_dir_all(&folder);
        install(&folder);
        File::create(done).expect("a marker file");
    }
    folder
}

fn run(command: &mut Command) {
    let output = command.output();
    let output =
        output.unwrap_or_else(|error| panic!("install {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
