//! One run, from the user's instruction to the trace that ends it.

mod calls;
mod exchange;
mod history;
pub(super) mod ledger;
mod reconnect;
mod steers;
pub(super) mod sub_agent;
mod unrecorded;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use ibeam_protocol::agent::{Mode, Purpose, Start, Task, Wishes};
use ibeam_protocol::chat::ToolSchema;
use ibeam_protocol::tools::{Explore, UpdateTodos};

use self::exchange::Exchange;
use super::executor::Executor;
use super::transcript::Entry;
use super::{Instruction, Session, Trace, Transcript};
use crate::Event;

/// How long stop hooks may take over a run that failed, while someone waits to hear why.
const LAST_HOOKS: Duration = Duration::from_secs(3);

/// Why a run that can be resumed did not finish.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}\n{way_on}")]
pub struct Stopped {
    pub cause: anyhow::Error,
    /// For a user of the command line.
    pub way_on: String,
}

/// The server ended the run, or could not be reached.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
struct ServerError {
    error: anyhow::Error,
    is_outage: bool,
    is_agents_doing: bool,
}

/// Whether a [`Stopped`] run's cause is an outage of the server or of a model.
pub fn may_pass(cause: &anyhow::Error) -> bool {
    cause.downcast_ref().is_some_and(|it: &ServerError| it.is_outage)
}

/// Whether it is one that the server would give again.
pub fn is_refusal(cause: &anyhow::Error) -> bool {
    cause.downcast_ref().is_some_and(|it: &ServerError| !it.is_outage)
}

/// Whether it lies with the server, its settings or a provider, and so says nothing of the agent.
pub fn is_servers_fault(cause: &anyhow::Error) -> bool {
    cause.downcast_ref().is_some_and(|it: &ServerError| !it.is_agents_doing)
}

impl Session {
    /// Runs the agent until it is done or `interrupt` completes. With no instruction, it carries on
    /// where the conversation stopped. However it ends, the transcript is fit to resume and undo.
    pub async fn run(
        &self,
        transcript: Transcript,
        instruction: Option<Instruction>,
        wishes: Wishes,
        started: Instant,
        interrupt: impl Future<Output = ()>,
    ) -> anyhow::Result<Trace> {
        let mut transcript = match self.keeper {
            Some(_) => transcript.lock()?,
            None => transcript.claim(self.project.root())?,
        };
        let mode =
            instruction.as_ref().map_or_else(|| history::latest_mode(&transcript), |it| it.mode);
        let read_only = transcript.is_read_only();
        if !read_only && mode == Mode::Agent {
            self.prepare_checkpoints();
        }
        // Before the run begins, so that a failure here leaves the conversation as it was.
        let mut interrupt = std::pin::pin!(interrupt);
        let preparing = async {
            let tools = self.tools(&transcript.id(), read_only).await?;
            let Some(instruction) = &instruction else { return Ok((tools, None)) };
            anyhow::Ok((tools, Some(self.task(instruction, !transcript.has_task()).await?)))
        };
        let (tools, task) = tokio::select! {
            prepared = preparing => prepared?,
            () = &mut interrupt => bail!("interrupted before the task began"),
        };
        transcript.begin()?;
        // Saved at once: a run that was held to one model must not resume on another.
        let earlier_wishes = transcript.wishes();
        transcript.set_wishes(wishes)?;

        let executor = Arc::new(Executor::new(self.clone(), transcript, mode, started));
        let start = Start { task, read_only, tools, is_unattended: self.yes, ..Start::default() };
        let mut exchange = Exchange::new(executor.clone(), None, start);
        let mut follow_ups = 0;
        let ending = tokio::select! {
            ending = self.converse(&mut exchange, &mut follow_ups) => ending,
            () = interrupt => Err(anyhow!("interrupted")),
        };
        let named_no_model = exchange.named_no_model;
        exchange.close().await;
        executor.halt().await;
        let trace = executor.ledger.trace(ending.as_ref().ok().copied());

        let ending = {
            let mut transcript = executor.transcript.lock();
            let restored =
                if named_no_model { transcript.set_wishes(earlier_wishes) } else { Ok(()) };
            let saved = restored.and_then(|()| transcript.settle(self.project.root()));
            let saved = saved.and_then(|()| transcript.append(Entry::Ended(trace.clone())));
            self.export(&transcript.id(), &trace, started);
            match ending {
                Ok(_) => return saved.map(|()| trace),
                Err(error) if transcript.has_task() => {
                    Stopped { cause: error, way_on: way_on(&transcript) }.into()
                }
                Err(error) => error,
            }
        };
        let _ =
            tokio::time::timeout(LAST_HOOKS, self.conventions.follow_up(false, follow_ups)).await;
        Err(ending)
    }

