//! Runs generations, on two threads that each have a queue and a cache: one for Tab, and one for
//! all other work, which pauses while Tab's is busy.
//!
//! Dropping a job's receiver cancels it at once, or before it starts.

mod decode;
mod draft;
mod grammar;
mod healing;
mod interrupt;
mod job;
mod lane;
mod pacing;
mod queue;
mod sampler;
mod scores;
mod slots;

use std::path::Path;

use anyhow::Result;
use ibeam_host::precedence::Precedence;
use tokio::sync::mpsc::{self, UnboundedReceiver, unbounded_channel};

pub(crate) use self::job::{Format, Job, Manner, Refusal, Task};
use self::lane::Lane;
pub use self::lane::Role;
pub(crate) use self::queue::Priority;
use self::queue::{Entry, Queue};
pub(crate) use self::sampler::Sampling;
pub(crate) use self::scores::{Score, Scores};
use crate::model::Model;
use crate::reply::Part;

pub(crate) enum Event {
    Part(Part),
    /// For each token, if the request asked.
    Scores(Scores),
    Done(Outcome),
    Failed(String),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Outcome {
    pub hit_limit: bool,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub completion_tokens: usize,
    pub accepted_guesses: usize,
    pub rejected_guesses: usize,
}

/// Unbounded, so that a slow reader never holds up the model. The context bounds its length.
type Events = mpsc::UnboundedSender<Event>;

#[derive(Clone, Copy)]
pub struct Worker {
    general: &'static Queue,
    tab: &'static Queue,
}

impl Worker {
    /// Makes the cache for `role` now, and the other when it is first needed. `lock` is the file
    /// that this engine shares with others. The future completes if a thread ends.
    pub fn start(
        model: &'static Model,
        threads: u16,
        role: Role,
        lock: Option<&Path>,
    ) -> Result<(Self, impl Future<Output = ()> + use<>)> {
        let (alive, mut ended) = unbounded_channel();
        let precedence = Precedence::new(lock)?;
        let start = |own_role| {
            let mut lane = Lane::new(model, threads, own_role, precedence);
            if own_role == role {
                lane.make_cache()?;
            }
            let (queue, alive) = (lane.queue(), Farewell(alive.clone()));
            std::thread::Builder::new().name("generate".to_owned()).spawn(move || {
                let _alive = alive;
                lane.work();
            })?;
            anyhow::Ok(queue)
        };
        let general = start(Role::General)?;
        let tab = start(Role::Tab)?;
        Ok((Self { general, tab }, async move { ended.recv().await.unwrap_or_default() }))
    }

    pub(crate) fn submit(&self, job: Job) -> Result<UnboundedReceiver<Event>, Refusal> {
        let (events, receiver) = unbounded_channel();
        let queue = if job.priority.role() == Role::Tab { self.tab } else { self.general };
        queue.push(Entry { job, events })?;
        Ok(receiver)
    }
}

/// Tells of its thread's end, even by a panic.
struct Farewell(mpsc::UnboundedSender<()>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let _ = self.0.send(());
    }
}
