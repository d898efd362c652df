//! One agent's calls, from when they are asked for until their results may be recorded.
//!
//! Invariant: however often a call is asked for, it runs once.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Context;
use ibeam_protocol::agent::{Excerpt, ToolOutcome};
use ibeam_protocol::chat::{ToolCall, ToolResult};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::sub_agent::SubAgent;
use crate::conversation::executor::Executor;

pub(super) struct Calls {
    to_run: mpsc::UnboundedSender<ToolCall>,
    outcomes: mpsc::UnboundedReceiver<ToolOutcome>,
    running: AbortOnDropHandle<()>,
    started: HashSet<String>,
    /// Those of the reply that was recorded last, whose results have not been taken.
    awaited: Vec<ToolCall>,
    /// A read may finish before its reply does.
    results: Vec<ToolResult>,
    /// The latest version of each rule that a call has brought.
    pub(super) rules: Vec<Excerpt>,
}

impl Calls {
    pub(super) fn new(executor: Arc<Executor>, sub_agent: Option<Arc<SubAgent>>) -> Self {
        let (to_run, calls) = mpsc::unbounded_channel();
        let (finished, outcomes) = mpsc::unbounded_channel();
        let running =
            AbortOnDropHandle::new(tokio::spawn(executor.run(sub_agent, calls, finished)));
        let (started, awaited, results, rules) = Default::default();
        Self { to_run, outcomes, running, started, awaited, results, rules }
    }

    pub(super) fn start(&mut self, call: ToolCall) {
        if self.started.insert(call.id.clone()) {
            // If the tools have stopped, `next_outcome` says so.
            let _ = self.to_run.send(call);
        }
    }

    pub(super) fn expect(&mut self, calls: Vec<ToolCall>) {
        self.awaited = calls;
    }

    pub(super) fn is_awaited(&self, call: &ToolCall) -> bool {
        self.awaited.iter().any(|it| it.id == call.id)
    }

    pub(super) fn are_done(&self) -> bool {
        self.awaited.is_empty()
    }

    /// For when the server can no longer ask for them.
    pub(super) fn start_awaited(&mut self) {
        self.awaited.clone().into_iter().for_each(|call| self.start(call));
    }

    /// Nothing is lost if the future is dropped.
    pub(super) async fn next_outcome(&mut self) -> anyhow::Result<ToolOutcome> {
        let outcome = self.outcomes.recv().await.context("the tools have stopped")?;
        self.results.extend(outcome.result.clone());
        self.rules.retain(|old| outcome.rules.iter().all(|new| new.path != old.path));
        self.rules.extend_from_slice(&outcome.rules);
        Ok(outcome)
    }

    /// A result is recorded only after its call, which a failed reply may never have.
    pub(super) fn take_results(&mut self) -> Vec<ToolResult> {
        let due = self.results.extract_if(.., |result| {
            self.awaited.extract_if(.., |call| call.id == result.call_id).count() > 0
        });
        due.collect()
    }

    /// Starts no more.
    pub(super) async fn close(self) {
        self.running.abort();
        let _ = self.running.await;
    }
}
