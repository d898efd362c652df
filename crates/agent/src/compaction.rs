//! Keeps a conversation inside its model's context window.
//!
//! Every compaction costs the provider's cache, so nothing is touched until three quarters of the
//! room is used. Then old tool output is trimmed. If that would free too little, a summary of the
//! older steps is written while the agent works on, and takes their place when it is ready. The
//! agent waits for one only when its next request would not fit.

mod shrink;
mod summary;
mod window;

use futures::FutureExt;
use ibeam_host::settings::Profile;
use ibeam_protocol::agent::server_message::Kind as Outgoing;
use ibeam_protocol::agent::{Wishes, record};
use ibeam_protocol::chat::Usage;
use tokio_util::task::AbortOnDropHandle;

use self::summary::Summariser;
use self::window::{Window, fixed_size, size};
use crate::attempts::Reporter;
use crate::history::latest_reply;
use crate::run::send;
use crate::{Agent, AgentError};

/// With less room than this, in bytes, the estimate of the rest is what must be wrong.
const LEAST_ROOM: usize = 2000;
const SUMMARY_BYTES: std::ops::RangeInclusive<usize> = 500..=12_000;
const FILES_LEFT_OUT: &str = "The files that came with your message don't fit the context window, \
    and were left out. The model can read them in parts.";

type History = Vec<record::Kind>;

pub(crate) struct Compactor {
    summariser: Summariser,
    window: Window,
    /// The small profile shows a model no earlier steps.
    is_needed: bool,
    pending: Option<Pending>,
    /// The last summary failed, so the next is not tried until it is needed.
    has_failed: bool,
}

/// A summary that is being written. Trimming keeps every record in its place, so `covers` holds.
struct Pending {
    covers: usize,
    text: AbortOnDropHandle<Result<String, AgentError>>,
}

impl Compactor {
    pub(crate) fn new(
        agent: Agent,
        reporter: Reporter,
        wishes: Wishes,
        history: &[record::Kind],
    ) -> Self {
        Self {
            window: Window::new(reporter.route.clone(), history),
            is_needed: reporter.route.profile() != Profile::Small,
            summariser: Summariser { agent, reporter, wishes },
            pending: None,
            has_failed: false,
        }
    }

    pub(crate) fn tokens(&self, history: &[record::Kind]) -> usize {
        self.window.tokens_in(size(history))
    }

    /// Learns from a request that was answered. Returns the window in tokens, or 0 if unknown.
    pub(crate) fn note_usage(&mut self, history: &[record::Kind], usage: &Usage) -> u32 {
        self.window.note_usage(history, usage);
        self.window.tokens().unwrap_or_default() as u32
    }

    /// Learns from a request that was too large. Returns whether a smaller one can be made.
    pub(crate) fn note_overflow(&mut self, history: &[record::Kind], detail: &str) -> bool {
        self.is_needed && self.window.note_overflow(history, detail)
    }

    fn is_over(&self, history: &[record::Kind]) -> bool {
        self.window.limit().is_some_and(|limit| size(history) > limit)
    }

    /// Whether `make_room` may have something to do.
    pub(crate) fn is_due(&self, history: &[record::Kind]) -> bool {
        match &self.pending {
            Some(pending) => pending.text.is_finished() || self.is_over(history),
            None => self.room(history).is_some_and(|room| used(history) > room / 4 * 3),
        }
    }

    /// Returns a shorter history, if one is called for.
    pub(crate) async fn make_room(
        &mut self,
        history: &[record::Kind],
        step: u32,
    ) -> Result<Option<History>, AgentError> {
        let Some(room) = self.room(history).filter(|_| self.is_due(history)) else {
            return Ok(None);
        };
        let mut shorter = history.to_vec();
        if self.pending.as_ref().is_some_and(|pending| pending.text.is_finished()) {
            self.adopt_summary(&mut shorter, room).await?;
        }
        if self.is_over(&shorter) {
            self.make_fit(&mut shorter, room, step).await?;
        } else if self.is_due(&shorter) {
            let recent = shrink::recent(&shorter, room / 4);
            let trimmed = shrink::trimmed(&shorter, recent, &self.summariser.agent.prompts)?;
            if size(&trimmed) + room / 4 <= size(&shorter) {
                shorter = trimmed;
            // A run of one step would end before its summary did, and waste it.
            } else if step > 1 && !self.has_failed && used(&shorter[..recent]) > room / 3 {
                self.start_summary(&shorter[..recent], room, step);
            }
        }
        if has_unseen_files(history) && !has_unseen_files(&shorter) {
            self.notice(FILES_LEFT_OUT.to_owned()).await?;
        }
        Ok((shorter != history).then(|| shrink::renewed(shorter)))
    }

