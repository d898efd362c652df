//! Runs one generation at a time, on a thread of its own.
//!
//! Dropping a job's receiver cancels it within one forward pass, or before it starts.

mod decode;
mod draft;
mod grammar;
mod job;
mod pacing;
mod sampler;
mod slots;

use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

use anyhow::Result;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::sync::oneshot;

pub(crate) use self::job::{Format, Job, Refusal, Task};
pub(crate) use self::sampler::Sampling;
use self::slots::Slots;
use crate::model::Model;
use crate::reply::Part;

const QUEUE_LENGTH: usize = 16;

pub(crate) enum Event {
    Part(Part),
    Done(Outcome),
    Failed(String),
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub hit_limit: bool,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub completion_tokens: usize,
    pub accepted_guesses: usize,
    pub rejected_guesses: usize,
}

/// Unbounded, so that a slow reader never holds up the model. The context bounds its length.
type Events = tokio::sync::mpsc::UnboundedSender<Event>;

#[derive(Clone)]
pub struct Worker {
    queue: SyncSender<(Job, Events)>,
}

impl Worker {
    /// The receiver resolves if the thread ends.
    pub fn start(model: &'static Model, threads: u16) -> Result<(Self, oneshot::Receiver<()>)> {
        let mut slots = Slots::new(model, threads)?;
        let (queue, jobs) = sync_channel::<(Job, Events)>(QUEUE_LENGTH);
        let (alive, ended) = oneshot::channel();
        std::thread::Builder::new().name("generate".to_owned()).spawn(move || {
            let (_alive, mut costs) = (alive, pacing::Costs::default());
            for (job, events) in jobs.iter().filter(|(_, events)| !events.is_closed()) {
                let last = match decode::run(model, &mut slots, &mut costs, job, &events) {
                    Ok(Some(outcome)) => Event::Done(outcome),
                    Ok(None) => continue,
                    Err(error) => Event::Failed(format!("{error:#}")),
                };
                let _ = events.send(last);
            }
        })?;
        Ok((Self { queue }, ended))
    }

    pub(crate) fn submit(&self, job: Job) -> Result<UnboundedReceiver<Event>, Refusal> {
        let (sender, receiver) = unbounded_channel();
        match self.queue.try_send((job, sender)) {
            Ok(()) => Ok(receiver),
            Err(TrySendError::Full(_) | TrySendError::Disconnected(_)) => Err(Refusal::Busy),
        }
    }
}
