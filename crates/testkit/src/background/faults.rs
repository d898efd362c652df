//! Many runs on a team whose machines keep failing.
//!
//! The seed fixes the faults' order, moments and lengths. What each one hits depends on timing.

mod chaos;
mod claims;
mod ledger;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use self::chaos::Fault;
use self::chaos::{Chaos, Provider};
pub use self::claims::Claim;
use self::ledger::Ledger;
pub use self::ledger::Told;
use super::{Counter, Team, Worker, within};
use crate::{Outcome, ScriptedModel};

/// Only a run that is stranded takes this long.
const RUN_LIMIT: Duration = Duration::from_mins(5);

pub struct Trial {
    /// More are started if these end before every kind of fault has struck.
    pub runs: usize,
    pub runs_at_once: usize,
    pub workers: usize,
    pub seed: u64,
    /// The mean time between the starts of two faults, which may overlap.
    pub fault_every: Duration,
    /// How often each kind strikes, unless the runs end first.
    pub rounds: usize,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub runs: usize,
    /// Those that ended as done, with exactly the right branch.
    pub right: usize,
    /// What went wrong, in words.
    pub mistakes: Vec<String>,
    /// How many commands with the network reached the counter more than once.
    pub repeated: usize,
    /// What the model was told of such commands, on the branches that were delivered.
    pub told: BTreeMap<Told, usize>,
    pub faults: BTreeMap<Fault, usize>,
    pub claims: Vec<Claim>,
    pub took: Duration,
}

impl Trial {
    /// `tell` is given a line for each fault, and for each run that ends.
    pub fn run(&self, program: &Path, tell: impl Fn(&str) + Sync) -> Findings {
        let (counter, provider) = (Counter::start(), Arc::new(Provider::default()));
        let (outside, weather) = (counter.clone(), provider.clone());
        let model = ScriptedModel::for_runs(move |turn| {
            weather.failure().unwrap_or_else(|| ledger::answer(turn, &outside))
        });
        let team = Team::start(program, &ledger::MODELS.map(|it| model.deployment(it)).concat());
        ledger::set_up(&team.user);
        let workers = Vec::from_iter((0..self.workers).map(|_| Mutex::new(self.worker(&team))));

        let began = Instant::now();
        let tell = |line: &str| tell(&format!("{:5.1} s  {line}", began.elapsed().as_secs_f64()));
        let chaos = Chaos::new(&team, &workers, &provider, &tell);
        let (findings, started) = (Mutex::new(Findings::default()), AtomicUsize::new(0));
        let drive = || {
            let numbers = std::iter::repeat_with(|| started.fetch_add(1, SeqCst));
            for number in numbers.take_while(|&it| it < self.runs || !chaos.has_tried_all()) {
                let result = see_through(&team, &counter, Ledger(number));
                tell(&findings.lock().add(number, result));
            }
        };
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            scope.spawn(|| chaos.reign(self, &is_over));
            let users = Vec::from_iter((0..self.runs_at_once).map(|_| scope.spawn(drive)));
            let ends = Vec::from_iter(users.into_iter().map(|user| user.join()));
            findings.lock().took = began.elapsed();
            is_over.store(true, SeqCst);
            assert!(ends.iter().all(Result::is_ok), "a run could not be followed");
        });

        let (mut findings, record) = (findings.into_inner(), chaos.into_record());
        (findings.claims, findings.faults) = (claims::measure(&team.log, &record), record.faults);
        for (key, count) in counter.counts().into_iter().filter(|(_, count)| *count > 1) {
            findings.repeated += 1;
            findings.mistakes.push(format!("the command {key} ran {count} times"));
        }
        findings.mistakes.extend(workers.iter().filter_map(|it| trouble_of(&mut it.lock())));
        findings
    }

    /// Any one has room for every job, so that a claim never waits for a slot.
    fn worker(&self, team: &Team) -> Worker {
        let machine = team.machine();
        machine.configure(&format!("[background]\njobs = {}", 2 * self.runs_at_once));
        Worker::start(machine, &team.log)
    }
}

impl Findings {
    /// Returns a line about it.
    fn add(&mut self, number: usize, result: Result<Vec<Told>, String>) -> String {
        self.runs += 1;
        match result {
            Ok(told) => {
                self.right += 1;
                told.into_iter().for_each(|it| *self.told.entry(it).or_default() += 1);
                format!("run {number} is right; {} have ended", self.runs)
            }
            Err(mistake) => {
                let mistake = format!("run {number} is WRONG: {mistake}");
                self.mistakes.push(mistake.clone());
                mistake
            }
        }
    }
}

/// Does what a user would who then closes the laptop: no command of theirs helps the run along,
/// unless ibeam has said that it is held up.
fn see_through(team: &Team, counter: &Counter, ledger: Ledger) -> Result<Vec<Told>, String> {
    let started = insist(team, &ledger.command())?;
    let id = started.stdout.trim();
    let objects = team.objects(id).ok_or("the server has no such run")?;
    let evidence = |mistake: String| {
        let log = team.user.ibeam(&["bg", "logs", id]).stdout;
        format!("{id}: {mistake}\n{log}{}", team.log.lines_with(id))
    };
    let wait_for = |object: &str, last: &Outcome| {
        let mut is_held_up = last.stderr.contains("held up");
        let has_come = within(RUN_LIMIT, || {
            if is_held_up {
                let status = team.user.ibeam(&["bg", "status", id]);
                is_held_up = status.code != Some(0) || status.stderr.contains("held up");
            }
            objects.join(object).exists() || objects.join("outcome").exists()
        });
        has_come.then_some(()).ok_or_else(|| evidence(format!("it never had its {object}")))
    };
    if ledger.needs_approval() {
        wait_for("plans/1", &started)?;
        wait_for("outcome", &insist(team, &["bg", "approve", id]).map_err(evidence)?)?;
    } else {
        wait_for("outcome", &started)?;
    }
    let waited = team.user.ibeam(&["bg", "wait", id]);
    if waited.code != Some(0) {
        return Err(evidence(waited.stderr));
    }
    ledger.check(&team.user, id, counter).map_err(evidence)
}

/// A command fails if the server or Temporal is down for longer than it waits.
fn insist(team: &Team, arguments: &[impl AsRef<str>]) -> Result<Outcome, String> {
    let (arguments, mut complaint) = (Vec::from_iter(arguments.iter().map(AsRef::as_ref)), None);
    for _ in 0..5 {
        match team.user.ibeam(&arguments) {
            outcome if outcome.code == Some(0) => return Ok(outcome),
            outcome => complaint = Some(outcome.stderr),
        }
    }
    Err(complaint.unwrap_or_default())
}

/// Once every run has ended.
fn trouble_of(worker: &mut Worker) -> Option<String> {
    if !worker.is_alive() {
        return Some(format!("a worker ended by itself:\n{}", worker.said()));
    }
    let is_clean = within(Duration::from_mins(1), || worker.machine.checkouts() == 0);
    (!is_clean).then(|| format!("a worker still has checkouts:\n{}", worker.said()))
}