    /// Summarises all but the last reply, however much room is left.
    pub(crate) async fn on_demand(
        &mut self,
        history: &[record::Kind],
    ) -> Result<Option<History>, AgentError> {
        let older = &history[..shrink::recent(history, 0)];
        let mut shorter = history.to_vec();
        if self.is_needed && latest_reply(older).is_some() {
            let room = self.room(history).unwrap_or(SUMMARY_BYTES.end() * 8);
            // Nothing forces this, so a failure leaves the conversation as it is.
            let text = self.summariser.write(older, summary_bytes(room), room, 0).await?;
            let prompts = &self.summariser.agent.prompts;
            shorter = shrink::summarised(history, older.len(), &text, room, prompts)?;
        }
        if size(&shorter) >= size(history) {
            self.notice("The conversation is too short to gain from a summary.".to_owned()).await?;
            return Ok(None);
        }
        self.announce(history, &shorter).await?;
        Ok(Some(shrink::renewed(shorter)))
    }

    /// Gives up more at each turn, and stops as soon as the history fits.
    async fn make_fit(
        &mut self,
        history: &mut History,
        room: usize,
        step: u32,
    ) -> Result<(), AgentError> {
        let prompts = self.summariser.agent.prompts.clone();
        let shrunk = |history: &[record::Kind]| {
            let recent = shrink::recent(history, room / 4);
            let mut history = shrink::trimmed(history, recent, &prompts)?;
            shrink::cut_to(&mut history[recent..], room / 2, &prompts)?;
            Ok::<_, AgentError>((history, recent))
        };
        for spares_recent in [true, false] {
            let (trimmed, recent) = shrunk(history)?;
            let older = if spares_recent { &history[..recent] } else { &history[..] };
            let is_unaided = self.pending.is_none();
            // A fit that is tight would need another compaction at the next step.
            let is_tight = used(&trimmed) > room / 4 * 3 && spares_recent && !self.has_failed;
            if is_unaided && latest_reply(older).is_some() && (is_tight || self.is_over(&trimmed)) {
                self.start_summary(older, room, step);
            }
            if !self.is_over(&trimmed) {
                *history = trimmed;
                return Ok(());
            }
            self.adopt_summary(history, room).await?;
        }
        *history = shrunk(history)?.0;
        Ok(())
    }

    fn start_summary(&mut self, older: &[record::Kind], room: usize, step: u32) {
        let (summariser, older) = (self.summariser.clone(), older.to_vec());
        let covers = older.len();
        let writing =
            async move { summariser.write(&older, summary_bytes(room), room, step).await };
        self.pending =
            Some(Pending { covers, text: AbortOnDropHandle::new(tokio::spawn(writing)) });
    }

    /// Waits for the summary that is being written, if there is one.
    async fn adopt_summary(
        &mut self,
        history: &mut History,
        room: usize,
    ) -> Result<(), AgentError> {
        let Some(Pending { covers, text }) = self.pending.take() else { return Ok(()) };
        let text = match text.map(|ended| ended.unwrap_or(Err(AgentError::NoReply))).await {
            Ok(text) => text,
            Err(error @ (AgentError::TooManySteps(_) | AgentError::TooCostly { .. })) => {
                return Err(error);
            }
            // While the history fits, nothing need be lost: the pool may be back by the time it doesn't.
            Err(_) if !self.is_over(history) => {
                self.has_failed = true;
                return Ok(());
            }
            Err(error) => {
                let notice =
                    format!("A list of calls stands in for a summary that failed: {error}");
                self.notice(notice).await?;
                summary::digest(&history[..covers], summary_bytes(room))
            }
        };
        let shorter =
            shrink::summarised(history, covers, &text, room, &self.summariser.agent.prompts)?;
        self.announce(history, &shorter).await?;
        (*history, self.has_failed) = (shorter, false);
        Ok(())
    }

    async fn announce(&self, old: &[record::Kind], new: &[record::Kind]) -> Result<(), AgentError> {
        let [old, new] = [old, new].map(|history| self.tokens(history).next_multiple_of(100));
        self.notice(format!("Summarised earlier steps: about {old} tokens became {new}.")).await
    }

    async fn notice(&self, text: String) -> Result<(), AgentError> {
        send(&self.summariser.reporter.client, Outgoing::Notice(text)).await
    }

    /// The bytes that a request has for what can be compacted.
    fn room(&self, history: &[record::Kind]) -> Option<usize> {
        let limit = self.window.limit().filter(|_| self.is_needed)?;
        Some(limit.saturating_sub(fixed_size(history)).max(LEAST_ROOM))
    }
}

fn used(history: &[record::Kind]) -> usize {
    size(history).saturating_sub(fixed_size(history))
}

/// Whether files came with a message that the model has yet to answer.
fn has_unseen_files(history: &[record::Kind]) -> bool {
    let unanswered = history.iter().rev().take_while(|it| !matches!(it, record::Kind::Reply(_)));
    unanswered.filter_map(record::Kind::task).any(|task| !task.open_files.is_empty())
}

fn summary_bytes(room: usize) -> usize {
    (room / 8).clamp(*SUMMARY_BYTES.start(), *SUMMARY_BYTES.end())
}
