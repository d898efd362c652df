//! How other threads reach the conversation: they post work for the one thread that draws.
//!
//! So a run never waits for the terminal.

use std::sync::mpsc::{Receiver, Sender, channel};

use ibeam_client::{Event, Frontend};
use ibeam_tools::{Answer, Preview, Question};

use super::Chat;
use super::approval::Approval;
use crate::terminal::describe_progress;

pub type Letter = Box<dyn FnOnce(&mut Chat) + Send>;

#[derive(Clone)]
pub struct Mailbox(Sender<Letter>);

impl Mailbox {
    pub fn new() -> (Self, Receiver<Letter>) {
        let (sender, receiver) = channel();
        (Self(sender), receiver)
    }

    pub(super) fn post(&self, work: impl FnOnce(&mut Chat) + Send + 'static) {
        // Once the conversation is closed, there is nobody to tell.
        let _ = self.0.send(Box::new(work));
    }

    fn post_text(&self, text: &str, work: impl FnOnce(&mut Chat, &str) + Send + 'static) {
        let text = text.to_owned();
        self.post(move |chat| work(chat, &text));
    }
}

impl Frontend for Mailbox {
    fn show(&self, event: Event<'_>) {
        match event {
            Event::Model { choice, .. } => {
                let choice = choice.clone();
                self.post(|chat| chat.model_chosen(choice));
            }
            Event::Notice(text) => self.post_text(text, Chat::notice),
            Event::Progress { label, done, total, in_bytes } => {
                let progress = describe_progress(label, done, total, in_bytes);
                self.post(move |chat| chat.feed.progress = Some(progress));
            }
            Event::Text(text) => self.post_text(text, |chat, text| chat.feed.text(text)),
            Event::Restart { dropped_text: "" } => {}
            Event::Restart { .. } => self.post(|chat| chat.feed.restart()),
            Event::ToolStarted(call) => {
                let call = call.clone();
                self.post(move |chat| chat.tool_started(&call));
            }
            Event::Diff(Preview { path, diff, .. }) => {
                let path = path.to_owned();
                self.post_text(diff, move |chat, diff| chat.feed.diff(&path, diff));
            }
            Event::ToolOutput { call_id, text } => {
                let id = call_id.to_owned();
                self.post_text(text, move |chat, text| chat.feed.tool_output(&id, text));
            }
            Event::ToolFinished(result) => {
                let result = result.clone();
                self.post(move |chat| chat.feed.tool_finished(&result));
            }
            Event::Usage { usage, dollars, window_tokens } => {
                self.post(move |chat| chat.meter.add(usage, dollars, window_tokens));
            }
            Event::Todos(todos) => {
                let todos = todos.to_vec();
                self.post(move |chat| chat.feed.todos = todos);
            }
            Event::Steered(text) => self.post_text(text, Chat::steered),
        }
    }

    fn ask(&self, question: &Question) -> Answer {
        let (reply, answer) = channel();
        let approval = Approval::new(question, reply);
        self.post(|chat| chat.ask(approval));
        answer.recv().unwrap_or(Answer::None)
    }

    fn withdraw_questions(&self) {
        self.post(|chat| chat.approvals.clear());
    }
}
