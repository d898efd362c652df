//! Deals out faults, in rounds that have one of each kind.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::Trial;
use crate::Step;
use crate::background::{Team, Worker, within};

/// How long a worker stays frozen if its jobs are not claimed. It is well past the target.
const LONGEST_FREEZE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    WorkerKilled,
    /// Until others have taken its jobs over.
    WorkerFrozen,
    /// For too short a time to lose its jobs.
    WorkerPaused,
    /// While the worker goes on.
    DiskWiped,
    ServerKilled,
    TemporalKilled,
    ProviderDown,
}

impl Fault {
    pub const ALL: [Self; 7] = [
        Self::WorkerKilled,
        Self::WorkerFrozen,
        Self::WorkerPaused,
        Self::DiskWiped,
        Self::ServerKilled,
        Self::TemporalKilled,
        Self::ProviderDown,
    ];
}

/// What every request gets in place of its answer, if anything.
#[derive(Default)]
pub(super) struct Provider(Mutex<Option<Step>>);

impl Provider {
    pub fn failure(&self) -> Option<Step> {
        self.0.lock().clone()
    }
}

#[derive(Default)]
pub(super) struct Record {
    pub faults: BTreeMap<Fault, usize>,
    /// When a worker was killed or frozen, with its process id.
    pub losses: Vec<(Fault, Instant, u32)>,
    /// From a kill of the server or Temporal until it answered again.
    pub outages: Vec<Range<Instant>>,
}

pub(super) struct Chaos<'a> {
    team: &'a Team,
    workers: &'a [Mutex<Worker>],
    provider: &'a Provider,
    tell: &'a (dyn Fn(&str) + Sync),
    /// One worker is frozen at a time, or none might be left to take its jobs.
    freezer: Mutex<()>,
    record: Mutex<Record>,
}

impl<'a> Chaos<'a> {
    pub fn new(
        team: &'a Team,
        workers: &'a [Mutex<Worker>],
        provider: &'a Provider,
        tell: &'a (dyn Fn(&str) + Sync),
    ) -> Self {
        Self { team, workers, provider, tell, freezer: Mutex::default(), record: Mutex::default() }
    }

    pub fn has_tried_all(&self) -> bool {
        self.record.lock().faults.len() == Fault::ALL.len()
    }

    pub fn into_record(self) -> Record {
        self.record.into_inner()
    }

    /// Returns once every fault has been mended.
    pub fn reign(&self, trial: &Trial, is_over: &AtomicBool) {
        let mut random = Rng::with_seed(trial.seed);
        std::thread::scope(|scope| {
            for _ in 0..trial.rounds {
                let mut round = Fault::ALL;
                random.shuffle(&mut round);
                for fault in round {
                    let pause = trial.fault_every.mul_f64(2.0 * random.f64());
                    if within(pause, || is_over.load(SeqCst)) {
                        return;
                    }
                    let random = random.fork();
                    scope.spawn(move || self.strike(fault, random));
                }
            }
        });
    }

    fn strike(&self, fault: Fault, mut random: Rng) {
        let mut seconds = |most: f64| Duration::from_secs_f64(most * random.f64());
        let (brief, long, choice) = (seconds(4.0), seconds(12.0), random.usize(..));
        match fault {
            Fault::WorkerKilled => {
                let mut worker = self.victim(choice);
                worker.kill();
                self.note_loss(fault, &worker);
                sleep(brief);
                worker.restart();
            }
            Fault::WorkerFrozen => {
                let (_alone, worker) = (self.freezer.lock(), self.victim(choice));
                worker.freeze();
                let (since, jobs) = (self.note_loss(fault, &worker), worker.jobs());
                within(LONGEST_FREEZE, || {
                    let events = self.team.log.events();
                    jobs.iter().all(|job| events.iter().any(|it| it.at > since && it.job == *job))
                });
                sleep(brief);
                worker.wake();
                (self.tell)(&format!("worker {} wakes", worker.pid()));
            }
            Fault::WorkerPaused => {
                let worker = self.victim(choice);
                worker.freeze();
                self.note(fault, &describe(&worker));
                sleep(brief);
                worker.wake();
            }
            Fault::DiskWiped => {
                let worker = self.victim(choice);
                self.note(fault, &describe(&worker));
                worker.wipe();
            }
            Fault::ServerKilled => {
                let mut server = self.team.server.lock();
                server.kill();
                self.outage(fault, brief, || server.restart());
            }
            Fault::TemporalKilled => {
                let mut temporal = self.team.temporal.lock();
                temporal.kill();
                self.outage(fault, long, || temporal.restart());
            }
            Fault::ProviderDown => {
                *self.provider.0.lock() = Some(match choice % 2 {
                    0 => Step::http_error(503, json!({ "error": { "message": "overloaded" } })),
                    _ => Step::new().text("I was about to").drop_connection(),
                });
                self.note(fault, &format!("for {long:.1?}"));
                sleep(long);
                *self.provider.0.lock() = None;
            }
        }
    }

    /// One that no other fault has, and that is at work if any soon is.
    fn victim(&self, choice: usize) -> MutexGuard<'a, Worker> {
        let (count, mut found) = (self.workers.len(), None);
        within(Duration::from_secs(5), || {
            let in_turn = self.workers.iter().cycle().skip(choice % count).take(count);
            found = in_turn.filter_map(Mutex::try_lock).find(|it| !it.jobs().is_empty());
            found.is_some()
        });
        found.unwrap_or_else(|| self.workers[choice % count].lock())
    }

    fn outage(&self, fault: Fault, length: Duration, restart: impl FnOnce()) {
        let began = Instant::now();
        self.note(fault, &format!("for {length:.1?}"));
        sleep(length);
        restart();
        self.record.lock().outages.push(began..Instant::now());
    }

    fn note_loss(&self, fault: Fault, worker: &Worker) -> Instant {
        let now = Instant::now();
        self.record.lock().losses.push((fault, now, worker.pid()));
        self.note(fault, &describe(worker));
        now
    }

    fn note(&self, fault: Fault, details: &str) {
        *self.record.lock().faults.entry(fault).or_default() += 1;
        (self.tell)(&format!("{fault:?} {details}"));
    }
}

fn describe(worker: &Worker) -> String {
    format!("(worker {}, with {} jobs)", worker.pid(), worker.jobs().len())
}
