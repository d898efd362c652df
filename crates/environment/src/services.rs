//! Starts what a project declares, on the loopback that the agent's commands share.
//!
//! Nothing says whether a command will end, or when a server is ready. So each is waited for until
//! it has ended or listens on a port, but only for so long.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ibeam_shell::{Ending, Shell, Task};

use crate::checkout::Snapshot;
use crate::recipe::Command;
use crate::running::{self, TICK};
use crate::{Build, BuildError};

const START_PATIENCE: Duration = Duration::from_secs(15);
/// A command that has started a database may go on to fill it.
const AFTER_LISTENING: Duration = Duration::from_secs(2);
/// For what runs on: until all of the declared ports are listened to or, with none, any new one.
const PORTS_PATIENCE: Duration = Duration::from_secs(20);
const BLIND_PATIENCE: Duration = Duration::from_secs(3);

/// Returns a line for each that is running. One that fails is only a notice, since many need what
/// the sandbox lacks, such as Docker, and the task may not need them.
pub(crate) fn start(
    build: &Build<'_>,
    shell: &Shell,
    notices: &mut Vec<String>,
) -> Result<Vec<String>, BuildError> {
    let recipe = &build.recipe;
    if recipe.start.is_empty() && recipe.terminals.is_empty() {
        return Ok(Vec::new());
    }
    let before = Snapshot::take(&build.project.root)?;
    let mut started = Vec::new();
    for step in &recipe.start {
        let (known, mut listening_since) = (shell.ports(), None);
        let tasks = launch(build, shell, step)?;
        wait_until(build, START_PATIENCE, || {
            if listening_since.is_none() && has_new_port(shell, &known) {
                listening_since = Some(Instant::now());
            }
            tasks.iter().all(|(_, task)| task.wait(Duration::ZERO).is_some())
                || listening_since.is_some_and(|since| since.elapsed() > AFTER_LISTENING)
        })?;
        started.extend(tasks);
        if started.iter().any(|(_, task)| failure(task).is_some()) {
            break;
        }
    }
    let known = if recipe.terminals.is_empty() { BTreeSet::new() } else { shell.ports() };
    started.extend(launch(build, shell, &recipe.terminals)?);
    let is_blind = recipe.ports.is_empty();
    wait_until(build, if is_blind { BLIND_PATIENCE } else { PORTS_PATIENCE }, || {
        started.iter().all(|(_, task)| task.is_over())
            || if is_blind {
                has_new_port(shell, &known)
            } else {
                recipe.ports.is_subset(&shell.ports())
            }
    })?;
    notices.extend(shell.mend());
    before.tidy()?;

    let mut lines = Vec::new();
    for (Command { name, text }, task) in started {
        if let Some(ending) = failure(&task) {
            let gist = running::gist(&running::account(&task, ending));
            notices.push(format!("{name} failed, in a sandbox with no network: {gist}"));
            lines.push(format!("{name} (`{text}`) failed: {gist}"));
        }
        if !task.is_over() {
            lines
                .push(format!("{name} (`{text}`) is running, with id {}.", shell.hand_over(&task)));
        }
    }
    let ports: Vec<_> = shell.ports().iter().map(u16::to_string).collect();
    lines.extend((!ports.is_empty()).then(|| format!("Ports on 127.0.0.1: {}.", ports.join(", "))));
    Ok(lines)
}

fn launch<'a>(
    build: &Build<'_>,
    shell: &Shell,
    commands: &'a [Command],
) -> anyhow::Result<Vec<(&'a Command, Task)>> {
    let launch_one = |command: &'a Command| {
        (build.tell)(&format!("Starting {}: {}", command.name, command.text));
        Ok((command, shell.launch(&command.text, false, None)?))
    };
    commands.iter().map(launch_one).collect()
}

fn failure(task: &Task) -> Option<Ending> {
    task.wait(Duration::ZERO).filter(|ending| *ending != Ending::Exited(0))
}

fn has_new_port(shell: &Shell, known: &BTreeSet<u16>) -> bool {
    !shell.ports().is_subset(known)
}

fn wait_until(
    build: &Build<'_>,
    patience: Duration,
    mut is_done: impl FnMut() -> bool,
) -> Result<(), BuildError> {
    let began = Instant::now();
    while !is_done() && began.elapsed() < patience {
        if (build.is_cancelled)() {
            return Err(BuildError::Cancelled);
        }
        std::thread::sleep(TICK);
    }
    Ok(())
}
