//! Keeps `ibeam-engine` running for as long as it is wanted.
//!
//! It starts on demand, and again after it has died or stopped as idle. Callers that arrive during
//! a start share it, and the start outlives any that give up. Dropping an [`Engine`] stops it.

mod process;

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_stream::try_stream;
use futures::Stream;
use ibeam_host::engine::EngineInfo;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Environment, ModelError, Report};
use process::{Phase, Process, Status};

/// An engine that dies this often within the window is left alone until the window has passed.
const MAX_DEATHS: usize = 3;
const DEATH_WINDOW: Duration = Duration::from_mins(2);

/// What an engine is started with. An absent value is the engine's own default.
#[derive(Default, PartialEq)]
pub struct Spec {
    pub model: Option<String>,
    pub context_tokens: Option<NonZeroU32>,
    /// Whether it serves Tab alone.
    pub is_for_tab: bool,
}

pub struct Engine {
    pub spec: Spec,
    environment: Arc<Environment>,
    idle_limit: Duration,
    /// The number of leases.
    users: watch::Sender<usize>,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    launch: Option<Launch>,
    deaths: VecDeque<Instant>,
}

/// One life of the process.
#[derive(Clone)]
struct Launch {
    status: watch::Receiver<Status>,
    key: String,
    /// Whether some caller has followed the start to its end, and so has had all its notices.
    announced: Arc<AtomicBool>,
}

pub enum Startup {
    Report(Report),
    Ready(Lease),
}

/// A running engine, which is not idle while this exists.
pub struct Lease {
    pub info: EngineInfo,
    pub key: String,
    _user: User,
}

struct User(watch::Sender<usize>);

impl User {
    fn join(users: &watch::Sender<usize>) -> Self {
        users.send_modify(|count| *count += 1);
        Self(users.clone())
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Engine {
    pub fn new(spec: Spec, environment: Arc<Environment>, idle_limit: Duration) -> Self {
        let stop = CancellationToken::new();
        Self {
            spec,
            environment,
            idle_limit,
            users: watch::Sender::new(0),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
            state: Mutex::default(),
        }
    }

    pub fn has_been_started(&self) -> bool {
        self.state.lock().launch.is_some()
    }

    /// The model that it is serving, if it is running.
    pub fn model(&self) -> Option<String> {
        match &self.state.lock().launch.as_ref()?.status.borrow().phase {
            Phase::Ready(info) => Some(info.model.clone()),
            _ => None,
        }
    }

    /// Starts the engine unless it is running or starting. Ends with `Ready` or an error.
    pub fn start<'a>(
        &'a self,
        deployment: &'a str,
    ) -> impl Stream<Item = Result<Startup, ModelError>> + 'a {
        try_stream! {
            let user = User::join(&self.users);
            let Launch { mut status, key, announced } = self.launch(deployment)?;
            let already_announced = announced.load(Ordering::Relaxed);
            let mut notices_seen = 0;
            let info = loop {
                let Status { notices, progress, phase } = status.borrow_and_update().clone();
                if !already_announced {
                    for notice in notices.into_iter().skip(notices_seen) {
                        notices_seen += 1;
                        yield Startup::Report(Report::Notice(notice));
                    }
                    if let Some(progress) = progress {
                        yield Startup::Report(Report::Progress(progress));
                    }
                }
                let cause = match phase {
                    Phase::Ready(info) => break info,
                    Phase::Starting if status.changed().await.is_ok() => continue,
                    Phase::Failed(cause) | Phase::Died { cause, .. } => cause,
                    Phase::Starting | Phase::Stopped => "it was stopped; try again".to_owned(),
                };
                Err(self.failure(deployment, cause))?;
            };
            announced.store(true, Ordering::Relaxed);
            yield Startup::Ready(Lease { info, key, _user: user });
        }
    }

    /// Stops it for good, and waits until the process has gone.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        let launch = self.state.lock().launch.take();
        if let Some(mut launch) = launch {
            // The channel closes once the process has been reaped.
            while launch.status.changed().await.is_ok() {}
        }
    }

    fn launch(&self, deployment: &str) -> Result<Launch, ModelError> {
        let state = &mut *self.state.lock();
        if self.stop.is_cancelled() {
            return Err(self.failure(deployment, "the server is stopping; try again".to_owned()));
        }
        let mut notices = Vec::new();
        if let Some(launch) = &state.launch {
            match &launch.status.borrow().phase {
                Phase::Starting | Phase::Ready(_) => return Ok(launch.clone()),
                Phase::Failed(_) | Phase::Stopped => {}
                Phase::Died { cause, at } => {
                    if state.deaths.back() != Some(at) {
                        state.deaths.push_back(*at);
                    }
                    state.deaths.retain(|death| death.elapsed() < DEATH_WINDOW);
                    if state.deaths.len() >= MAX_DEATHS {
                        let cause = format!(
                            "it has died {MAX_DEATHS} times in two minutes, and last time {cause}; \
                             free some memory or choose a smaller model, then try again"
                        );
                        return Err(self.failure(deployment, cause));
                    }
                    notices.push(format!("restarting the engine, because {cause}"));
                }
            }
        }

        let missing = || ModelError::EngineMissing { deployment: deployment.to_owned() };
        let program = self.environment.engine_program.as_ref().ok_or_else(missing)?;
        let process = Process::spawn(program, &self.spec, &self.environment).map_err(|error| {
            let cause = format!("cannot run {}: {error}; install it again", program.display());
            self.failure(deployment, cause)
        })?;
        let (sender, status) = watch::channel(Status { notices, ..Status::default() });
        let launch = Launch { status, key: process.key.clone(), announced: Arc::default() };
        let idle = idle_for(self.idle_limit, self.users.subscribe());
        tokio::spawn(process.supervise(sender, self.stop.clone(), idle));
        Ok(state.launch.insert(launch).clone())
    }

    fn failure(&self, deployment: &str, cause: String) -> ModelError {
        let log = self.environment.engine_log.clone();
        ModelError::EngineFailed { deployment: deployment.to_owned(), cause, log }
    }
}

/// Completes once there has been no user for `limit`.
async fn idle_for(limit: Duration, mut users: watch::Receiver<usize>) {
    while users.wait_for(|&count| count == 0).await.is_ok() {
        if tokio::time::timeout(limit, users.changed()).await.is_err() {
            return;
        }
    }
}
