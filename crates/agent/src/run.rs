//! The loop: ask the model, have the client run its calls, and ask again.

use std::collections::HashSet;
use std::time::Instant;

use ibeam_host::settings::Profile;
use ibeam_models::{ChatEvent, Finish, ModelError};
use ibeam_protocol::agent::server_message::Kind as Outgoing;
use ibeam_protocol::agent::{
    Compaction, Cost, Excerpt, Purpose, Restart, SpanKind, ToolOutcome, UnaskedWrites, record,
};
use ibeam_protocol::chat::{ToolCall, ToolResult, Usage, part};
use ibeam_protocol::tools::{Tool, WRITE_MERGED, WRITE_SUCCEEDED};
use tokio::sync::mpsc;

use crate::attempts::Reporter;
use crate::compaction::Compactor;
use crate::draft::Draft;
use crate::history::unseen_rules;
use crate::inbox::Inbox;
use crate::repeats::{Repeats, Verdict, ends_in_a_loop};
use crate::step::{Arrival, Cancelled, Step};
use crate::timeline::{Timeline, Wait};
use crate::{Agent, AgentError, profile};

const MAX_CUT_REPLIES: u32 = 3;
const MAX_OVERFLOWS: u32 = 8;
const CUT_NOTE: &str = "Your reply was cut off by the token limit, and none of its writes were \
                        made. Carry on in smaller steps, such as several replace_text calls.";
const REPEAT_NOTE: &str = "You are repeating calls whose results you already have. Do something \
                           different, or stop and tell the user what is in the way.";

/// A sub-agent is told to answer after the first number of steps, and stopped after the second.
const SUB_AGENT_STEPS: (u32, u32) = (40, 43);
const ANSWER_NOTE: &str = "You are out of steps. Answer now, with what you have found.";

pub(crate) struct Run<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) reporter: Reporter,
    /// What the model is shown. It holds no compaction, only what the last one left.
    pub(crate) history: Vec<record::Kind>,
    pub(crate) inbox: Inbox,
    pub(crate) compactor: Compactor,
    pub(crate) read_only: bool,
    /// `None` if nothing may be guessed.
    pub(crate) unasked_writes: Option<UnaskedWrites>,
    pub(crate) call_ids: HashSet<String>,
    pub(crate) repeats: Repeats,
    pub(crate) timeline: Timeline,
}

