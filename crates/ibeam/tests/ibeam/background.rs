//! Background runs, on a real Temporal.

mod attempts;
mod cancelling;
mod crashes;
mod local;
mod secrets;
mod source;
mod usage;

use ibeam_testkit::Gate;
use ibeam_testkit::background::{Counter, Duty, Team, Turn, Worker, within};

use crate::shell::{long_time, outside, own_home, shell, shell_with, sleepers};
use crate::*;

/// Its user has a repository with one commit.
fn team(settings: &str) -> Team {
    let team = Team::start(PROGRAM, settings);
    team.user.write("README.md", "# Demo\n");
    team.user.commit_all();
    team
}

/// Its plans and reviews are as usual, and it carries a plan out with these steps.
fn author(steps: Vec<Step>) -> ScriptedModel {
    ScriptedModel::for_runs(move |turn| match turn.duty {
        Duty::Execute => turn.play(steps.clone(), "It is done."),
        _ => turn.as_usual(),
    })
}

fn with_network(command: &str) -> Step {
    shell_with(command, json!({ "network": true }))
}

/// Shows the run's log if that never happens.
#[track_caller]
fn until(user: &Sandbox, id: &str, condition: impl FnMut() -> bool) {
    let log = || user.ibeam(&["bg", "logs", id]).stdout;
    assert!(within(Duration::from_mins(3), condition), "it never happened:\n{}", log());
}

/// `bg wait`, which would itself wait for ever for a run that is stranded.
#[track_caller]
fn wait(user: &Sandbox, id: &str) -> Outcome {
    let mut waiting = user.spawn(&["bg", "wait", id]);
    if !within(Duration::from_mins(3), || waiting.try_wait().unwrap().is_some()) {
        waiting.kill().unwrap();
    }
    let mut outcome = Outcome::of(waiting);
    if outcome.code != Some(0) {
        outcome.stderr += &user.ibeam(&["bg", "logs", id]).stdout;
    }
    outcome
}

/// The results of all the calls that the author of this task made in its last job.
fn results_for(model: &ScriptedModel, task: &str) -> Vec<String> {
    model.turns(task, Duty::Execute).pop().unwrap().results
}

/// The files that a run's own commit changed, each after its status.
fn changes(user: &Sandbox, id: &str) -> String {
    user.git(&["diff-tree", "-r", "--no-commit-id", "--name-status", &format!("ibeam/{id}")])
}
