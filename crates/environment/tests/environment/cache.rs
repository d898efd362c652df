//! When an install is used again, and when it isn't.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use ibeam_environment::BuildError;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::fixture::*;

#[test]
fn an_install_is_made_again_only_when_something_that_it_depends_on_has_changed() {
    let mut worker = Worker::new();
    let project =
        [("setup.sh", "git status; cat src/*.in > built"), ("src/a.in", "a"), ("main.c", "")];
    let is_cached = |worker: &Worker, more: Files<'_>, built: &str| {
        let made = worker.install("sh setup.sh", &[&project, more].concat());
        assert_eq!(made.output("cat built"), built);
        made.environment.was_cached
    };
    assert!(!is_cached(&worker, &[], "a"));
    assert!(is_cached(&worker, &[("main.c", "changed"), ("new.c", "")], "a"));
    assert!(!is_cached(&worker, &[("src/a.in", "b")], "b"));
    assert!(!is_cached(&worker, &[("src/c.in", "c")], "ac"));
    assert!(!is_cached(&worker, &[("setup.sh", "echo d > built")], "d"));
    assert!(!is_cached(&worker, &[("deep/er/yarn.lock", "")], "a"));
    assert!(!is_cached(&worker, &[("built", "tracked")], "tracked"));
    assert!(is_cached(&worker, &[], "a") && is_cached(&worker, &[("src/a.in", "b")], "b"));

    worker.credentials.insert("TOKEN".into(), "the first value".into());
    assert!(!is_cached(&worker, &[], "a"));
    worker.credentials.insert("TOKEN".into(), "the second value".into());
    assert!(is_cached(&worker, &[], "a"));
    worker.repository = "01";
    assert!(!is_cached(&worker, &[], "a"));
}

#[test]
fn another_version_of_a_toolchain_has_its_own_install() {
    let Some(folder) = twins_folder() else {
        let worker = Worker::new();
        return succeeds(
            twin(&this_program(), &worker.folder)
                .env("PATH", path_with(&worker.folder.join("bin"))),
        );
    };
    let is_cached = |version: &str| {
        write(&folder.join("bin/go"), format!("#!/bin/sh\necho {version}"));
        fs::set_permissions(folder.join("bin/go"), fs::Permissions::from_mode(0o755)).unwrap();
        Worker::at(&folder).install("go mod download", &[]).environment.was_cached
    };
    assert_eq!(["1", "1", "2"].map(is_cached), [false, true, false]);
}

/// Returns whether a large folder was copied into the checkout.
fn check_attempts_stay_apart(worker: &Worker) -> bool {
    let install = "mkdir large small; (cd large; touch $(seq 1100)); \
                   for it in large small ~; do echo kept > $it/file; done; \
                   mkdir -p ~/locked/in; chmod 500 ~/locked; ln -s ../small/file large/link";
    let read = "cat large/file large/link small/file ~/file; ls large | wc -l";
    let [first, second] = [(); 2].map(|()| worker.install(install, &[]));
    first.output(
        "for it in large small ~; do echo spoilt >> $it/file; done; rm large/1*; chmod 0 ~/locked",
    );
    has(first.output(read), "spoilt");
    for built in [second, worker.install(install, &[])] {
        assert!(built.environment.was_cached);
        assert_eq!(built.output(read), "kept\nkept\nkept\nkept\n1102");
        assert_eq!(built.changes(), "");
    }
    first.checkout.root.join("large/file").exists()
}

#[test]
fn an_attempt_changes_neither_the_cache_nor_another_attempt() {
    check_attempts_stay_apart(&Worker::new());
}

#[test]
fn without_overlays_each_attempt_gets_a_copy() {
    if let Some(folder) = twins_folder() {
        return assert!(check_attempts_stay_apart(&Worker::at(&folder)));
    }
    let worker = Worker::new();
    let real = Command::new("sh").args(["-c", "command -v bwrap"]).output().unwrap().stdout;
    let real = String::from_utf8(real).unwrap();
    let old = worker.folder.join("bin/bwrap");
    write(
        &old,
        format!(
            "#!/bin/sh\ncase \"$*\" in *--overlay*) exit 1;; esac\nexec {} \"$@\"",
            real.trim()
        ),
    );
    fs::set_permissions(&old, fs::Permissions::from_mode(0o755)).unwrap();
    succeeds(twin(&this_program(), &worker.folder).env("PATH", path_with(old.parent().unwrap())));
}

