//! Every command has them, and no text or kept file does.

use std::process::Command;

use ibeam_environment::BuildError;
use serde_json::json;

use crate::fixture::*;

const VALUE: &str = "it's a \"plain\" $value";

fn worker() -> Worker {
    let mut worker = Worker::new();
    worker.credentials.insert("SHOP".into(), VALUE.into());
    worker
}

fn is_on_disk(worker: &Worker) -> bool {
    Command::new("grep").args(["-rqF", VALUE]).arg(&worker.folder).status().unwrap().success()
}

#[test]
fn every_command_has_a_credential_and_nothing_shows_it() {
    let worker = worker();
    let settings = json!({
        "postCreateCommand": "echo ${#SHOP} > length",
        "postStartCommand": { "a": "echo \"$SHOP\"; exit 1", "b": "sleep 600 & # ${localEnv:SHOP}" },
    });
    let built = worker.build(&[(".devcontainer.json", &settings.to_string())]);
    assert_eq!(
        built.output("cat length; echo \"$SHOP\""),
        format!("{}\n<hidden:SHOP>", VALUE.len())
    );
    assert_eq!(
        built.agent("echo \"$SHOP\"; echo -n \"$SHOP\" | base64"),
        "<hidden:SHOP>\n<hidden:SHOP>"
    );
    for text in
        [built.notices(), built.environment.briefing(), built.checkout.told.borrow().join("\n")]
    {
        has(&text, "<hidden:SHOP>");
        assert!(!text.contains("plain"), "{text}");
    }
    has(built.environment.briefing(), "as variables: `SHOP`");
    assert!(!worker.processes().concat().contains("plain") && !is_on_disk(&worker));

    let settings = json!({ "postCreateCommand": "echo \"$SHOP\"; false # ${localEnv:SHOP}" });
    let refusal = worker.check_out(&[(".devcontainer.json", &settings.to_string())]).refusal();
    assert_eq!(refusal.to_string().matches("<hidden:SHOP>").count(), 2, "{refusal}");
}

#[test]
fn an_install_that_leaves_one_in_a_file_serves_only_its_own_run() {
    let worker = worker();
    for file in [".env", "~/.netrc"] {
        let built = worker.install(&format!("echo \"A=$SHOP\" > {file}"), &[]);
        has(built.notices(), &format!("left the credential SHOP in {file}"));
        built.output(&format!("grep -qF \"$SHOP\" {file}"));
        assert!(is_on_disk(&worker) && worker.entries().is_empty());
        drop(built);
        assert!(!is_on_disk(&worker));
    }
}

#[test]
fn a_name_that_no_variable_can_have_is_refused() {
    let mut worker = Worker::new();
    worker.credentials.insert("a; b".into(), VALUE.into());
    let refusal = worker.check_out(&[]).refusal();
    assert!(matches!(&refusal, BuildError::Invalid(it) if it.contains("\"a; b\"")), "{refusal}");
}
