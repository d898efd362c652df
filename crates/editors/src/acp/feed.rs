//! Turns a conversation's events into a session's updates.

use std::collections::{HashMap, HashSet};

use agent_client_protocol::v1::schema::{
    self, ContentChunk, Cost, Notice, NoticeSeverity, Plan, PlanEntry, PlanEntryPriority,
    PlanEntryStatus, SessionId, SessionNotification, SessionUpdate, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, UsageUpdate,
};
use ibeam_client::conversation::Meter;
use ibeam_client::conversation::describe::{describe_model, remote_host};
use ibeam_client::{Event, Frontend};
use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::{Todo, TodoStatus};
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::calls::Call;
use super::peer::{Names, Peer, meta};

const CUT_SHORT: &str = "The turn ended before this did.";

pub(super) struct Feed {
    pub peer: Peer,
    pub id: SessionId,
    pub names: Names,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Those under way.
    pub calls: HashMap<String, Call>,
    /// Cancelled when questions can no longer be answered.
    pub questions: CancellationToken,
    pub meter: Meter,
    prose: Prose,
    /// Sub-agents and searches would give the same ones again.
    notices: HashSet<String>,
    announced: Option<(String, String)>,
    /// The id and title of the entry that stands for a long step.
    progress: Option<(String, String)>,
}

/// Where the agent's text has got to. Editors join chunks until something else comes between.
#[derive(Default, PartialEq)]
enum Prose {
    #[default]
    None,
    Flowing,
    Ended,
}

impl Feed {
    pub fn new(peer: Peer, id: SessionId, names: Names) -> Self {
        Self { peer, id, names, state: Mutex::default() }
    }

    pub fn send(&self, update: SessionUpdate) {
        let notification = SessionNotification::new(self.id.clone(), update);
        // If the editor has gone, this process is about to end.
        let _ = self.peer.connection.send_notification(notification);
    }

    pub fn begin_turn(&self, cancelled: &CancellationToken) {
        let mut state = self.state.lock();
        (state.questions, state.prose) = (cancelled.child_token(), Prose::None);
        state.notices.clear();
    }

    /// Leaves nothing spinning.
    pub fn end_turn(&self) {
        let mut state = self.state.lock();
        state.questions.cancel();
        self.end_progress(&mut state);
        for (id, call) in state.calls.drain() {
            let result = ToolCall { id, ..ToolCall::default() }.failure(CUT_SHORT);
            self.send(SessionUpdate::ToolCallUpdate(call.finish(&result)));
        }
    }

    /// A paragraph of ibeam's own.
    pub fn say(&self, text: &str) {
        self.paragraph(&mut self.state.lock(), text);
    }

    pub fn end_reply(&self) {
        self.state.lock().end_prose();
    }

    /// `checkpoint` is a prompt's number. A steer has none.
    pub fn user_said(&self, text: &str, checkpoint: Option<usize>) {
        self.state.lock().prose = Prose::None;
        let meta = checkpoint.map(|number| meta(json!({ "checkpoint": number })));
        self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.into()).meta(meta)));
    }

    pub fn show_usage(&self, meter: Meter) {
        if let Some((used, size)) = meter.context {
            let cost = (meter.dollars > 0.0).then(|| Cost::new(meter.dollars, "USD"));
            self.send(SessionUpdate::UsageUpdate(UsageUpdate::new(used, size).cost(cost)));
        }
        let usage = json!({
            "sessionId": self.id,
            "inputTokens": meter.input,
            "outputTokens": meter.output,
            "dollars": meter.dollars,
            "contextPercent": meter.percent(),
        });
        self.peer.extend("_ibeam/usage", usage);
    }

    fn text(&self, state: &mut State, text: &str) {
        let gap = if state.prose == Prose::Ended { "\n\n" } else { "" };
        state.prose = Prose::Flowing;
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new([gap, text].concat().into())));
    }

    fn paragraph(&self, state: &mut State, text: &str) {
        state.end_prose();
        self.text(state, text);
        state.end_prose();
    }

    fn notice(&self, state: &mut State, text: &str) {
        if self.peer.shows_notices() {
            self.send(SessionUpdate::Notice(Notice::new(NoticeSeverity::Info, text)));
        } else {
            self.paragraph(state, &format!("> {}", plain(text).replace('\n', "\n> ")));
        }
    }

    fn announce(&self, state: &mut State, choice: &ModelChoice, server: Option<&str>) {
        let now = (choice.model.clone(), choice.remote_host.clone());
        if state.announced.replace(now.clone()) == Some(now) {
            return;
        }
        let description = describe_model(choice, server);
        if !self.peer.has_extensions() {
            return self.notice(state, &format!("Using {description}"));
        }
        let model = json!({
            "sessionId": self.id,
            "model": choice.model,
            "remoteHost": remote_host(choice),
            "description": description,
        });
        self.peer.extend("_ibeam/model", model);
    }

    /// The standard has no progress, and a model's download takes minutes, so it is shown as a call.
    fn progress(&self, state: &mut State, label: &str, done: u64, total: u64) {
        let percent = done.saturating_mul(100).checked_div(total);
        let title = percent.map_or(label.to_owned(), |percent| format!("{label}, {percent}%"));
        match &mut state.progress {
            Some((_, shown)) if *shown == title => {}
            Some((id, shown)) => {
                shown.clone_from(&title);
                let update =
                    ToolCallUpdate::new(id.clone(), ToolCallUpdateFields::new().title(title));
                self.send(SessionUpdate::ToolCallUpdate(update));
            }
            None => state.progress = Some((self.begin_own_call(state, &title), title)),
        }
    }

    fn end_progress(&self, state: &mut State) {
        if let Some((id, _)) = state.progress.take() {
            self.end_own_call(id, ToolCallStatus::Completed);
        }
    }

    /// An entry for something that ibeam does, not the model. Returns its id.
    pub fn begin_own_call(&self, state: &mut State, title: &str) -> String {
        let id = format!("ibeam-{:x}", fastrand::u64(..));
        state.prose = Prose::None;
        let call = schema::ToolCall::new(id.clone(), title).status(ToolCallStatus::InProgress);
        self.send(SessionUpdate::ToolCall(call));
        id
    }

    pub fn end_own_call(&self, id: String, status: ToolCallStatus) {
        let update = ToolCallUpdate::new(id, ToolCallUpdateFields::new().status(status));
        self.send(SessionUpdate::ToolCallUpdate(update));
    }

    fn update_call(&self, update: Option<ToolCallUpdate>) {
        update.into_iter().for_each(|update| self.send(SessionUpdate::ToolCallUpdate(update)));
    }
}