#[test]
fn builds_that_start_together_install_once() {
    let worker = Worker::new();
    let build = || {
        let built = worker.install("sleep 1; date +%N > stamp", &[]);
        (built.environment.was_cached, built.output("cat stamp"))
    };
    let mut results = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(build)).map(|it| it.join().unwrap())
    });
    results.sort();
    assert_eq!(results, [false, true, true].map(|was_cached| (was_cached, results[0].1.clone())));
}

/// An install that ends only if nobody listens on the port.
fn stuck_while_listening(port: &str) -> String {
    format!(
        "echo half > ~/state; (: < /dev/tcp/127.0.0.1/{port}) && sleep 600; echo whole > ~/state"
    )
}

/// Another process is half way through the install when it gets this signal.
fn check_takes_over_after(signal: Signal) {
    if let Some(folder) = twins_folder() {
        Worker::at(&folder).install(&stuck_while_listening(&std::env::var("PORT").unwrap()), &[]);
        return;
    }
    let (worker, listener) = (Worker::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port().to_string();
    let mut other = twin(&this_program(), &worker.folder)
        .env("PORT", &port)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually(once_running(&worker, "sleep 600"));
    drop(listener);
    kill_process(Pid::from_child(&other), signal).unwrap();

    let built = worker.install(&stuck_while_listening(&port), &[]);
    assert_eq!(
        (built.environment.was_cached, built.output("cat ~/state")),
        (false, "whole".into())
    );
    drop(built);
    other.kill().and_then(|()| other.wait()).unwrap();
    eventually(|| worker.processes().is_empty());
    assert_eq!(worker.entries().len(), 1);
}

#[test]
fn a_worker_that_is_killed_half_way_leaves_no_entry_and_no_process() {
    check_takes_over_after(Signal::KILL);
}

#[test]
fn a_worker_that_is_frozen_half_way_holds_nobody_up_for_long() {
    check_takes_over_after(Signal::STOP);
}

#[test]
fn cancelling_ends_an_install_and_its_processes() {
    let worker = Worker::new();
    let settings = json!({ "install": "setsid sleep 601 & sleep 600" }).to_string();
    let checkout = worker.check_out(&[(CURSOR, &settings)]);
    assert!(matches!(
        checkout.build(&once_running(&worker, "sleep 600")),
        Err(BuildError::Cancelled)
    ));
    assert_eq!((worker.processes(), worker.entries()), Default::default());
}

#[test]
fn old_and_surplus_entries_go_unless_they_are_in_use() {
    let worker = Worker::new();
    let is_cached = |install: &str| worker.install(install, &[]).environment.was_cached;
    let (held, _) = (worker.install("echo held > ~/file", &[]), is_cached("echo idle"));
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 3600);
    for entry in worker.entries() {
        File::open(entry.join("record.json")).unwrap().set_modified(long_ago).unwrap();
    }
    assert!(!is_cached("echo new") && !is_cached("echo idle"));
    assert_eq!(held.output("cat ~/file"), "held");

    // Sizes as they were recorded, since a test can't fill a disk.
    drop(held);
    for entry in worker.entries() {
        let file = entry.join("record.json");
        let mut record: serde_json::Value =
            serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        record["bytes"] = json!(15_u64 << 30);
        fs::write(&file, record.to_string()).unwrap();
        File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(60))
            .unwrap();
    }
    assert!(is_cached("echo new") && !is_cached("echo last"));
    assert_eq!(worker.entries().len(), 2);
    assert!(is_cached("echo new"));
}

#[test]
fn a_damaged_entry_is_passed_over() {
    let damages: [fn(&std::path::Path); 2] = [
        |entry| fs::write(entry.join("record.json"), "{").unwrap(),
        |entry| fs::remove_file(entry.join("project/made")).unwrap(),
    ];
    for damage in damages {
        let worker = Worker::new();
        worker.install("echo 1 > made", &[]);
        damage(&worker.entries()[0]);
        assert_eq!(worker.install("echo 1 > made", &[]).output("cat made"), "1");
        assert!(worker.install("echo 1 > made", &[]).environment.was_cached);
    }
}
