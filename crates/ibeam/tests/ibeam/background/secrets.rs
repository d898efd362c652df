//! What never reaches a model, a log, the server's disk, Temporal or another key's worker.

use super::*;
use crate::privacy::with_messages_unpacked;

/// Words of the tests' tasks, plans, source and paths.
pub(super) const PLANTED: [&str; 7] =
    ["wombat", "platypus", "axolotl", "pangolin", "quokka", "narwhal", "/workspace"];

/// Neither these values nor their variables' names look secret, so no detector helps.
const USERS: &str = "tamarind sherbet";
const WORKERS: &str = "gooseberry fool";

/// Those of `words` that are in a file's name or bytes, or in what a run's object has compressed.
pub(super) fn found_in<'a>(folder: &Path, words: &[&'a str]) -> Vec<&'a str> {
    let texts = Vec::from_iter(files_below(folder).into_iter().map(|path| {
        let (name, bytes) = (path.strip_prefix(folder).unwrap(), std::fs::read(&path));
        let is_object = name.starts_with("objects");
        let bytes = bytes.unwrap_or_default();
        let bytes = if is_object { with_messages_unpacked(&bytes) } else { bytes };
        format!("{} {}", name.display(), String::from_utf8_lossy(&bytes))
    }));
    words.iter().copied().filter(|word| texts.iter().any(|text| text.contains(word))).collect()
}

#[test]
fn credentials_reach_only_commands_and_content_only_the_keys_workers() {
    let (task, gate) = ("Feed the wombat", Gate::new());
    let steps = vec![
        shell("echo $DESSERT | tr a-z A-Z; echo $PUDDING | tr a-z A-Z"),
        shell("echo $DESSERT and $PUDDING | tee scratch.txt; echo $DESSERT >&2; exit 1"),
        read("scratch.txt"),
        call("grep", json!({ "pattern": " and " })),
        shell("rm scratch.txt; echo axolotl >> quokka/narwhal.py"),
    ];
    let held = gate.clone();
    let model = ScriptedModel::for_runs(move |turn| match turn.duty {
        Duty::Execute if turn.task == "Spill" => {
            turn.play([shell("echo $PUDDING > menu.txt")], "It is written down.")
        }
        Duty::Plan => say("1. Ask the platypus."),
        Duty::Review => turn.as_usual().after(&held),
        _ => turn.play(steps.clone(), "It is fed."),
    });
    let mut team = team(&model.deployment("scripted"));
    team.user.set("DESSERT", USERS);
    team.user.write("quokka/narwhal.py", "def pangolin():\n    return 1\n");
    let user = &team.user;

    let mut elsewhere = team.machine();
    let other_key = Sandbox::new(PROGRAM).ibeam(&["key", "export"]).succeeded().stdout;
    elsewhere.set("IBEAM_KEY", other_key.trim());
    let stranger = Worker::start(elsewhere, &team.log);
    let check = "echo checked with $DESSERT; test -n \"$DESSERT\"";
    let arguments = ["bg", "start", "--yes", "--credential", "DESSERT", "--check", check, task];
    let started = user.ibeam(&arguments).succeeded();
    assert_has(&started.stderr, "No worker with this key");
    let id = started.stdout.trim();
    stranger.machine.ibeam(&["bg", "status", id]).failed_with("there is no run");

    let mut machine = team.machine();
    machine.configure("[background]\ncredentials = [\"PUDDING\"]");
    machine.set("PUDDING", WORKERS);
    let worker = Worker::start(machine, &team.log);
    let secret = [&PLANTED[..], &[USERS, WORKERS]].concat();
    let database = team.temporal.lock().database();
    let scan = || {
        let temporal = database.parent().unwrap();
        assert_eq!(found_in(temporal, &[id, "\"execute\""]).len(), 2, "payloads can be read");
        assert_eq!(found_in(temporal, &secret), [""; 0]);
        assert_eq!(found_in(team.server_folder(), &secret), [""; 0]);
        assert_eq!(secret.iter().find(|word| worker.said().contains(*word)), None);
    };

    // Now, because the source, the steps and the credentials are deleted when the run ends.
    until(user, id, || !model.turns(task, Duty::Review).is_empty());
    assert_eq!(user.run_status(id)["state"], "reviewing");
    let objects = team.objects(id).unwrap();
    assert!(objects.join("work/credentials").exists() && objects.join("work/steps").exists());
    assert_eq!(found_in(&worker.machine.home(), &PLANTED[..6]), PLANTED[..6], "a scan finds them");
    scan();
    gate.open();
    let summary = wait(user, id).succeeded().stdout;
    scan();

    let results = results_for(&model, task);
    assert_eq!(results[0], format!("{USERS}\n{WORKERS}").to_uppercase());
    results[1..4].iter().for_each(|result| assert_has(result, "DESSERT"));
    assert_has(&summary, "checked with");
    let spilt = user.start_run(&["--yes", "--repairs", "0", "Spill"]);
    assert_has(
        &wait(user, &spilt).failed_with("No credential is in the change").stdout,
        "menu.txt",
    );
    let mut shown = Vec::from_iter(model.requests().iter().map(|it| it.body.to_string()));
    shown.extend([summary, user.run_status(id).to_string()]);
    shown.push(user.ibeam(&["bg", "logs", id]).succeeded().stdout);
    shown.push(user.git(&["log", "--patch", &format!("ibeam/{id}")]));
    for text in shown {
        assert!(!text.contains(USERS) && !text.contains(WORKERS), "{text}");
    }
    assert!(!stranger.said().contains(id) && stranger.machine.checkouts() == 0);
}