impl State {
    fn end_prose(&mut self) {
        if self.prose == Prose::Flowing {
            self.prose = Prose::Ended;
        }
    }
}

impl Frontend for Feed {
    fn show(&self, event: Event<'_>) {
        let state = &mut *self.state.lock();
        if !matches!(event, Event::Progress { .. }) {
            self.end_progress(state);
        }
        match event {
            Event::Model { choice, server } => self.announce(state, choice, server),
            Event::Notice(text) => {
                if state.notices.insert(text.to_owned()) {
                    self.notice(state, text);
                }
            }
            Event::Progress { label, done, total, in_bytes } if self.peer.has_extensions() => {
                let progress = json!({
                    "sessionId": self.id,
                    "label": label,
                    "done": done,
                    "total": total,
                    "inBytes": in_bytes,
                });
                self.peer.extend("_ibeam/progress", progress);
            }
            // A task waits only a second for indexing, which is not worth an entry.
            Event::Progress { in_bytes: false, .. } => {}
            Event::Progress { label, done, total, .. } => self.progress(state, label, done, total),
            Event::Text(text) => self.text(state, text),
            Event::Restart { dropped_text: "" } => {}
            Event::Restart { dropped_text } if self.peer.has_extensions() => {
                let restart = json!({ "sessionId": self.id, "droppedText": dropped_text });
                self.peer.extend("_ibeam/restart", restart);
            }
            Event::Restart { .. } => self.paragraph(state, "> That reply broke off. Asking again."),
            Event::ToolStarted(call) => {
                if let Some((begun, shown)) = Call::begin(call, &self.names) {
                    state.prose = Prose::None;
                    state.calls.insert(call.id.clone(), begun);
                    self.send(SessionUpdate::ToolCall(shown));
                }
            }
            Event::Diff(preview) => self.update_call(
                state.calls.get_mut(preview.call_id).map(|it| it.add_diff(preview, &self.names)),
            ),
            Event::ToolOutput { call_id, text } => {
                self.update_call(state.calls.get_mut(call_id).map(|call| call.add_output(text)))
            }
            Event::ToolFinished(result) => {
                self.update_call(state.calls.remove(&result.call_id).map(|it| it.finish(result)))
            }
            Event::Usage { usage, dollars, window_tokens } => {
                state.end_prose();
                state.meter.add(usage, dollars, window_tokens);
                self.show_usage(state.meter);
            }
            Event::Todos(todos) => {
                self.send(SessionUpdate::Plan(Plan::new(todos.iter().map(entry_of).collect())))
            }
            Event::Steered(text) => {
                state.prose = Prose::None;
                self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.into())));
            }
        }
    }

    fn ask(&self, question: &Question) -> Answer {
        self.request_permission(question)
    }

    fn withdraw_questions(&self) {
        self.state.lock().questions.cancel();
    }
}

fn entry_of(todo: &Todo) -> PlanEntry {
    let status = match todo.status {
        TodoStatus::Pending => PlanEntryStatus::Pending,
        TodoStatus::InProgress => PlanEntryStatus::InProgress,
        TodoStatus::Done => PlanEntryStatus::Completed,
    };
    PlanEntry::new(&todo.text, PlanEntryPriority::Medium, status)
}

/// Markdown that shows as this very text, whatever a file in it is called.
pub(super) fn plain(text: &str) -> String {
    let escaped = |character| "\\`*_[]<>&~|#".contains(character).then_some('\\');
    text.chars().flat_map(|character| escaped(character).into_iter().chain([character])).collect()
}
