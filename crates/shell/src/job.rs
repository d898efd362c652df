//! A running command. A thread of its own takes its output, and ends it when it is told to or its
//! time is up.

use std::io::{PipeReader, PipeWriter, Read};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{ChildStderr, ChildStdout};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Limit;
use crate::output::{Capped, Cleaner};
use crate::process::Process;

/// Between asking a tree to end and killing it.
const GRACE: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
    Stopped,
    /// It had the most of what the shell's commands together had too much of.
    Exceeded(Limit),
}

#[derive(Default)]
pub(crate) struct Progress {
    /// Not yet given to the model.
    pub unread: Capped,
    /// Not yet shown to the user.
    pub unshown: Capped,
    /// Of the command itself, which may have left processes behind.
    pub ending: Option<Ending>,
    /// None of its processes is left.
    pub is_over: bool,
}

pub(crate) struct Job {
    pub command: String,
    pub progress: Mutex<Progress>,
    pub changed: Condvar,
    /// See [`Process::processes`].
    pub processes: Option<PathBuf>,
    exceeded: OnceLock<Limit>,
    /// Closing it stops the job.
    leash: Mutex<Option<PipeWriter>>,
}

impl Job {
    pub fn start(
        command: &str,
        mut process: Process,
        cleaner: Cleaner,
        limit: Option<Duration>,
    ) -> anyhow::Result<Arc<Self>> {
        let (released, leash) = std::io::pipe()?;
        let (progress, changed, leash) =
            (Mutex::default(), Condvar::new(), Mutex::new(Some(leash)));
        let (command, processes, exceeded) =
            (command.to_owned(), process.processes(), OnceLock::new());
        let job = Arc::new(Self { command, progress, changed, processes, exceeded, leash });
        let report = process.child.stderr.take().context("the command has no report")?;
        let output = process.child.stdout.take();
        let pump = Pump { job: job.clone(), process, cleaner, output, report, released };
        std::thread::Builder::new().name("command".into()).spawn(move || pump.run(limit))?;
        Ok(job)
    }

    pub fn release(&self) {
        self.leash.lock().take();
    }

    /// Returns once all of its processes have gone.
    pub fn stop(&self) {
        self.release();
        self.changed.wait_while(&mut self.progress.lock(), |progress| !progress.is_over);
    }

    /// Like [`Self::stop`], with no time in which to take more.
    pub fn kill_for(&self, limit: Limit) {
        self.exceeded.get_or_init(|| limit);
        self.stop();
    }

    pub fn is_over(&self) -> bool {
        self.progress.lock().is_over
    }
}

struct Pump {
    job: Arc<Job>,
    process: Process,
    cleaner: Cleaner,
    /// `None` once it has closed.
    output: Option<ChildStdout>,
    report: ChildStderr,
    released: PipeReader,
}

#[derive(PartialEq)]
enum Event {
    Report,
    Released,
    Deadline,
}

impl Pump {
    fn run(mut self, limit: Option<Duration>) {
        let event = self.follow(limit.map(|limit| Instant::now() + limit), true);
        let ending = match (event, limit) {
            (Event::Report, _) => return self.conclude(),
            (Event::Deadline, Some(limit)) => Ending::TimedOut(limit),
            _ => Ending::Stopped,
        };
        self.end_tree();
        self.finish(ending);
    }

    fn conclude(mut self) {
        let report = self.read_report();
        // Without a report, the script itself was killed.
        let status = report.split_whitespace().next().and_then(|status| status.parse().ok());
        let ending = status.map_or(Ending::Stopped, Ending::Exited);
        if report.contains("more") {
            self.drain();
            self.announce(ending);
            if self.follow(None, true) == Event::Released {
                self.end_tree();
            }
        }
        self.finish(ending);
    }

    fn end_tree(&mut self) {
        if self.job.exceeded.get().is_none() {
            self.process.ask_to_end();
            if self.follow(Some(Instant::now() + GRACE), false) != Event::Deadline {
                self.read_report();
            }
        }
        self.process.kill();
        while !self.read_report().is_empty() {}
    }

    fn finish(mut self, ending: Ending) {
        self.drain();
        let mut progress = self.job.progress.lock();
        progress.is_over = true;
        let exceeded = self.job.exceeded.get().copied().map(Ending::Exceeded);
        progress.ending = exceeded.or(progress.ending).or(Some(ending));
        self.job.changed.notify_all();
    }

    fn announce(&self, ending: Ending) {
        self.job.progress.lock().ending = Some(ending);
        self.job.changed.notify_all();
    }

    /// Takes output until something else happens.
    fn follow(&mut self, deadline: Option<Instant>, heeds_leash: bool) -> Event {
        loop {
            let mut waits = vec![readable(&self.report)];
            waits.extend(heeds_leash.then(|| readable(&self.released)));
            waits.extend(self.output.as_ref().map(readable));
            let ready = wait(&mut waits, deadline);
            if ready[0] {
                return Event::Report;
            } else if heeds_leash && ready[1] {
                return Event::Released;
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Event::Deadline;
            } else if ready.contains(&true) {
                self.read_output();
            }
        }
    }

    /// Takes what has been written, but not all that a process left behind may go on to write.
    fn drain(&mut self) {
        for _ in 0..32 {
            let Some(output) = &self.output else { break };
            if !wait(&mut [readable(output)], Some(Instant::now()))[0] {
                break;
            }
            self.read_output();
        }
        let rest = self.cleaner.flush();
        self.publish(&rest);
    }

    fn read_output(&mut self) {
        let mut bytes = [0; READ_BYTES];
        let text = match self.output.as_mut().map(|output| output.read(&mut bytes)) {
            Some(Ok(length @ 1..)) => self.cleaner.push(&bytes[..length]),
            _ => {
                self.output = None;
                self.cleaner.flush()
            }
        };
        self.publish(&text);
    }

    fn publish(&self, text: &str) {
        let mut progress = self.job.progress.lock();
        progress.unread.push(text);
        progress.unshown.push(text);
        self.job.changed.notify_all();
    }

    /// Empty once the script has gone.
    fn read_report(&mut self) -> String {
        let mut bytes = [0; 256];
        let length = self.report.read(&mut bytes).unwrap_or_default();
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    }
}

fn readable(pipe: &impl AsFd) -> PollFd<'_> {
    PollFd::new(pipe, PollFlags::IN)
}

/// Which of them are ready. None is after a signal.
fn wait(pipes: &mut [PollFd<'_>], deadline: Option<Instant>) -> Vec<bool> {
    let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    let _ = poll(pipes, left.and_then(|left| Timespec::try_from(left).ok()).as_ref());
    pipes.iter().map(|pipe| !pipe.revents().is_empty()).collect()
}
