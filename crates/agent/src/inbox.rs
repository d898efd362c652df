//! What the client has sent, kept until the loop is ready for it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{BoxStream, Fuse};
use futures::{FutureExt, StreamExt};
use ibeam_protocol::agent::client_message::Kind as Incoming;
use ibeam_protocol::agent::{Task, ToolOutcome};
use ibeam_protocol::chat::ToolCall;

use crate::AgentError;
use crate::budget::Budget;

pub(crate) struct Inbox {
    incoming: Fuse<BoxStream<'static, Incoming>>,
    budget: Arc<Budget>,
    /// By their calls' ids.
    outcomes: HashMap<String, ToolOutcome>,
    steers: Vec<Task>,
    notes: Vec<String>,
    needs_model: bool,
}

impl Inbox {
    pub(crate) fn new(
        incoming: BoxStream<'static, Incoming>,
        steers: Vec<Task>,
        budget: Arc<Budget>,
    ) -> Self {
        let (incoming, outcomes) = (incoming.fuse(), HashMap::new());
        Self { incoming, budget, outcomes, steers, notes: Vec::new(), needs_model: false }
    }

    pub(crate) async fn wait(&mut self) -> Result<(), AgentError> {
        let message = self.incoming.next().await.ok_or(AgentError::ClientGone)?;
        self.sort(message);
        Ok(())
    }

    pub(crate) fn has_steers(&mut self) -> bool {
        self.catch_up();
        !self.steers.is_empty()
    }

    pub(crate) fn take_steers(&mut self) -> Vec<Task> {
        self.catch_up();
        std::mem::take(&mut self.steers)
    }

    pub(crate) fn has_notes(&mut self) -> bool {
        self.catch_up();
        !self.notes.is_empty()
    }

    pub(crate) fn take_notes(&mut self) -> Vec<String> {
        self.catch_up();
        std::mem::take(&mut self.notes)
    }

    pub(crate) fn spoils_a_guess(&mut self) -> bool {
        self.has_steers() || self.needs_model
    }

    /// All of them, in the order of `calls`, or none.
    pub(crate) fn take_outcomes(&mut self, calls: &[ToolCall]) -> Option<Vec<ToolOutcome>> {
        if !calls.iter().all(|call| self.outcomes.contains_key(&call.id)) {
            return None;
        }
        self.needs_model = false;
        let mut arrived = std::mem::take(&mut self.outcomes);
        calls.iter().map(|call| arrived.remove(&call.id)).collect()
    }

    fn catch_up(&mut self) {
        while let Some(Some(message)) = self.incoming.next().now_or_never() {
            self.sort(message);
        }
    }

    fn sort(&mut self, message: Incoming) {
        match message {
            Incoming::Steer(task) => self.steers.push(task),
            Incoming::Note(note) => self.notes.push(note),
            Incoming::Outcome(outcome) => {
                self.needs_model |= outcome.needs_model;
                if let Some(spending) = outcome.elsewhere {
                    self.budget.set_elsewhere(spending);
                }
                if let Some(result) = &outcome.result {
                    self.outcomes.insert(result.call_id.clone(), outcome);
                }
            }
            Incoming::Start(_) => {}
        }
    }
}
