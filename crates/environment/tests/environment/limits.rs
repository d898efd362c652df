//! Memory, processes and time.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use ibeam_shell::{Ending, Limits};
use serde_json::json;

use crate::fixture::*;

const NOBODY: u32 = 65534;

/// `tail` keeps a line until it ends.
fn hold(mebibytes: u32) -> String {
    format!("{{ head -c {mebibytes}M /dev/zero; echo holding >&2; sleep 600; }} | tail")
}

fn check_limits(mut worker: Worker) {
    worker.limits = Limits { memory_bytes: 200 << 20, processes: 30 };
    let built = worker.install("echo installed > ~/file", &[]);
    has(built.agent(&hold(400)), "passed the memory limit of 200 MiB");
    has(built.complaint(&hold(400)), "passed the memory limit of 200 MiB");
    has(
        built.agent("for _ in $(seq 60); do setsid sleep 600 & done; wait"),
        "the limit of 30 processes",
    );
    assert_eq!(
        built.agent("for _ in $(seq 20); do sleep 0.3 & done; wait; cat ~/file"),
        "installed"
    );

    // Each fits alone. The larger goes, and the model hears of it with its next result.
    let mut seen = built.call("shell", json!({ "command": hold(150), "background": true }));
    while !seen.contains("holding") {
        has(&seen, "still running");
        seen = built.call("shell_output", json!({ "id": 1 }));
    }
    let smaller = built.environment.shell.launch(&hold(80), false, None).unwrap();
    eventually(|| built.environment.shell.running().is_empty());
    has(
        built.agent("true"),
        "Command 1 was killed, as this run's commands together passed the memory",
    );
    assert!(!smaller.is_over());

    let settings = json!({ "install": hold(400) }).to_string();
    has(worker.check_out(&[(CURSOR, &settings)]).refusal().to_string(), "memory limit of 200 MiB");
    built.environment.shell.close();
    assert_eq!(worker.processes(), [""; 0]);
}

#[test]
fn limits_hold_for_all_commands_together() {
    check_limits(Worker::new());
}

#[test]
fn limits_hold_for_an_ordinary_user() {
    if let Some(folder) = twins_folder() {
        return check_limits(Worker::at(&folder));
    }
    let (worker, elsewhere) = (Worker::new(), tempfile::tempdir().unwrap());
    let mut program = this_program();
    let is_root = rustix::process::geteuid().is_root();
    if is_root {
        // Root's own folders may be closed to others.
        program = elsewhere.path().join("tests");
        copy_this_program(&program);
        for folder in [&*worker.folder, elsewhere.path()] {
            std::os::unix::fs::chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
    let mut twin = twin(&program, &worker.folder);
    if is_root {
        twin.uid(NOBODY).gid(NOBODY).current_dir("/");
    }
    succeeds(twin.env("HOME", elsewhere.path()));
}

/// By another process, since a file that any thread's child still has open for writing can't be run.
fn copy_this_program(to: &std::path::Path) {
    assert!(
        std::process::Command::new("cp").arg(this_program()).arg(to).status().unwrap().success()
    );
}

#[test]
fn reserved_addresses_and_memory_shared_with_a_fork_do_not_count() {
    let mut worker = Worker::new();
    worker.limits.memory_bytes = 200 << 20;
    let built = worker.build(&[]);
    built.output("node -e 'new WebAssembly.Memory({ initial: 1, maximum: 65536 }); setTimeout(() => {}, 300)'");
    built.output("python3 -c 'import os, time; a = b\"a\" * (80 << 20); os.fork(); os.fork(); time.sleep(1)'");
}

#[test]
fn a_command_ends_at_its_time_limit_and_a_check_when_it_is_cancelled() {
    let worker = Worker::new();
    let built = worker.build(&[]);
    let limit = Duration::from_millis(100);
    let task = built.environment.shell.launch("sleep 600", false, Some(limit)).unwrap();
    assert_eq!(task.wait(Duration::from_secs(60)), Some(Ending::TimedOut(limit)));
    assert!(built.environment.check("sleep 601", &once_running(&worker, "sleep 601")).is_err());
    assert!(!worker.processes().concat().contains("sleep 60"));
}
