//! One person with no settings, for whom ibeam runs Temporal and a worker.

use super::secrets::{PLANTED, found_in};
use super::*;

const TASK: &str = "Add the wombat's greeting";

fn planner(turn: &Turn, gate: &Gate) -> Step {
    let tries = [read("quokka/narwhal.py"), write("early.txt", "x"), shell("touch early.txt")];
    let work = [write("hello.txt", "axolotl\n"), shell("echo again >> hello.txt").after(gate)];
    match turn.duty {
        Duty::Execute if turn.task != TASK => {
            turn.play([shell("echo \"[$DESSERT]\" > env.txt")], ".")
        }
        _ if turn.task != TASK => turn.as_usual(),
        Duty::Plan if turn.section("feedback").is_empty() => turn.play(tries, "1. Say platypus."),
        Duty::Plan => say("1. Say axolotl."),
        Duty::Execute => turn.play(work, "It greets."),
        _ => turn.as_usual(),
    }
}

#[track_caller]
fn plan_of(user: &Sandbox, id: &str) -> Value {
    until(user, id, || user.run_status(id)["state"] == "awaiting_approval");
    user.run_status(id)["plan"].clone()
}

#[test]
fn a_plan_is_revised_and_approved_and_carried_out_however_often_everything_is_stopped() {
    let (mut user, gate) = (Sandbox::new(PROGRAM), Gate::new());
    let held = gate.clone();
    let model = ScriptedModel::for_runs(move |turn| planner(turn, &held));
    user.configure(&model.deployment("scripted"));
    user.write("quokka/narwhal.py", "def pangolin():\n    return 1\n");
    user.commit_all();
    own_home(&mut user, &[]);

    // With no Temporal there is advice and no run, and the advice works at once.
    outside(&user, "mkdir ../bin; ln -s $(command -v git) ../bin");
    let mut bare = user.command(&["bg", "start", TASK]);
    let bare = bare.env("PATH", user.home().with_file_name("bin")).spawn().unwrap();
    Outcome::of(bare).failed_with("brew install temporal");
    assert_eq!(user.ibeam(&["bg", "list", "--json"]).succeeded().json(), json!([]));
    user.ibeam(&["stop"]).succeeded();
    user.install_temporal();
    let mut start = user.command(&["bg", "start", "--check", "test -e hello.txt", TASK]);
    let start = start.args(["--credential", "DESSERT"]).env("DESSERT", "tamarind sherbet");
    let started = Outcome::of(start.spawn().unwrap()).succeeded();
    assert_has(&started.stderr, "work pauses while the machine sleeps");
    let id = started.stdout.trim();

    assert_eq!(plan_of(&user, id), "1. Say platypus.");
    let planning = model.turns(TASK, Duty::Plan).pop().unwrap();
    let is_offered = |tool: &str| planning.tools.iter().any(|it| it == tool);
    assert!(is_offered("read_file") && !is_offered("write_file") && !is_offered("shell"));
    assert_has(&planning.results[0], "def pangolin");
    planning.results[1..].iter().for_each(|refusal| assert_has(refusal, "can only read"));

    // No worker passes that run's credential on, though it is started where that is set.
    user.ibeam(&["stop"]).succeeded();
    user.set("DESSERT", "tamarind sherbet");
    let other = &user.start_run(&["--yes", "Look around"]);
    wait(&user, other).succeeded();
    assert_eq!(user.delivered(other, "env.txt"), "[]\n");
    user.ibeam(&["bg", "remove", other]).succeeded();

    user.ibeam(&["bg", "revise", id, "Another animal, a quokka's friend"]).succeeded();
    assert_eq!(plan_of(&user, id), "1. Say axolotl.");
    let replanning = model.turns(TASK, Duty::Plan).pop().unwrap();
    assert_eq!(replanning.section("plan"), "1. Say platypus.");
    assert_has(replanning.section("feedback"), "Another animal");
    user.ibeam(&["bg", "approve", id, "--round", "1"]).failed_with("is at plan 2 now");

    // A run that waits needs nothing but its objects.
    user.ibeam(&["stop"]).succeeded();
    assert_eq!(user.run_status(id)["state"], "awaiting_approval");
    assert!(model.turns(TASK, Duty::Execute).is_empty());
    user.ibeam(&["bg", "approve", id, "--round", "2"]).succeeded();
    until(&user, id, || user.ibeam(&["bg", "logs", id]).stdout.contains("write hello.txt"));
    assert_eq!(user.run_status(id)["state"], "running");

    // A worker that dies is started again, with no command from the user.
    let log = user.ibeam(&["bg", "logs", id]).stdout;
    let (worker, _) = log.split_once("Begun by worker ").unwrap().1.split_once('.').unwrap();
    let asked = || model.turns(TASK, Duty::Execute).into_iter().filter(|it| it.calls.len() == 1);
    until(&user, id, || asked().count() == 1);
    signal(worker.parse().unwrap(), rustix::process::Signal::KILL);
    until(&user, id, || asked().count() == 2);

    assert!(user.checkouts() > 0);
    user.ibeam(&["stop"]).succeeded();
    assert_eq!(user.checkouts(), 0);
    let server = user.home().join("server");
    assert_eq!(found_in(&server.join("temporal"), &[id]), [id]);
    assert_eq!(found_in(&server, &PLANTED), [""; 0]);
    gate.open();
    let summary = wait(&user, id).succeeded().stdout;
    assert_has(&summary, "`test -e hello.txt` passes, and failed before the change");
    assert_eq!(user.delivered(id, "hello.txt"), "axolotl\nagain\n");
    assert_eq!(changes(&user, id), "A\thello.txt\n");
    assert_eq!(model.turns(TASK, Duty::Execute)[0].section("plan"), "1. Say axolotl.");

    let listed = user.ibeam(&["bg", "list", "--json"]).succeeded().json();
    assert_eq!(listed, json!([user.run_status(&id[..5])]));
    assert_eq!([&listed[0]["state"], &listed[0]["branch"]], ["done", &format!("ibeam/{id}")]);
    user.ibeam(&["bg", "revise", id, "too late"]).failed_with("has ended as done");
    user.ibeam(&["bg", "cancel", id]).failed_with("has already ended as done");
    until(&user, id, || user.checkouts() == 0);
    for logs in ["server", "worker/run", "client/run"] {
        assert_eq!(found_in(&user.home().join(logs), &PLANTED), [""; 0], "in {logs}");
    }
}
