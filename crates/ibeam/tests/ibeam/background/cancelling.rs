//! Nothing of a cancelled run is left.

use ibeam_host::daemon::running;

use super::*;

#[test]
fn cancelling_ends_every_process_of_every_attempt_and_frees_the_disk() {
    let time = long_time();
    let model = author(vec![
        shell_with(&format!("sleep {time}"), json!({ "background": true })),
        shell(&format!(
            "trap '' TERM; mkdir -p a/b; chmod 500 a; setsid sleep {time} & sleep {time}"
        )),
    ]);
    let team = team(&model.deployment("scripted"));
    let (user, mut worker) = (&team.user, team.worker());
    let records = worker.machine.home().join("client/run");
    let watchers = || running(&records).len();
    let id = &user.start_run(&["--yes", "--attempts", "2", "Sleep on it"]);
    until(user, id, || sleepers(&time) == 6);
    assert!(worker.machine.checkouts() > 0 && watchers() > 0);
    user.ibeam(&["bg", "remove", id]).failed_with("has not ended");
    user.ibeam(&["bg", "revise", id, "Don't"]).failed_with("is past its plan");

    let following = user.spawn(&["bg", "logs", "--follow", id]);
    user.ibeam(&["bg", "cancel", id]).succeeded();
    assert_eq!(user.run_status(id)["state"], "cancelled");
    wait(user, id).failed_with("was cancelled");
    assert_has(&Outcome::of(following).succeeded().stdout, "attempt 2");
    until(user, id, || (sleepers(&time), worker.machine.checkouts(), watchers()) == (0, 0, 0));
    assert_eq!(files_below(&worker.machine.home().join("client/workspaces")), [] as [PathBuf; 0]);
    until(user, id, || !team.objects(id).unwrap().join("work").exists());
    let open = ["workflow", "count", "--query", "ExecutionStatus='Running'"];
    until(user, id, || team.temporal.lock().cli(&open).succeeded().stdout.trim() == "Total: 0");
    assert_eq!(user.git(&["branch", "--list", "ibeam/*"]), "");

    user.ibeam(&["bg", "cancel", id]).succeeded();
    user.ibeam(&["bg", "remove", id]).succeeded();
    user.ibeam(&["bg", "status", id]).failed_with("there is no run");
    assert_eq!(team.objects(id), None);

    // With no worker left, the command clears its own machine.
    let id = &user.start_run(&["--yes", "Sleep on it again"]);
    until(user, id, || sleepers(&time) == 3);
    worker.kill();
    worker.machine.ibeam(&["bg", "cancel", id]).succeeded();
    until(user, id, || (sleepers(&time), worker.machine.checkouts(), watchers()) == (0, 0, 0));
}

#[test]
fn an_attempt_that_outlasts_its_minutes_is_stopped_and_keeps_its_work() {
    let time = long_time();
    let endless = shell_with(&format!("sleep {time}"), json!({ "timeout_s": 600 }));
    let model = author(vec![write("half.txt", "begun\n"), endless]);
    let team = team(&model.deployment("scripted"));
    let machine = team.machine();
    machine.configure("[background]\nmax_minutes = 1");
    let (user, _worker) = (&team.user, Worker::start(machine, &team.log));
    let id = user.start_run(&["--yes", "Dawdle"]);
    wait(user, &id).failed_with("limit of 1 minutes");
    assert_eq!(user.delivered(&id, "half.txt"), "begun\n");
    eventually(|| sleepers(&time) == 0);
}
