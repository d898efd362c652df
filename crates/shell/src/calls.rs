//! What `shell`, `shell_output` and `shell_stop` do.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use ibeam_protocol::tools;
use ibeam_tools::{Action, ActionKind, Run};

use crate::guard::Suspect;
use crate::job::{Ending, Job, Progress};
use crate::output::Cleaner;
use crate::stage::Place;
use crate::{Shared, TICK, hints};

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
const DEFAULT_WAIT: Duration = Duration::from_secs(5);
/// How long a background command gets to print something, or to fail.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const MAX_SECONDS: f64 = 86_400.0;
/// Within Linux's limit on one argument.
const MAX_COMMAND_BYTES: usize = 100_000;
const MAX_RUNNING: usize = 16;
/// After this much output in one call, the user is shown a sample of it each second.
const FLOOD_BYTES: usize = 1 << 20;

impl Shared {
    pub(crate) fn shell(&self, run: &Run<'_>, call: &tools::Shell) -> anyhow::Result<String> {
        let command = &*call.command;
        ensure!(!command.trim().is_empty(), "the command is empty; give one to run");
        ensure!(!command.contains('\0'), "the command has a NUL in it; write it as \\0 for printf");
        ensure!(
            command.len() <= MAX_COMMAND_BYTES,
            "the command is over {MAX_COMMAND_BYTES} bytes; write it to a file, and run that"
        );
        ensure!(
            ibeam_workspace::placeholders(command).next().is_none(),
            "the command has a secret's placeholder in it, which only an edit to its own file can \
             turn back; use replace_text, or leave it out"
        );
        let is_background = call.background == Some(true);
        ensure!(
            !is_background || self.running().len() < MAX_RUNNING,
            "{MAX_RUNNING} commands are running already; end one with shell_stop"
        );
        let limit = seconds("timeout_s", call.timeout_s)?.filter(|limit| !limit.is_zero());
        let limit = limit.or((!is_background).then_some(DEFAULT_LIMIT));
        let place = self.approve(run, call)?;

        let work = || {
            let is_cancelled = || run.surroundings.is_cancelled();
            let tell = |sentence: &str| run.surroundings.notice(sentence);
            let (job, mut undone) = self.start(command, place, limit, &is_cancelled, &tell)?;
            if is_background {
                follow(run, &job, Some(FIRST_WAIT), |it| {
                    it.ending.is_some() || !it.unread.is_empty()
                });
            } else {
                follow(run, &job, None, |progress| progress.ending.is_some());
            }
            let is_interrupted = run.surroundings.is_cancelled();
            if is_interrupted {
                job.stop();
            }
            let mut stage = self.stage(&|| false)?;
            if place == Place::Outside {
                stage.accept();
            } else {
                undone.extend(stage.check(Suspect::Command));
            }
            drop(stage);
            self.report(run, &job, place, undone, false)
        };
        run.surroundings.checkpointed(run.call_id, Box::new(work))
    }

    /// Gives more of a command's output, having waited for some or ended it.
    pub(crate) fn revisit(
        &self,
        run: &Run<'_>,
        id: u32,
        wait: Option<Option<f64>>,
    ) -> anyhow::Result<String> {
        let wait = wait.map(|wait| seconds("wait_s", wait)).transpose()?;
        let found = self.jobs.lock().listed.get(&id).cloned();
        let (job, place) = found.with_context(|| {
            let ids: Vec<_> = self.running().iter().map(|(id, _)| id.to_string()).collect();
            let ids = if ids.is_empty() { "none".to_owned() } else { ids.join(", ") };
            format!("there is no command {id}; those still running are: {ids}")
        })?;
        let work = || {
            if wait.is_none() {
                job.stop();
            }
            let wait = wait.flatten().unwrap_or(DEFAULT_WAIT);
            follow(run, &job, Some(wait), |progress| {
                progress.is_over || !progress.unread.is_empty()
            });
            let undone = self.stage(&|| false)?.check(Suspect::Either);
            self.report(run, &job, place, undone, true)
        };
        run.surroundings.checkpointed(run.call_id, Box::new(work))
    }

    fn approve(&self, run: &Run<'_>, call: &tools::Shell) -> anyhow::Result<Place> {
        let stage = self.stage(&|| run.surroundings.is_cancelled())?;
        let (lack, is_outfitted) = (stage.lack.clone(), stage.outfit.is_some());
        drop(stage);
        ensure!(
            !is_outfitted || call.unsandboxed != Some(true),
            "no command of a background run leaves its sandbox, so nothing was run; do without, or \
             say in your answer what a person must do"
        );
        let (place, kind, question) = if let Some(lack) = &lack {
            let warning = format!(
                "There is no sandbox on this system ({lack}), so commands can read hidden files, \
                 use the network and change anything that you can."
            );
            self.warned.call_once(|| run.surroundings.notice(&warning));
            (Place::Bare, ActionKind::Unsandboxed, "Run this command, with no sandbox?")
        } else if call.unsandboxed == Some(true) {
            let question = "Run this command outside the sandbox, with all of your rights?";
            (Place::Outside, ActionKind::Unsandboxed, question)
        } else if call.network == Some(true) {
            let question = "Run this command in the sandbox, with the network?";
            (Place::Sandbox { network: true }, ActionKind::Network, question)
        } else {
            (
                Place::Sandbox { network: false },
                ActionKind::Shell,
                "Run this command in the sandbox?",
            )
        };
        run.approve(Action {
            kind,
            subject: &call.command,
            question: question.to_owned(),
            detail: Some(call.command.clone()),
            needs_person: place == Place::Outside,
        })?;
        Ok(place)
    }

