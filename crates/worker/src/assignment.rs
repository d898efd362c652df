//! What a worker holds of one run while it has jobs of it, and for a short while after.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibeam_host::home::Home;
use ibeam_runs::records::Brief;
use ibeam_runs::{Credentials, Run, names};
use ibeam_workflows::Job;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use crate::desk::Desk;
use crate::log::Log;
use crate::repository::Repository;

/// Long enough for an attempt's next job to come, unless a long review is in between.
const KEPT_FOR: Duration = Duration::from_mins(2);

pub(crate) struct Assignment {
    pub run: Run,
    pub brief: Brief,
    pub credentials: Credentials,
    pub log: Arc<Log>,
    pub ended: CancellationToken,
    turns: Mutex<HashMap<Job, Arc<tokio::sync::Mutex<()>>>>,
    belongings: Mutex<Belongings>,
    used: Mutex<Instant>,
}

/// What it has on disk.
#[derive(Default)]
pub(crate) struct Belongings {
    /// By attempt, between its jobs.
    desks: HashMap<u32, Parked>,
    repository: Arc<OnceCell<Arc<Repository>>>,
}

pub(crate) struct Parked {
    pub desk: Arc<Desk>,
    /// How long the journal was when it was left.
    pub steps: usize,
}

impl Assignment {
    /// The run's own credentials outrank the worker's.
    pub async fn open(run: Run, workers: &Credentials) -> anyhow::Result<Self> {
        let mut credentials = workers.clone();
        credentials.0.extend(run.get::<Credentials>(names::CREDENTIALS).await?.0);
        Ok(Self {
            brief: run.get(names::BRIEF).await?,
            log: Arc::new(Log::new(run.clone(), credentials.clone())),
            run,
            credentials,
            ended: CancellationToken::new(),
            turns: Mutex::default(),
            belongings: Mutex::default(),
            used: Mutex::new(Instant::now()),
        })
    }

    pub async fn turn(&self, job: Job) -> OwnedMutexGuard<()> {
        let turn = self.turns.lock().entry(job).or_default().clone();
        turn.lock_owned().await
    }

    pub async fn repository(&self, home: &Home) -> anyhow::Result<Arc<Repository>> {
        let cell = self.belongings.lock().repository.clone();
        let open =
            async || Repository::open(home, &self.run, &self.brief.source).await.map(Arc::new);
        cell.get_or_try_init(open).await.cloned()
    }

    pub fn park(&self, attempt: u32, parked: Parked) {
        self.belongings.lock().desks.insert(attempt, parked);
    }

    pub fn unpark(&self, attempt: u32) -> Option<Parked> {
        self.belongings.lock().desks.remove(&attempt)
    }

    pub fn take_belongings(&self) -> Belongings {
        std::mem::take(&mut self.belongings.lock())
    }

    pub fn note_use(&self) {
        *self.used.lock() = Instant::now();
    }

    pub fn is_idle(&self) -> bool {
        self.used.lock().elapsed() > KEPT_FOR
    }

    pub async fn look(&self) {
        if self.run.has_ended().await.unwrap_or(false) {
            self.ended.cancel();
        } else {
            self.log.flush().await;
        }
    }
}
