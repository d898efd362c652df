//! What happens around every job, and to the runs that a worker has in hand.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use ibeam_client::ServerAddress;
use ibeam_host::activity::Activity;
use ibeam_host::home::Home;
use ibeam_host::settings::Background;
use ibeam_runs::{Credentials, Store};
use ibeam_workflows::{Job, Labour, Report, RunId, Setback};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::assignment::Assignment;
use crate::folder::sweep;
use crate::jobs::{Shift, name_of};

/// Enough to end a job's processes, and not to wait for a server that is down.
const WINDING_DOWN: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Worker {
    pub home: Home,
    pub server: ServerAddress,
    pub store: Store,
    pub settings: Background,
    pub credentials: Credentials,
    jobs: Activity,
    assignments: Mutex<HashMap<String, Arc<Assignment>>>,
}

pub(crate) struct Labourer(pub Arc<Worker>);

impl Labour for Labourer {
    fn perform(
        &self,
        RunId(id): RunId,
        job: Job,
        try_number: u32,
        stop: CancellationToken,
    ) -> BoxFuture<'_, Result<Report, Setback>> {
        // A task of its own, so that a job winds down even if nobody waits for it, or it panics.
        let halt = stop.child_token();
        let working = tokio::spawn(self.0.clone().perform(id, job, try_number, halt.clone()));
        async move {
            let _halt = halt.drop_guard();
            let patience = async {
                stop.cancelled().await;
                tokio::time::sleep(WINDING_DOWN).await;
            };
            tokio::select! {
                result = working => result.unwrap_or(Err(Setback::Fault)),
                () = patience => Err(Setback::Stopped),
            }
        }
        .boxed()
    }
}

impl Worker {
    pub fn new(
        home: &Home,
        server: ServerAddress,
        store: Store,
        settings: Background,
        jobs: Activity,
    ) -> anyhow::Result<Self> {
        let credentials = Credentials::from_env(&settings.credentials)?;
        let (home, assignments) = (home.clone(), Mutex::default());
        Ok(Self { home, server, store, settings, credentials, jobs, assignments })
    }

    async fn perform(
        self: Arc<Self>,
        id: String,
        job: Job,
        try_number: u32,
        halt: CancellationToken,
    ) -> Result<Report, Setback> {
        let (_busy, name) = (self.jobs.begin(), name_of(job));
        let found = halt.run_until_cancelled(self.assignment(&id)).await.ok_or(Setback::Stopped)?;
        let found = found.inspect_err(|error| tracing::warn!("run {id}: {error:#}"));
        let Some(assignment) = found.map_err(|_| Setback::Outage)? else {
            return Ok(Report::Ended);
        };
        let (ended, halting) = (assignment.ended.clone(), halt.clone());
        let _with_run = AbortOnDropHandle::new(tokio::spawn(async move {
            ended.cancelled().await;
            halting.cancel();
        }));
        // Temporal may give a job out again while its last try is still winding down here.
        let _turn = halt.run_until_cancelled(assignment.turn(job)).await.ok_or(Setback::Stopped)?;

        tracing::info!("run {id}: {name} begins");
        let shift =
            Shift { worker: self.clone(), assignment: assignment.clone(), job, try_number, halt };
        let result = shift.work().await;
        match result {
            Ok(report) => tracing::info!("run {id}: {name} ends: {report:?}"),
            Err(setback) => tracing::warn!("run {id}: {name} breaks off: {setback}"),
        }
        assignment.note_use();
        // Its repository may be what is wrong, as it is once the disk has been wiped.
        if job == Job::Conclude || matches!(result, Ok(Report::Ended) | Err(Setback::Fault)) {
            self.release(&assignment);
        }
        result
    }

    /// `None` if the run has ended.
    async fn assignment(&self, id: &str) -> anyhow::Result<Option<Arc<Assignment>>> {
        let run = self.store.run(id);
        if run.has_ended().await? {
            // Whoever ended it may have got no further.
            run.clear_work().await?;
            return Ok(None);
        }
        let known = self.assignments.lock().get(id).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let opened = Arc::new(Assignment::open(run, &self.credentials).await?);
        Ok(Some(self.assignments.lock().entry(id.to_owned()).or_insert(opened).clone()))
    }

    /// Jobs that share it go on, and are still watched.
    fn release(&self, assignment: &Assignment) {
        drop(assignment.take_belongings());
    }

    pub fn release_all(&self) {
        let assignments = std::mem::take(&mut *self.assignments.lock());
        assignments.values().for_each(|assignment| self.release(assignment));
    }

    /// Stores logs, stops the jobs of runs that have ended, and lets go of runs that are idle.
    pub async fn watch_runs(self: Arc<Self>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let gone: Vec<_> = {
                let mut assignments = self.assignments.lock();
                let is_over = |_: &String, it: &mut Arc<Assignment>| {
                    Arc::strong_count(it) == 1 && (it.ended.is_cancelled() || it.is_idle())
                };
                assignments.extract_if(is_over).collect()
            };
            drop(gone);
            let held: Vec<_> = self.assignments.lock().values().cloned().collect();
            join_all(held.iter().map(|assignment| assignment.look())).await;
        }
    }

    pub async fn keep_sweeping(self: Arc<Self>) {
        loop {
            sweep(&self.home).await;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
