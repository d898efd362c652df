//! `ibeam worker` on a machine of its own, and the ways in which such a machine fails.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::within;
use crate::Sandbox;

pub struct Worker {
    pub machine: Sandbox,
    log: Log,
    process: Child,
}

/// What workers have printed, in the order in which it came.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<Line>>>);

struct Line {
    at: Instant,
    worker: u32,
    text: String,
}

/// A worker has begun a job, or has let go of it.
pub(super) struct Event {
    pub at: Instant,
    pub worker: u32,
    /// Such as `0123456789ab: execute-1-1`.
    pub job: String,
    pub is_beginning: bool,
}

impl Worker {
    /// Returns once it waits for runs.
    pub fn start(machine: Sandbox, log: &Log) -> Self {
        let mut worker = Self { process: spawn(&machine, log), machine, log: log.clone() };
        worker.wait_until_ready();
        worker
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Since it last started.
    pub fn said(&self) -> String {
        let lines = self.log.0.lock();
        let ours = lines.iter().filter(|line| line.worker == self.pid());
        ours.map(|line| format!("{}\n", line.text)).collect()
    }

    /// Those that it has begun and not let go of.
    pub fn jobs(&self) -> Vec<String> {
        self.log.jobs_of(self.pid(), Instant::now())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.machine, &self.log);
        self.wait_until_ready();
    }

    /// Its connections stay open, and nothing answers on them.
    pub fn freeze(&self) {
        kill_process(Pid::from_child(&self.process), Signal::STOP).expect("the worker to freeze");
    }

    pub fn wake(&self) {
        kill_process(Pid::from_child(&self.process), Signal::CONT).expect("the worker to wake");
    }

    /// Takes its whole home from under it at one stroke, and gives it back only its settings.
    pub fn wipe(&self) {
        let home = self.machine.home();
        let settings = std::fs::read_to_string(home.join("config.toml")).unwrap_or_default();
        let bin = tempfile::tempdir_in(self.machine.workspace()).expect("a temporary folder");
        std::fs::rename(&home, bin.path().join("home")).expect("the home to move");
        std::fs::create_dir_all(&home).expect("a new home");
        self.machine.configure(&settings);
    }

    fn wait_until_ready(&mut self) {
        let is_ready = |worker: &Self| worker.said().contains("Waiting for runs");
        within(Duration::from_mins(2), || is_ready(self) || !self.is_alive());
        assert!(is_ready(self), "the worker did not start: {}", self.said());
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(machine: &Sandbox, log: &Log) -> Child {
    let mut process = machine.spawn(&["worker"]);
    let output = BufReader::new(process.stderr.take().expect("the worker's output"));
    let (worker, log) = (process.id(), log.clone());
    std::thread::spawn(move || {
        for text in output.lines().map_while(Result::ok) {
            let mut lines = log.0.lock();
            lines.push(Line { at: Instant::now(), worker, text });
        }
    });
    process
}

impl Log {
    /// The lines that have `part` in them, each after its worker's process id.
    pub fn lines_with(&self, part: &str) -> String {
        let lines = self.0.lock();
        let wanted = lines.iter().filter(|line| line.text.contains(part));
        wanted.map(|line| format!("[{}] {}\n", line.worker, line.text)).collect()
    }

    pub(super) fn events(&self) -> Vec<Event> {
        let event = |line: &Line| {
            let (_, said) = line.text.split_once(" run ")?;
            let (job, _) =
                [" begins", " ends:", " breaks off"].iter().find_map(|it| said.split_once(it))?;
            let is_beginning = said.ends_with(" begins");
            Some(Event { at: line.at, worker: line.worker, job: job.to_owned(), is_beginning })
        };
        self.0.lock().iter().filter_map(event).collect()
    }

    /// Those that this worker had in hand at that moment.
    pub(super) fn jobs_of(&self, worker: u32, moment: Instant) -> Vec<String> {
        let mut jobs = Vec::new();
        for event in self.events().into_iter().filter(|it| it.worker == worker && it.at <= moment) {
            jobs.retain(|job| *job != event.job);
            jobs.extend(event.is_beginning.then_some(event.job));
        }
        jobs
    }
}
