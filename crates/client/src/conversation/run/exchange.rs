//! The client's end of the streams on which the server's loop works for one agent.
//!
//! Tools outlive a stream. When one is lost, the calls that were made run to their end, and the
//! next stream starts from a history that has their results.

use std::sync::Arc;

use anyhow::ensure;
use ibeam_protocol::MAY_PASS;
use ibeam_protocol::agent::client_message::Kind as Outgoing;
use ibeam_protocol::agent::server_message::Kind as Incoming;
use ibeam_protocol::agent::{
    ClientMessage, ModelCall, Purpose, SpanKind, Start, Task, ToolOutcome, record,
};
use tokio::sync::mpsc;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status};

use super::ServerError;
use super::calls::Calls;
use super::history::since_compaction;
use super::ledger::Page;
use super::reconnect::Outage;
use super::steers::Steers;
use super::sub_agent::SubAgent;
use super::unrecorded::Unrecorded;
use crate::conversation::diagnostics::NewErrors;
use crate::conversation::executor::Executor;
use crate::conversation::transcript::Entry;
use crate::{Event, rpc};

pub(super) struct Exchange {
    executor: Arc<Executor>,
    /// Absent for the main agent.
    sub_agent: Option<Arc<SubAgent>>,
    /// What each stream opens with. Its task stays until that has been recorded.
    start: Start,
    steers: Steers,
    new_errors: NewErrors,
    calls: Calls,
    unrecorded: Unrecorded,
    /// The last record is a reply that ends the run, unless there is more to say.
    has_last_word: bool,
    /// How many replies the present stream has recorded.
    replies: u32,
    has_connected: bool,
    outage: Option<Outage>,
    /// The server has no such model as the wishes name.
    pub(super) named_no_model: bool,
}

enum Ending {
    Done,
    Refused(Status),
    Lost(Status),
}

impl Exchange {
    pub(super) fn new(
        executor: Arc<Executor>,
        sub_agent: Option<Arc<SubAgent>>,
        start: Start,
    ) -> Self {
        Self {
            // An agent that has sub-agents has reached its server.
            has_connected: sub_agent.is_some(),
            new_errors: executor.session.diagnostics.follow(),
            calls: Calls::new(executor.clone(), sub_agent.clone()),
            executor,
            sub_agent,
            start,
            steers: Steers::default(),
            unrecorded: Unrecorded::default(),
            has_last_word: false,
            replies: 0,
            outage: None,
            named_no_model: false,
        }
    }

    /// Until the model has had its last word.
    pub(super) async fn until_done(&mut self) -> anyhow::Result<()> {
        let mut gap = SpanKind::Context;
        loop {
            let status = match self.stream(gap).await? {
                Ending::Done => return Ok(()),
                Ending::Refused(status) => status,
                Ending::Lost(status) => {
                    self.settle().await?;
                    if std::mem::take(&mut self.has_last_word) {
                        return Ok(());
                    }
                    if self.recover().await {
                        gap = SpanKind::Network;
                        continue;
                    }
                    status
                }
            };
            self.named_no_model = status.code() == Code::NotFound;
            let error = self.executor.session.connection.explain(&status);
            let is_outage =
                rpc::is_transport_failure(&status) || status.metadata().contains_key(MAY_PASS);
            let is_agents_doing = status.metadata().contains_key(ibeam_protocol::AGENTS_DOING);
            return Err(ServerError { error, is_outage, is_agents_doing }.into());
        }
    }

    pub(super) fn has_steers(&self) -> bool {
        self.steers.len() > 0 || !self.executor.session.steering.is_empty()
    }

    pub(super) fn follow_up(&mut self, mut task: Task) {
        task.set_mode(self.executor.mode());
        self.steers.add_follow_up(task);
    }

    /// Starts no more calls, and gives the user back what the model never got.
    pub(super) async fn close(self) {
        self.calls.close().await;
        self.steers.give_back(&self.executor.session.steering);
    }

