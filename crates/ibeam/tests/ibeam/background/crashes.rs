//! Workers that die or freeze, and every other fault at once.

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
    let team = team(&model, &["scripted"]);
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
    let (task, counter, gate) = ("Publish", Counter::start(), Gate::new());
    counter.hold("announce");
    let model = author(vec![
        shell("echo before >> log.txt"),
        with_network(&counter.command("publish")).after(&gate),
        with_network(&format!("{}; echo announced >> log.txt", counter.command("announce"))),
    ]);
    let team = team(&model, &["scripted"]);
    let (user, mut frozen) = (&team.user, team.worker());
    let id = &user.start_run(&["--yes", task]);
    until(user, id, || model.turns(task, Duty::Execute).len() == 2);

    // The reply that says to publish is there for it when it wakes.
    frozen.freeze();
    gate.open();
    let mut heir = team.worker();
    until(user, id, || counter.count("announce") == 1);
    frozen.wake();
    until(user, id, || frozen.said().contains("execute-1-1 breaks off"));
    // Time to take up a second try, which Temporal may have sent it while it was frozen.
    std::thread::sleep(Duration::from_secs(2));
    until(user, id, || frozen.jobs().is_empty());
    counter.release("announce");

    let summary = wait(user, id).succeeded().stdout;
    assert_eq!([counter.count("publish"), counter.count("announce")], [1, 1]);
    assert_eq!(results_for(&model, task)[1..], [Counter::ANSWER; 2], "{}", team.log.lines_with(id));
    assert_eq!(user.delivered(id, "log.txt"), "before\nannounced\n");
    assert!(!summary.contains("## Notes"), "{summary}");
    assert!(frozen.is_alive() && heir.is_alive());
    until(user, id, || frozen.machine.checkouts() + heir.machine.checkouts() == 0);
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
