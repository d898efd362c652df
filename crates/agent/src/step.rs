//! One model call, running on its own.
//!
//! Its events wait, with the time that each arrived, until someone takes them. That is all that
//! speculation needs: a guess is a step that nobody reads yet, and dropping it cancels it.

use std::time::Instant;

use futures::StreamExt;
use ibeam_models::ChatEvent;
use ibeam_protocol::agent::SpanKind;
use ibeam_protocol::chat::Usage;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::AgentError;
use crate::attempts::Attempts;
use crate::draft::is_read;
use crate::profile::Events;

/// More than a model writes while a result travels. Past it, the provider is made to wait.
const HELD_EVENTS: usize = 4096;

pub(crate) struct Step {
    arrivals: mpsc::Receiver<Result<Arrival, AgentError>>,
    reading: AbortOnDropHandle<()>,
}

pub(crate) struct Arrival {
    pub(crate) at: Instant,
    pub(crate) event: ChatEvent,
    /// The span of the trace that it ends.
    pub(crate) ends: Option<SpanKind>,
}

/// How far a step had got when it was cancelled.
pub(crate) enum Cancelled {
    Finished(Usage),
    Failed,
    UnderWay,
}

impl Step {
    pub(crate) fn start(source: Events, attempts: Attempts) -> Self {
        let (sender, arrivals) = mpsc::channel(HELD_EVENTS);
        let reading = tokio::spawn(async move {
            if let Err(error) = read(source, attempts, &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        Self { arrivals, reading: AbortOnDropHandle::new(reading) }
    }

    /// Returns once its place on the deployment is free, so that its replacement can have it.
    pub(crate) async fn cancel(mut self) -> Cancelled {
        self.reading.abort();
        let had_ended = self.reading.await.is_ok();
        match std::iter::from_fn(|| self.arrivals.try_recv().ok()).last() {
            Some(Ok(Arrival { event: ChatEvent::Finished { usage, .. }, .. })) => {
                Cancelled::Finished(usage)
            }
            _ if had_ended => Cancelled::Failed,
            _ => Cancelled::UnderWay,
        }
    }

    pub(crate) async fn next(&mut self) -> Result<Arrival, AgentError> {
        self.arrivals.recv().await.ok_or(AgentError::NoReply)?
    }
}

async fn read(
    mut source: Events,
    mut attempts: Attempts,
    arrivals: &mpsc::Sender<Result<Arrival, AgentError>>,
) -> Result<(), AgentError> {
    let mut first_call_is_read = None;
    while let Some(event) = source.next().await {
        let (at, event) = (Instant::now(), event?);
        if let ChatEvent::Call(call) = &event {
            first_call_is_read.get_or_insert_with(|| is_read(call));
        }
        // Such a read starts early and is kept, so the same request must not be sent again.
        let is_last = event == ChatEvent::Restarted && first_call_is_read.take() == Some(true);
        let ends = attempts.observe(&event, at).await?;
        if arrivals.send(Ok(Arrival { at, event, ends })).await.is_err() || is_last {
            break;
        }
    }
    Ok(())
}
