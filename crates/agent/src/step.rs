//! One model call, running on its own.
//!
//! Its events wait, with the time that each arrived, until someone takes them. That is all that
//! speculation needs: a guess is a step that nobody reads yet, and dropping it cancels it.

use std::time::Instant;

use futures::StreamExt;
use ibeam_models::ChatEvent;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::AgentError;
use crate::profile::Events;

/// More than a model writes while a result travels. Past it, the provider is made to wait.
const HELD_EVENTS: usize = 4096;

pub(crate) struct Step {
    events: mpsc::Receiver<(Instant, Result<ChatEvent, AgentError>)>,
    _reading: AbortOnDropHandle<()>,
}

impl Step {
    pub(crate) fn start(mut source: Events) -> Self {
        let (sender, events) = mpsc::channel(HELD_EVENTS);
        let reading = tokio::spawn(async move {
            while let Some(event) = source.next().await
                && sender.send((Instant::now(), event)).await.is_ok()
            {}
        });
        Self { events, _reading: AbortOnDropHandle::new(reading) }
    }

    pub(crate) async fn next(&mut self) -> Result<(Instant, ChatEvent), AgentError> {
        let (at, event) = self.events.recv().await.ok_or(AgentError::NoReply)?;
        Ok((at, event?))
    }
}