    /// Replaces all but the last reply with a summary, now. It is no run, so it has no trace.
    pub async fn compact(
        &self,
        transcript: Transcript,
        interrupt: impl Future<Output = ()>,
    ) -> anyhow::Result<()> {
        let transcript = transcript.claim(self.project.root())?;
        ensure!(transcript.has_task(), "there is nothing to summarise yet");
        let executor = Arc::new(Executor::new(self.clone(), transcript, Mode::Ask, Instant::now()));
        let start = Start { purpose: Purpose::Summary.into(), ..Start::default() };
        let mut exchange = Exchange::new(executor, None, start);
        let ending = tokio::select! {
            ending = exchange.until_done() => ending,
            () = interrupt => Err(anyhow!("interrupted; the conversation is as it was")),
        };
        exchange.close().await;
        ending
    }

    /// Goes on while the user or a stop hook has more to say. Returns when the last token came.
    async fn converse(
        &self,
        exchange: &mut Exchange,
        follow_ups: &mut u32,
    ) -> anyhow::Result<Instant> {
        exchange.run_open_calls().await?;
        loop {
            exchange.until_done().await?;
            let last_token = Instant::now();
            if exchange.has_steers() {
                continue;
            }
            if let Some(text) = self.conventions.follow_up(true, *follow_ups).await {
                *follow_ups += 1;
                let instruction = self.project.workspace.policy().clear_text(&text).into_string();
                self.frontend.show(Event::Notice(&format!("A stop hook says: {instruction}")));
                exchange.follow_up(Task { instruction, ..Task::default() });
            } else if !exchange.has_steers() && self.steering.close_if_empty() {
                return Ok(last_token);
            }
        }
    }

    fn export(&self, conversation: &str, trace: &Trace, started: Instant) {
        let run = ibeam_telemetry::Run {
            conversation,
            began: std::time::SystemTime::now() - started.elapsed(),
            finished: trace.finished,
            micros: trace.ttlt_micros,
            model_calls: &trace.model_calls,
            tool_calls: &trace.tool_calls,
        };
        let frontend = self.frontend.clone();
        ibeam_telemetry::export(&run, move |problem| frontend.show(Event::Notice(&problem)));
    }

    /// Those that the client offers. The server adds the ones for files.
    async fn tools(&self, conversation: &str, read_only: bool) -> anyhow::Result<Vec<ToolSchema>> {
        let mut tools = vec![Explore::schema()];
        if !read_only {
            tools.push(UpdateTodos::schema());
            tools.extend(self.shell.tools());
        }
        // Asking costs a round trip, so only those who have MCP servers pay it.
        let is_shared = self.connection.address().shared_host().is_some();
        let allowed = match is_shared && self.conventions.names_servers() {
            true => self.connection.identify().await?.rules.and_then(|rules| rules.mcp_servers),
            false => None,
        };
        tools.extend(self.conventions.tools(conversation, read_only, allowed.as_ref()).await);
        Ok(tools)
    }
}

/// What a run is offered besides the tools for files, where there is no skill or MCP server.
pub fn usual_tools() -> Vec<ToolSchema> {
    let planning = vec![Explore::schema(), UpdateTodos::schema()];
    [planning, ibeam_shell::tools(), vec![ibeam_conventions::fetch_tool()]].concat()
}

fn way_on(transcript: &Transcript) -> String {
    let undo = if transcript.has_changes() { ", and `ibeam undo` reverts its changes" } else { "" };
    format!("The conversation is saved: `ibeam resume` carries on{undo}.")
}
