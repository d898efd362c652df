//! Runs the model's calls: reads side by side, and each write alone, in the order that they came.

mod scene;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibeam_protocol::agent::{Mode, ModelChoice, ToolOutcome};
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::Tool;
use ibeam_tools::Toolbox;
use parking_lot::Mutex;
use tokio::sync::{RwLock, mpsc, watch};
use tokio_util::sync::CancellationToken;

use self::scene::Scene;
use super::run::ledger::Ledger;
use super::run::sub_agent::SubAgent;
use super::{Session, Transcript};
use crate::Event;

const PARALLEL_READS: u32 = 8;
/// How long a command that was stopped has to end, and to journal what it changed.
const WINDING_DOWN: Duration = Duration::from_secs(3);

/// What a run's main agent and its sub-agents share.
pub(super) struct Executor {
    pub(super) session: Session,
    pub(super) toolbox: Toolbox,
    pub(super) transcript: Mutex<Transcript>,
    pub(super) ledger: Ledger,
    mode: Mutex<Mode>,
    /// The deployments that the user has been told of.
    announced: Mutex<HashSet<String>>,
    pub(super) ended: CancellationToken,
    /// How many calls are under way, and not waiting for a person.
    working: watch::Sender<usize>,
}

impl Executor {
    pub(super) fn new(
        session: Session,
        transcript: Transcript,
        mode: Mode,
        started: Instant,
    ) -> Self {
        Self {
            toolbox: session.toolbox(transcript.is_read_only() || mode != Mode::Agent),
            session,
            transcript: Mutex::new(transcript),
            ledger: Ledger::new(started),
            mode: Mutex::new(mode),
            announced: Mutex::default(),
            ended: CancellationToken::new(),
            working: watch::Sender::new(0),
        }
    }

    pub(super) fn mode(&self) -> Mode {
        *self.mode.lock()
    }

    /// Returns the mode that now holds. A run that could only read stays that way.
    pub(super) fn narrow(&self, wanted: Mode) -> Mode {
        let mut mode = self.mode.lock();
        if wanted != Mode::Agent {
            *mode = wanted;
        }
        *mode
    }

    /// A sub-agent's deployment is news only if code has not gone there yet.
    pub(super) fn announce(&self, choice: &ModelChoice, is_sub_agents: bool) {
        if self.announced.lock().insert(choice.deployment.clone()) || !is_sub_agents {
            let server = self.session.connection.address().shared_host();
            self.session.frontend.show(Event::Model { choice, server });
        }
    }

    /// Stops commands and sub-agents, waits for a write that is under way, and refuses later ones.
    pub(super) async fn halt(self: &Arc<Self>) {
        self.ended.cancel();
        self.session.frontend.withdraw_questions();
        self.toolbox.halt();
        let mut working = self.working.subscribe();
        let _ = tokio::time::timeout(WINDING_DOWN, working.wait_for(|&count| count == 0)).await;
        self.watch_between_tasks().await;
    }

    /// Keeps the order itself, whenever the server chooses to send a call.
    pub(super) async fn run(
        self: Arc<Self>,
        sub_agent: Option<Arc<SubAgent>>,
        mut calls: mpsc::UnboundedReceiver<ToolCall>,
        outcomes: mpsc::UnboundedSender<ToolOutcome>,
    ) {
        let turn = Arc::new(RwLock::with_max_readers((), PARALLEL_READS));
        // Whoever drops a run without ending it has still ended it.
        let _on_end = sub_agent.is_none().then(|| self.ended.clone().drop_guard());
        while let Some(call) = calls.recv().await {
            let is_write = Tool::parse(&call).is_ok_and(|tool| !tool.only_reads());
            let turn: Box<dyn Send> = if is_write {
                Box::new(turn.clone().write_owned().await)
            } else {
                Box::new(turn.clone().read_owned().await)
            };
            let (executor, sub_agent, outcomes) =
                (self.clone(), sub_agent.clone(), outcomes.clone());
            let working = self.working.clone();
            working.send_modify(|count| *count += 1);
            tokio::task::spawn_blocking(move || {
                let outcome = Scene::new(&executor, sub_agent.as_deref(), &outcomes).run(&call);
                // First, so that the transcript is free by the time that the run has ended.
                drop(executor);
                working.send_modify(|count| *count -= 1);
                // The run may have ended meanwhile; the journal then says what this call did.
                let _ = outcomes.send(outcome);
                drop(turn);
            });
        }
    }
}