    async fn stream(&mut self, gap: SpanKind) -> anyhow::Result<Ending> {
        let executor = self.executor.clone();
        let steering = &executor.session.steering;
        let is_steered = self.start.purpose() == Purpose::Step;
        while is_steered && let Some(instruction) = steering.take() {
            self.steers.add_typed(instruction, &executor).await;
        }
        let parent_call_id = self.sub_agent.as_ref().map_or("", |it| &it.call_id);
        let mut page = executor.ledger.open_page(parent_call_id, gap);
        let (server, outgoing) = mpsc::unbounded_channel();
        let start = tokio_stream::once(Outgoing::Start(self.opening(&page)));
        let outgoing = start.chain(UnboundedReceiverStream::new(outgoing));
        let outgoing = outgoing.map(|kind| ClientMessage { kind: Some(kind) });
        let mut incoming = match executor.session.connection.agent().converse(outgoing).await {
            Ok(response) => response.into_inner(),
            Err(status) => {
                // A server that sheds a call has been reached.
                self.has_connected |= status.metadata().contains_key(MAY_PASS);
                return Ok(ending_of(status));
            }
        };
        (self.has_connected, self.replies, self.has_last_word) = (true, 0, false);
        self.outage.iter_mut().for_each(Outage::note_stream);
        let (opening_steers, earlier_steers) = (self.steers.len(), self.steers.confirmed());
        let has_changes = || executor.transcript.lock().has_changes();

        loop {
            // If the stream has closed, its other half is about to say why.
            let message = tokio::select! {
                biased;
                instruction = steering.next(), if is_steered => {
                    if let Some(task) = self.steers.add_typed(instruction, &executor).await {
                        let _ = server.send(Outgoing::Steer(task));
                    }
                    continue;
                }
                note = self.new_errors.next(&executor.session, has_changes), if is_steered => {
                    let _ = server.send(Outgoing::Note(note));
                    continue;
                }
                outcome = self.calls.next_outcome() => {
                    let outcome = outcome?;
                    self.record_results()?;
                    let elsewhere = Some(executor.ledger.elsewhere(&page));
                    let _ = server.send(Outgoing::Outcome(ToolOutcome { elsewhere, ..outcome }));
                    continue;
                }
                message = incoming.message() => message,
            };
            let status = match message.map(|message| message.map(|it| it.kind)) {
                Ok(Some(Some(Incoming::Done(_)))) => {
                    ensure!(
                        self.steers.confirmed() >= earlier_steers + opening_steers,
                        "the server is too old to take a message in mid-run; upgrade it"
                    );
                    return Ok(Ending::Done);
                }
                Ok(Some(Some(kind))) => {
                    self.receive(kind, &mut page)?;
                    continue;
                }
                // Something from a newer server.
                Ok(Some(None)) => continue,
                Ok(None) => Status::unavailable("it ended the run without a reason"),
                Err(status) => status,
            };
            self.outage.iter_mut().for_each(Outage::note_loss);
            return Ok(ending_of(status));
        }
    }

    fn opening(&self, page: &Page) -> Start {
        let Executor { session, toolbox, transcript, ledger, .. } = &*self.executor;
        let (history, spent_call_ids) = since_compaction(match &self.sub_agent {
            Some(sub_agent) => sub_agent.history.lock().clone(),
            None => transcript.lock().history(),
        });
        let wishes = Some(transcript.lock().wishes());
        let may_guess = self.sub_agent.is_none() && !session.conventions.watches_writes();
        Start {
            history,
            spent_call_ids,
            rules: self.calls.rules.clone(),
            wishes,
            unasked_writes: toolbox.unasked_writes().filter(|_| may_guess),
            docs: session.docs().names(),
            steers: self.steers.tasks(),
            elsewhere: Some(ledger.elsewhere(page)),
            ..self.start.clone()
        }
    }

    fn receive(&mut self, message: Incoming, page: &mut Page) -> anyhow::Result<()> {
        let ledger = &self.executor.ledger;
        match message {
            Incoming::Text(text) => {
                self.unrecorded.add_text(&text);
                self.show(Event::Text(&text));
            }
            Incoming::Restart(restart) => {
                self.unrecorded.drop_text();
                self.show(Event::Restart { dropped_text: &restart.dropped_text });
            }
            Incoming::Call(call) => {
                if !self.calls.is_awaited(&call) {
                    ledger.reach_step(page, self.replies + 1);
                    self.unrecorded.add_call(call.clone());
                }
                self.calls.start(call);
            }
            Incoming::Record(record) => {
                if let Some(record::Kind::Reply(_)) = &record.kind {
                    (self.replies, self.outage) = (self.replies + 1, None);
                    ledger.reach_step(page, self.replies);
                }
                record.kind.map_or(Ok(()), |it| self.record(it))?;
            }
            Incoming::ModelCall(call) => {
                self.show_summary_usage(&call);
                ledger.add_model_call(page, call);
            }
            Incoming::Discarded(cost) => self.show(cost.into()),
            Incoming::Span(span) => ledger.add_span(page, span),
            Incoming::Notice(notice) => self.show(Event::Notice(&notice)),
            Incoming::Progress(now) => {
                let (label, done, total) = (&now.label, now.done, now.total);
                self.show(Event::Progress { label, done, total, in_bytes: true });
            }
            Incoming::Model(choice) => self.executor.announce(&choice, self.sub_agent.is_some()),
            Incoming::Done(_) => {}
        }
        Ok(())
    }