impl Run<'_> {
    pub(crate) async fn until_done(&mut self) -> Result<(), AgentError> {
        // A guess, and the wait that confirmed it.
        let mut confirmed: Option<(Step, Wait)> = None;
        let mut cut_replies = 0;
        loop {
            let draft = self.next_reply(confirmed.take()).await?;
            let (calls, was_cut) =
                (Vec::from_iter(draft.reply.calls().cloned()), draft.reply.was_cut);
            // Silence after a write is a way to finish. Otherwise the user is owed an answer.
            if draft.reply.parts.is_empty() && !was_cut && !self.has_just_written() {
                return Err(AgentError::NoReply);
            }
            self.record(record::Kind::Reply(draft.reply)).await?;
            for call in &calls[draft.started_early..] {
                send(&self.reporter.client, Outgoing::Call(call.clone())).await?;
            }
            if calls.is_empty() && !was_cut {
                // A small model is never shown a note, and would only say the same again.
                let reads_notes = self.reporter.route.profile() != Profile::Small;
                if self.inbox.has_steers() || (reads_notes && self.inbox.has_notes()) {
                    continue;
                }
                return Ok(());
            }
            self.send_spans().await?;

            let guessed: Vec<_> = calls.iter().map(|call| call.success(WRITE_SUCCEEDED)).collect();
            let mut guess = if was_cut { None } else { self.guess(&calls, &guessed) };
            let outcomes = self.collect(&calls, &mut guess).await?;
            let wait = Wait::ending_now(&outcomes);
            let (results, rules): (Vec<_>, Vec<_>) =
                outcomes.into_iter().filter_map(|it| Some((it.result?, it.rules))).unzip();
            let rules = unseen_rules(&self.history, rules.concat());
            let has_news = self.inbox.has_steers() || self.inbox.has_notes();
            if results != guessed || !rules.is_empty() || has_news {
                self.discard(&mut guess).await?;
            }
            let verdict = self.repeats.observe(&calls, &results);
            self.history.extend(results.into_iter().map(record::Kind::Result));
            cut_replies = if was_cut { cut_replies + 1 } else { 0 };
            if let Some(guess) = guess {
                confirmed = Some((guess, wait));
                continue;
            }
            self.timeline.mark_wait(&wait);
            self.add_rules(rules).await?;
            if let Some(note) = self.warning(verdict, cut_replies)? {
                self.record(record::Kind::Note(note.to_owned())).await?;
            }
        }
    }

    /// What the model must be told before its next step, or why it gets none.
    fn warning(
        &mut self,
        verdict: Verdict,
        cut_replies: u32,
    ) -> Result<Option<&'static str>, AgentError> {
        let (step, (last_call, end)) = (self.timeline.step(), SUB_AGENT_STEPS);
        let is_sub_agent = self.reporter.purpose == Purpose::SubAgent;
        Ok(match verdict {
            _ if cut_replies >= MAX_CUT_REPLIES => return Err(AgentError::CutOff),
            _ if cut_replies > 0 => Some(CUT_NOTE),
            _ if self.inbox.has_steers() => None,
            Verdict::Stop => return Err(AgentError::Repeating),
            _ if is_sub_agent && step >= end => return Err(AgentError::SubAgentLost(step)),
            _ if is_sub_agent && step >= last_call => Some(ANSWER_NOTE),
            Verdict::Warn => Some(REPEAT_NOTE),
            Verdict::Fine => None,
        })
    }

    /// Takes the guess if there is one. A request that overflows is made again, smaller.
    async fn next_reply(&mut self, guess: Option<(Step, Wait)>) -> Result<Draft, AgentError> {
        let (mut guess, wait) = guess.unzip();
        self.timeline.next_step(guess.is_some());
        let mut overflow = None;
        for _ in 0..MAX_OVERFLOWS {
            let mut step = match guess.take() {
                Some(guess) => guess,
                None => {
                    self.take_steers().await?;
                    let has_shrunk = self.make_room().await?;
                    if let Some(error) = overflow.take_if(|_| !has_shrunk) {
                        return Err(error);
                    }
                    // The first step's queueing began with the run: an engine may have had to start.
                    self.start_step(self.timeline.step(), self.timeline.accounted_until())?
                }
            };
            let draft = self.receive(&mut step).await;
            wait.iter().for_each(|wait| self.timeline.mark_wait(wait));
            match draft {
                Err(AgentError::Model(ModelError::Overflow { deployment, detail }))
                    if self.compactor.note_overflow(&self.history, &detail) =>
                {
                    overflow = Some(ModelError::Overflow { deployment, detail }.into());
                }
                ending => return ending,
            }
        }
        Err(overflow.unwrap_or(AgentError::NoReply))
    }

    async fn take_steers(&mut self) -> Result<(), AgentError> {
        for note in self.inbox.take_notes() {
            self.record(record::Kind::Note(note)).await?;
        }
        for mut task in self.inbox.take_steers() {
            task.rules = unseen_rules(&self.history, task.rules);
            self.record(record::Kind::Steer(self.agent.prompts.prompt(task)?)).await?;
            self.repeats = Repeats::default();
        }
        Ok(())
    }

    async fn add_rules(&mut self, rules: Vec<Excerpt>) -> Result<(), AgentError> {
        if rules.is_empty() {
            return Ok(());
        }
        self.record(record::Kind::Rules(self.agent.prompts.rules(rules)?)).await
    }

    /// Returns whether the history was compacted.
    async fn make_room(&mut self) -> Result<bool, AgentError> {
        let compacted = self.compactor.make_room(&self.history, self.timeline.step()).await?;
        let Some(history) = compacted else { return Ok(false) };
        self.timeline.mark(SpanKind::Context, Instant::now());
        self.replace_history(history).await.map(|()| true)
    }

    pub(crate) async fn replace_history(
        &mut self,
        history: Vec<record::Kind>,
    ) -> Result<(), AgentError> {
        let records = history.iter().cloned().map(Into::into).collect();
        self.history = history;
        self.repeats.note_compaction();
        let record = record::Kind::Compaction(Compaction { records });
        send(&self.reporter.client, Outgoing::Record(record.into())).await
    }

    /// Asks the model what follows the history.
    fn start_step(&self, step: u32, since: Instant) -> Result<Step, AgentError> {
        let (route, prompts) = (&self.reporter.route, &self.agent.prompts);
        let events = profile::next_reply(route, prompts, &self.history, self.read_only)?;
        Ok(Step::start(events, self.reporter.follow(step, since)?))
    }

    /// Starts the next step as if the calls had given `guessed`, if nothing speaks against that.
    fn guess(&mut self, calls: &[ToolCall], guessed: &[ToolResult]) -> Option<Step> {
        if !self.may_guess(calls, guessed) || self.inbox.has_steers() {
            return None;
        }
        let (known, step) = (self.history.len(), self.timeline.step() + 1);
        self.history.extend(guessed.iter().cloned().map(record::Kind::Result));
        let is_settled = !self.compactor.is_due(&self.history);
        let guess = is_settled.then(|| self.start_step(step, Instant::now()).ok());
        self.history.truncate(known);
        guess.flatten()
    }

    async fn discard(&mut self, guess: &mut Option<Step>) -> Result<(), AgentError> {
        let Some(wrong) = guess.take() else { return Ok(()) };
        let usage = match wrong.cancel().await {
            Cancelled::Failed => return Ok(()),
            Cancelled::Finished(usage) => usage,
            // The provider bills for a prompt that it has read, and that is mostly in its cache.
            Cancelled::UnderWay => {
                let input_tokens = self.compactor.tokens(&self.history) as u64;
                let usage = Usage { input_tokens, cached_tokens: input_tokens, ..Usage::default() };
                self.reporter.budget.spend(self.reporter.route.cost(&usage));
                usage
            }
        };
        let cost = Cost { usage: Some(usage), dollars: self.reporter.route.cost(&usage) };
        send(&self.reporter.client, Outgoing::Discarded(cost)).await
    }

    fn has_just_written(&self) -> bool {
        let is_rules = |record: &&record::Kind| matches!(record, record::Kind::Rules(_));
        let last = self.history.iter().rfind(|record| !is_rules(record));
        let Some(record::Kind::Result(result)) = last else { return false };
        result.text == WRITE_SUCCEEDED || result.text.starts_with(WRITE_MERGED)
    }

    /// A repeated call is never guessed, because it may earn a warning that the guess would lack.
    fn may_guess(&self, calls: &[ToolCall], guessed: &[ToolResult]) -> bool {
        let Some(unasked) = &self.unasked_writes else { return false };
        let is_unasked_write = |call| {
            let path =
                Tool::parse(call).ok().and_then(|it| it.written_path().map(str::to_lowercase));
            path.is_some_and(|path| !unasked.except_endings.iter().any(|end| path.ends_with(end)))
        };
        calls.iter().all(is_unasked_write) && self.repeats.is_new(calls, guessed)
    }

    /// Relays a reply's text, and starts its leading reads, as they arrive.
    async fn receive(&mut self, step: &mut Step) -> Result<Draft, AgentError> {
        let mut draft = Draft::default();
        loop {
            let Arrival { at, event, ends } = match step.next().await {
                // Some providers say so only in mid-reply. What has been relayed can't be unsaid.
                Err(AgentError::Model(ModelError::Overflow { .. }))
                    if !draft.reply.parts.is_empty() =>
                {
                    let dropped_text = draft.break_off();
                    send(&self.reporter.client, Outgoing::Restart(Restart { dropped_text }))
                        .await?;
                    self.compactor.note_overflow(&self.history, "");
                    draft.cut();
                    return Ok(draft);
                }
                arrival => arrival?,
            };
            if let Some(span) = ends {
                self.timeline.mark(span, at);
            }
            match event {
                ChatEvent::Sent(_) | ChatEvent::Began | ChatEvent::Failed { .. } => {}
                ChatEvent::Restarted => {
                    let dropped_text = draft.break_off();
                    send(&self.reporter.client, Outgoing::Restart(Restart { dropped_text }))
                        .await?;
                    // A read that has run can't be taken back: the user may have been asked, and
                    // the client takes its file for seen. So the model goes on from its result.
                    if draft.started_early > 0 {
                        return Ok(draft);
                    }
                }
                ChatEvent::Notice(notice) => {
                    send(&self.reporter.client, Outgoing::Notice(notice)).await?
                }
                ChatEvent::Reasoning(block) => {
                    draft.reply.parts.push(part::Kind::Reasoning(block).into());
                }
                ChatEvent::Text(text) => {
                    if ends_in_a_loop(draft.add_text(&text)) {
                        return Err(AgentError::Repeating);
                    }
                    send(&self.reporter.client, Outgoing::Text(text)).await?;
                }
                ChatEvent::Call(call) => {
                    let call = self.with_unique_id(call);
                    if draft.add_call(call.clone()) {
                        send(&self.reporter.client, Outgoing::Call(call)).await?;
                    }
                }
                ChatEvent::Finished { reason, usage } => {
                    draft.reply.usage = Some(usage);
                    draft.reply.dollars = self.reporter.route.cost(&usage);
                    draft.reply.window_tokens = self.compactor.note_usage(&self.history, &usage);
                    draft.reply.deployment = self.reporter.route.choice().deployment;
                    if matches!(reason, Finish::Length) {
                        draft.cut();
                    }
                    return Ok(draft);
                }
            }
        }
    }

    /// Some servers give no ids, or the same ones in every reply.
    fn with_unique_id(&mut self, mut call: ToolCall) -> ToolCall {
        let mut number = self.call_ids.len();
        while call.id.is_empty() || !self.call_ids.insert(call.id.clone()) {
            number += 1;
            call.id = format!("call{number:05}");
        }
        call
    }

    /// The outcomes of `calls`, in their order. Cancels a `guess` that is known to be wrong sooner.
    async fn collect(
        &mut self,
        calls: &[ToolCall],
        guess: &mut Option<Step>,
    ) -> Result<Vec<ToolOutcome>, AgentError> {
        loop {
            if self.inbox.spoils_a_guess() {
                self.discard(guess).await?;
            }
            if let Some(outcomes) = self.inbox.take_outcomes(calls) {
                return Ok(outcomes);
            }
            self.inbox.wait().await?;
        }
    }

    async fn record(&mut self, record: record::Kind) -> Result<(), AgentError> {
        self.history.push(record.clone());
        send(&self.reporter.client, Outgoing::Record(record.into())).await
    }

    pub(crate) async fn send_spans(&mut self) -> Result<(), AgentError> {
        for span in self.timeline.take_spans() {
            send(&self.reporter.client, Outgoing::Span(span)).await?;
        }
        Ok(())
    }
}

pub(crate) async fn send(
    client: &mpsc::Sender<Outgoing>,
    message: Outgoing,
) -> Result<(), AgentError> {
    client.send(message).await.map_err(|_| AgentError::ClientGone)
}
