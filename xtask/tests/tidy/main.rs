//! Conventions of the repository, as tests.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The crates of ours that this one needs, directly or not.
fn dependencies(name: &str) -> BTreeSet<String> {
    let manifest = checkout().join("crates").join(name).join("Cargo.toml");
    let manifest: toml::Table = std::fs::read_to_string(manifest).unwrap().parse().unwrap();
    let direct = manifest["dependencies"].as_table().unwrap().keys();
    let direct = direct.filter_map(|name| name.strip_prefix("ibeam-"));
    direct.flat_map(|name| dependencies(name).into_iter().chain([name.to_owned()])).collect()
}

#[track_caller]
fn check_apart(name: &str, forbidden: &[&str]) {
    let found = dependencies(name);
    assert_eq!(forbidden.iter().find(|&&other| found.contains(other)), None, "{name} needs it");
}

#[test]
fn no_server_side_crate_can_reach_the_users_files() {
    assert!(
        dependencies("server").is_superset(&["agent", "index", "models"].map(Into::into).into())
    );
    check_apart("server", &["workspace", "tools", "client"]);
    assert_eq!(dependencies("engine"), ["host", "matmul"].map(Into::into).into());
}

#[test]
fn the_client_knows_nothing_of_the_servers_insides() {
    check_apart("client", &["server", "agent", "index", "models"]);
}

#[test]
fn the_product_holds_no_scripted_model_and_builds_without_llama_cpp() {
    check_apart("ibeam", &["testkit", "engine"]);
}

#[test]
fn the_architecture_names_every_crate_and_the_readme_every_page() {
    for (folder, index, form) in
        [("crates", "docs/architecture.md", "| `{}` |"), ("docs", "README.md", "(docs/{})")]
    {
        let text = std::fs::read_to_string(checkout().join(index)).unwrap();
        for entry in std::fs::read_dir(checkout().join(folder)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            let mention = form.replace("{}", &name);
            // A page may have a picture of its own name.
            let page = name.strip_suffix(".png").map(|stem| format!("(docs/{stem}.md)"));
            assert!(text.contains(&page.unwrap_or(mention)), "{index} lacks {name}");
        }
    }
}

#[test]
fn every_dependency_has_an_allowed_licence() {
    let program = ibeam_testkit::tools::conda_with("cargo-deny=0.19.0").join("bin/cargo-deny");
    let mut deny = std::process::Command::new(program);
    let output =
        deny.args(["--locked", "check", "licenses"]).current_dir(checkout()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