    /// A summary has no reply in the transcript to say what it cost.
    fn show_summary_usage(&self, call: &ModelCall) {
        if let (Purpose::Summary, Some(usage)) = (call.purpose(), call.usage) {
            self.show(Event::Usage { usage, dollars: call.dollars, window_tokens: 0 });
        }
    }

    fn record(&mut self, record: record::Kind) -> anyhow::Result<()> {
        self.has_last_word = false;
        match &record {
            record::Kind::Prompt(_) => self.start.task = None,
            record::Kind::Steer(_) => {
                if let Some(typed) = self.steers.confirm() {
                    self.show(Event::Steered(&typed.text));
                }
            }
            record::Kind::Compaction(_) if self.sub_agent.is_none() => {
                self.executor.toolbox.forget_reads();
            }
            record::Kind::Reply(reply) => {
                self.calls.expect(reply.calls().cloned().collect());
                self.has_last_word = self.calls.are_done() && !reply.was_cut;
                self.unrecorded = Unrecorded::default();
                if let Some(usage) = reply.usage {
                    let window_tokens =
                        if self.sub_agent.is_some() { 0 } else { reply.window_tokens };
                    self.show(Event::Usage { usage, dollars: reply.dollars, window_tokens });
                }
            }
            _ => {}
        }
        self.append(record)?;
        self.record_results()
    }

    fn record_results(&mut self) -> anyhow::Result<()> {
        let mut results = self.calls.take_results().into_iter();
        results.try_for_each(|result| self.append(record::Kind::Result(result)))
    }

    /// After a loss, brings the history to where a step can begin.
    async fn settle(&mut self) -> anyhow::Result<()> {
        if self.has_connected && self.outage.is_none() && self.sub_agent.is_none() {
            self.show(Event::Notice("The connection to the server was lost. Reconnecting."));
        }
        let mut unrecorded = std::mem::take(&mut self.unrecorded);
        let dropped_text = unrecorded.drop_text();
        if !dropped_text.is_empty() {
            self.show(Event::Restart { dropped_text: &dropped_text });
        }
        if let Some(reply) = unrecorded.standing() {
            self.record(record::Kind::Reply(reply))?;
        }
        self.finish_calls().await
    }

    /// Runs the calls that the transcript leaves open, which only a kept one does.
    pub(super) async fn run_open_calls(&mut self) -> anyhow::Result<()> {
        self.calls.expect(self.executor.transcript.lock().open_calls());
        self.finish_calls().await
    }

    async fn finish_calls(&mut self) -> anyhow::Result<()> {
        self.calls.start_awaited();
        while !self.calls.are_done() {
            self.calls.next_outcome().await?;
            self.record_results()?;
            self.outage.iter_mut().for_each(Outage::note_loss);
        }
        Ok(())
    }

    /// Returns whether another stream is worth trying. A shared server that was never reached is
    /// more likely misnamed than restarting.
    async fn recover(&mut self) -> bool {
        let session = &self.executor.session;
        (self.has_connected || session.connection.address().shared_host().is_none())
            && self.outage.get_or_insert_with(Outage::new).pause().await
            && session.wake().await.is_ok()
    }

    fn append(&self, record: record::Kind) -> anyhow::Result<()> {
        match &self.sub_agent {
            Some(sub_agent) => sub_agent.history.lock().push(record.into()),
            None => {
                self.executor.session.keeper.iter().for_each(|keeper| keeper.record(&record));
                self.executor.transcript.lock().append(Entry::Record(record))?;
            }
        }
        Ok(())
    }

    /// A sub-agent's words are for its parent.
    fn show(&self, event: Event<'_>) {
        if self.sub_agent.is_none() || !matches!(event, Event::Text(_) | Event::Restart { .. }) {
            self.executor.session.frontend.show(event);
        }
    }
}

fn ending_of(status: Status) -> Ending {
    if rpc::is_transport_failure(&status) { Ending::Lost(status) } else { Ending::Refused(status) }
}