    /// Also returns what earlier commands had done to the guard, or tells it on failure.
    pub(crate) fn start(
        &self,
        command: &str,
        place: Place,
        limit: Option<Duration>,
        is_cancelled: &dyn Fn() -> bool,
        tell: &dyn Fn(&str),
    ) -> anyhow::Result<(Arc<Job>, Vec<String>)> {
        let mut stage = self.stage(is_cancelled)?;
        ensure!(!self.is_closed.load(Ordering::Relaxed), "the shell is closed, so nothing was run");
        let undone = stage.check(Suspect::Either);
        let cleaner = Cleaner::new(self.workspace.policy(), stage.environment.secrets.clone());
        let started = stage.start(command, place);
        let job = started.and_then(|process| Job::start(command, process, cleaner, limit));
        let job = job.inspect_err(|_| undone.iter().for_each(|it| tell(it)))?;
        if place != Place::Outside {
            stage.suspect(&job);
        }
        self.jobs.lock().add(&job);
        Ok((job, undone))
    }

    /// The result of a call: new output, then in brackets how things stand.
    fn report(
        &self,
        run: &Run<'_>,
        job: &Arc<Job>,
        place: Place,
        undone: Vec<String>,
        is_revisit: bool,
    ) -> anyhow::Result<String> {
        let mut progress = job.progress.lock();
        let (output, unshown) = (progress.unread.take(), progress.unshown.take());
        let (ending, is_over) = (progress.ending, progress.is_over);
        drop(progress);
        if !unshown.is_empty() {
            run.surroundings.show_output(run.call_id, &unshown);
        }
        undone.iter().for_each(|sentence| run.surroundings.notice(sentence));

        let mut notes = Vec::from_iter(match ending {
            None => None,
            Some(Ending::Exited(0)) if !output.is_empty() && !is_revisit => None,
            Some(Ending::Exited(status)) => Some(format!("Exit status {status}.")),
            Some(Ending::Stopped) => Some("It was stopped, with all that it started.".to_owned()),
            Some(Ending::TimedOut(limit)) => Some(format!(
                "It ran past its limit of {} s, and was killed with all that it started. Give a \
                 larger timeout_s, or use background: true.",
                limit.as_secs_f64()
            )),
            Some(Ending::Exceeded(limit)) => Some(format!(
                "It was killed with all that it started, as this run's commands together passed \
                 {limit}. Do less at once, as with fewer parallel jobs."
            )),
        });
        notes.extend(self.jobs.lock().take_casualties(job));
        if !is_over {
            let id = self.jobs.lock().list(job, place);
            let subject = if ending.is_some() { "What it started" } else { "It" };
            notes.push(format!(
                "{subject} is still running, with id {id} for shell_output and shell_stop."
            ));
        }
        if let Place::Sandbox { network } = place {
            let command = if is_revisit { "" } else { &job.command };
            let mut stage = self.stage(&|| false)?;
            notes.extend(stage.explain_hidden(command, &output));
            let (is_outfitted, withheld) = (stage.outfit.is_some(), &stage.environment.withheld);
            notes.extend(hints::of_sandbox(command, &output, network, is_outfitted, withheld));
        } else if place == Place::Bare {
            self.explained.call_once(|| {
                let note = "This system has no sandbox. Still, never read a file that is withheld.";
                notes.push(note.to_owned());
            });
        }
        let lines = notes.iter().chain(&undone).map(|note| format!("[{note}]"));
        let lines = (!output.is_empty())
            .then(|| output.trim_end_matches('\n').to_owned())
            .into_iter()
            .chain(lines);
        let text = lines.collect::<Vec<_>>().join("\n");
        if !is_revisit && !matches!(ending, None | Some(Ending::Exited(_))) {
            bail!(text);
        }
        Ok(text)
    }
}

/// Shows the user a job's output until `is_enough`, the patience or the run ends.
fn follow(
    run: &Run<'_>,
    job: &Job,
    patience: Option<Duration>,
    is_enough: impl Fn(&Progress) -> bool,
) {
    let began = Instant::now();
    let (mut shown_bytes, mut shown_at) = (0, began);
    while !run.surroundings.is_cancelled() && patience.is_none_or(|it| began.elapsed() < it) {
        let mut progress = job.progress.lock();
        // Whole ticks, so that a burst of output comes as one piece.
        job.changed.wait_while_for(
            &mut progress,
            |it| !(it.ending.is_some() && is_enough(it)),
            TICK,
        );
        if is_enough(&progress) {
            break;
        }
        let is_due = shown_bytes < FLOOD_BYTES || shown_at.elapsed().as_secs() > 0;
        if is_due && !progress.unshown.is_empty() {
            let text = progress.unshown.take();
            drop(progress);
            (shown_bytes, shown_at) = (shown_bytes + text.len(), Instant::now());
            run.surroundings.show_output(run.call_id, &text);
        }
    }
}

fn seconds(name: &str, value: Option<f64>) -> anyhow::Result<Option<Duration>> {
    ensure!(
        value.is_none_or(|value| (0.0..=MAX_SECONDS).contains(&value)),
        "{name} must be from 0 to {MAX_SECONDS}, in seconds; nothing was run"
    );
    Ok(value.map(Duration::from_secs_f64))
}
