//! Threads of one part's own, and the jobs that have yet to answer there.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::{AbortHandle, JoinHandle};

const BLOCKING_THREADS: usize = 128;

/// By their order of arrival.
type Unanswered = Arc<Mutex<BTreeMap<u64, (&'static str, Instant)>>>;

pub(super) struct Threads {
    pub handle: Handle,
    runtime: Option<Runtime>,
    unanswered: Unanswered,
    numbers: AtomicU64,
    /// By team.
    abandoned: Mutex<HashMap<String, AbortHandle>>,
}

struct Job(Unanswered, u64);

/// Dropped once nobody waits for a job. Computation can't be stopped, so a team's first such job runs
/// on, where it can be seen and keeps the locks that spare others its fate. The rest are cancelled.
pub(super) struct Awaited<'a> {
    pub threads: &'a Threads,
    pub team: &'a str,
    pub job: AbortHandle,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if !self.job.is_finished() {
            let mut abandoned = self.threads.abandoned.lock();
            abandoned.retain(|_, job| !job.is_finished());
            match abandoned.contains_key(self.team) {
                true => self.job.abort(),
                false => drop(abandoned.insert(self.team.to_owned(), self.job.clone())),
            }
        }
    }
}

impl Threads {
    pub fn new(name: &str) -> std::io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder.thread_name(name).max_blocking_threads(BLOCKING_THREADS).enable_all();
        let (runtime, (unanswered, numbers, abandoned)) = (builder.build()?, Default::default());
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            unanswered,
            numbers,
            abandoned,
        })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        name: &'static str,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        let job = Job(self.unanswered.clone(), self.numbers.fetch_add(1, Ordering::Relaxed));
        self.unanswered.lock().insert(job.1, (name, Instant::now()));
        self.handle.spawn(async move {
            let _job = job;
            work.await
        })
    }

    pub fn oldest(&self) -> Option<(&'static str, Duration)> {
        self.unanswered.lock().values().next().map(|&(name, began)| (name, began.elapsed()))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

impl Drop for Threads {
    /// Waits for no job, as one may never end.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
