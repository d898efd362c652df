//! The task of each run, and its right branch.
//!
//! The model edits a note, runs a command that the counter sees, and appends what it was told of
//! that to a ledger, twice over. So a step that is lost or made twice shows on the branch.

use std::time::Duration;

use serde_json::json;

use crate::background::{Counter, Duty, Turn};
use crate::{Sandbox, Step};

pub(super) const MODELS: [&str; 2] = ["alpha", "beta"];

/// Every step takes a while, so that faults fall inside them too.
const THINKING: Duration = Duration::from_millis(100);
const WORKING: &str = "sleep 0.3";

/// What the model was told of a command with the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Told {
    /// Its output, and it had its effect.
    Done,
    /// That it was interrupted, and it had had its effect.
    InterruptedAfterEffect,
    InterruptedBeforeEffect,
}

/// A run, by its number.
#[derive(Clone, Copy)]
pub(super) struct Ledger(pub usize);

pub(super) fn set_up(user: &Sandbox) {
    user.write("ledger.txt", "committed\n");
    user.commit_all();
    user.write("ledger.txt", "committed\nuncommitted\n");
}

pub(super) fn answer(turn: &Turn, counter: &Counter) -> Step {
    let ledger = Ledger(turn.task.rsplit(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0));
    let step = match turn.duty {
        Duty::Plan if ledger.has_parts() => {
            Step::new().text("## Part 1: draft\nWrite it.\n\n## Part 2: final\nFinish it.")
        }
        Duty::Execute => turn.play(ledger.steps(turn, counter), "The ledger is filled in."),
        Duty::Review if ledger.needs_repair() && !turn.section("diff").contains("+mended") => {
            Step::new().text("ledger.txt:1 is not mended.\nVERDICT: changes needed")
        }
        Duty::Repair => turn.play([append("mended")], "It is mended."),
        Duty::Plan | Duty::Review => turn.as_usual(),
    };
    step.pause(THINKING)
}

fn append(line: &str) -> Step {
    Step::new().call("shell", json!({ "command": format!("echo {line} >> ledger.txt; {WORKING}") }))
}

impl Ledger {
    pub fn needs_approval(self) -> bool {
        self.0 % 5 == 1
    }

    fn has_parts(self) -> bool {
        self.0 % 7 == 2
    }

    fn needs_repair(self) -> bool {
        self.0 % 6 == 3
    }

    fn has_rivals(self) -> bool {
        self.0 % 10 == 4
    }

    pub fn command(self) -> Vec<String> {
        let task = format!("Fill in ledger {}", self.0);
        let mut words = vec!["bg", "start", &task, "--check", "grep -q final note.txt"];
        if !self.needs_approval() {
            words.push("--yes");
        }
        if self.has_rivals() {
            words.extend(["--attempts", "2", "--model", MODELS[0], "--model", MODELS[1]]);
        }
        words.into_iter().map(String::from).collect()
    }

    /// Rivals each have their own commands. A lone attempt's are the same whichever model answers.
    fn key(self, model: &str, half: usize) -> String {
        format!("{}-{}-{half}", self.0, if self.has_rivals() { model } else { "any" })
    }

    fn steps(self, turn: &Turn, counter: &Counter) -> Vec<Step> {
        let told = match turn.results.last().map(String::as_str) {
            Some(Counter::ANSWER) => "done",
            Some(result) if result.contains("interrupted after this command began") => {
                "interrupted"
            }
            _ => "garbled",
        };
        let draft = json!({ "path": "note.txt", "content": format!("draft {}\n", self.0) });
        let last = json!({ "path": "note.txt", "old": "draft", "new": "final" });
        let edits = [(1, "write_file", draft), (2, "replace_text", last)].into_iter();
        let due = edits.filter(|(half, ..)| {
            !self.has_parts() || turn.part().starts_with(&format!("## Part {half}"))
        });
        due.flat_map(|(half, tool, edit)| {
            let key = self.key(&turn.model, half);
            let command = format!("{}; {WORKING}", counter.command(&key));
            [
                Step::new().call(tool, edit),
                Step::new().call("shell", json!({ "command": command, "network": true })),
                append(&format!("{key} {told}")),
            ]
        })
        .collect()
    }

    /// Compares every line on the branch with what the counter saw.
    pub fn check(self, user: &Sandbox, id: &str, counter: &Counter) -> Result<Vec<Told>, String> {
        let branch = format!("ibeam/{id}");
        let found = user.git(&["grep", "--no-color", "--no-line-number", "-e", "", &branch]);
        let model = MODELS[usize::from(found.contains(MODELS[1]))];
        let (mut lines, mut told) =
            (vec!["committed".to_owned(), "uncommitted".to_owned()], vec![]);
        for key in [1, 2].map(|half| self.key(model, half)) {
            let is_interrupted = found.contains(&format!("{key} interrupted"));
            told.push(match (is_interrupted, counter.count(&key)) {
                (false, 1) => Told::Done,
                (true, 1) => Told::InterruptedAfterEffect,
                (true, 0) => Told::InterruptedBeforeEffect,
                (_, count) => return Err(format!("{key} ran {count} times, for:\n{found}")),
            });
            lines.push(format!("{key} {}", if is_interrupted { "interrupted" } else { "done" }));
        }
        lines.extend(self.needs_repair().then(|| "mended".to_owned()));
        let lines = lines.iter().map(|line| format!("{branch}:ledger.txt:{line}\n"));
        let wanted = format!("{}{branch}:note.txt:final {}\n", String::from_iter(lines), self.0);
        if found != wanted {
            return Err(format!("its branch has\n{found}and should have\n{wanted}"));
        }
        // One commit has the user's uncommitted work, and one the run's.
        let apart = user.git(&["rev-list", "--left-right", "--count", &format!("HEAD...{branch}")]);
        if apart != "0\t2\n" {
            return Err(format!("its branch is not two commits on the user's: {apart}"));
        }
        Ok(told)
    }
}
