//! Workers that die or freeze, and every other fault at once.

use std::sync::atomic::{AtomicBool, Ordering};

use ibeam_testkit::background::faults::{Fault, Trial};

use super::*;

#[test]
fn a_killed_workers_local_command_is_run_again_and_its_network_command_is_not() {
    let (counter, time) = (Counter::start(), long_time());
    counter.hold("deploy");
    let deploy = with_network(&format!("echo lost >> log.txt; {}", counter.command("deploy")));
    // Only the first worker has this variable, and so never finishes.
    let build = shell(&format!("echo built >> log.txt; [ -z \"$SLOW\" ] || sleep {time}"));
    let model = ScriptedModel::for_runs(move |turn| {
        let interrupted = if turn.task == "Deploy" { deploy.clone() } else { build.clone() };
        let steps = [shell("echo before >> log.txt"), interrupted, shell("echo after >> log.txt")];
        if turn.duty == Duty::Execute { turn.play(steps, "It is done.") } else { turn.as_usual() }
    });
    let team = team(&model.deployment("scripted"));
    let (user, mut slow) = (&team.user, team.machine());
    slow.set("SLOW", "yes");
    let mut first = Worker::start(slow, &team.log);
    let [deployed, built] = ["Deploy", "Build"].map(|task| user.start_run(&["--yes", task]));
    until(user, &deployed, || counter.count("deploy") == 1);
    until(user, &built, || sleepers(&time) == 1);

    first.kill();
    eventually(|| sleepers(&time) == 0);
    counter.release("deploy");
    let _second = team.worker();
    wait(user, &deployed).succeeded();
    assert_eq!(counter.count("deploy"), 1);
    assert_eq!(user.delivered(&deployed, "log.txt"), "before\nafter\n");
    let last = model.turns("Deploy", Duty::Execute).pop().unwrap();
    assert_has(&last.results[1], "it may have had effects elsewhere");
    assert_has(&last.notes.concat(), "Your work has moved");
    wait(user, &built).succeeded();
    assert_eq!(user.delivered(&built, "log.txt"), "before\nbuilt\nafter\n");

    // What a crash leaves on the disk goes when a worker next starts there.
    assert!(first.machine.checkouts() > 0);
    first.restart();
    eventually(|| first.machine.checkouts() == 0);
}

#[test]
fn a_frozen_worker_does_no_harm_when_it_wakes() {
    let (counter, gate, tasks) = (Counter::start(), Gate::new(), ["publish", "refused"]);
    let (outside, held, has_refused) = (counter.clone(), gate.clone(), AtomicBool::new(false));
    let model = ScriptedModel::for_runs(move |turn| {
        let announce = outside.command(&format!("{}-announced", turn.task));
        let steps = [
            shell("echo before >> log.txt"),
            with_network(&outside.command(&turn.task)).after(&held),
            with_network(&format!("{announce}; echo announced >> log.txt")),
        ];
        match (turn.duty, turn.task.as_str(), turn.calls.len()) {
            (Duty::Execute, "refused", 1) if !has_refused.swap(true, Ordering::SeqCst) => {
                Step::http_error(400, json!({ "error": { "message": "no" } })).after(&held)
            }
            (Duty::Execute, ..) => turn.play(steps, "It is done."),
            _ => turn.as_usual(),
        }
    });
    let announcements = tasks.map(|task| format!("{task}-announced"));
    announcements.iter().for_each(|key| counter.hold(key));
    let team = team(&model.deployment("scripted"));
    let (user, mut frozen) = (&team.user, team.worker());
    let ids = tasks.map(|task| user.start_run(&["--yes", task]));
    until(user, &ids[0], || tasks.iter().all(|task| model.turns(task, Duty::Execute).len() == 2));

    // When it wakes, it has a reply that says to publish, and a refusal that would end a job.
    frozen.freeze();
    gate.open();
    let mut heir = team.worker();
    until(user, &ids[0], || announcements.iter().all(|key| counter.count(key) == 1));
    frozen.wake();
    until(user, &ids[0], || frozen.jobs().is_empty());
    // Time to take up a second try, which Temporal may have sent it while it was frozen.
    std::thread::sleep(Duration::from_secs(2));
    until(user, &ids[0], || frozen.jobs().is_empty());
    announcements.iter().for_each(|key| counter.release(key));

    for (task, id) in tasks.iter().zip(&ids) {
        let (summary, log) = (wait(user, id).succeeded().stdout, team.log.lines_with(id));
        assert_eq!(results_for(&model, task)[1..], [Counter::ANSWER; 2], "{log}");
        assert_eq!(user.delivered(id, "log.txt"), "before\nannounced\n");
        assert!(!summary.contains("## Notes"), "{summary}{log}");
    }
    assert_eq!(Vec::from_iter(counter.counts().into_values()), [1; 4]);
    assert!(frozen.is_alive() && heir.is_alive());
    until(user, &ids[0], || frozen.machine.checkouts() + heir.machine.checkouts() == 0);
}

/// `cargo xtask bench faults` in short.
#[test]
fn every_run_ends_with_the_right_branch_through_one_fault_of_each_kind() {
    let fault_every = Duration::from_secs(1);
    let trial = Trial { runs: 5, runs_at_once: 3, workers: 3, seed: 1, fault_every, rounds: 1 };
    let findings = trial.run(Path::new(PROGRAM), |line| println!("{line}"));
    assert!(findings.mistakes.is_empty(), "{}", findings.mistakes.join("\n"));
    assert!(findings.right >= trial.runs && findings.faults.len() == Fault::ALL.len());
}
