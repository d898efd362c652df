//! Tells a run's log what its agents and commands do.

use std::sync::Arc;

use ibeam_client::conversation::describe::{describe_call, notes_of};
use ibeam_client::{Event, Frontend};
use ibeam_runs::records::LogLine;
use ibeam_runs::{Credentials, Run, unix_millis};
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;

const MAX_LINE_BYTES: usize = 8000;
/// Between two batches. A flood, or a long outage, loses the lines past it.
const MAX_WAITING: usize = 2000;

pub(crate) struct Log {
    run: Run,
    credentials: Credentials,
    waiting: Mutex<Vec<LogLine>>,
}

impl Log {
    pub fn new(run: Run, credentials: Credentials) -> Self {
        Self { run, credentials, waiting: Mutex::default() }
    }

    pub fn say(&self, source: &str, text: &str) {
        let mut text = text.trim().to_owned();
        self.credentials.scrub(&mut text);
        text.truncate(text.floor_char_boundary(MAX_LINE_BYTES));
        let mut waiting = self.waiting.lock();
        if !text.is_empty() && waiting.len() < MAX_WAITING {
            waiting.push(LogLine { unix_millis: unix_millis(), source: source.to_owned(), text });
        }
    }

    /// No job fails for its log.
    pub async fn flush(&self) {
        let lines = std::mem::take(&mut *self.waiting.lock());
        if !lines.is_empty() && self.run.add_to_log(&lines).await.is_err() {
            self.waiting.lock().extend(lines);
        }
    }
}

/// Stands where a person would, for one agent.
pub(crate) struct Narrator {
    log: Arc<Log>,
    source: String,
    unsaid: Mutex<String>,
    model: Mutex<String>,
}

impl Narrator {
    pub fn new(log: Arc<Log>, source: String) -> Self {
        Self { log, source, unsaid: Mutex::default(), model: Mutex::default() }
    }

    /// Whatever the model has written comes first.
    pub fn say(&self, text: &str) {
        let written = std::mem::take(&mut *self.unsaid.lock());
        self.log.say(&self.source, &written);
        self.log.say(&self.source, text);
    }

    /// The one that answered last.
    pub fn model(&self) -> String {
        self.model.lock().clone()
    }
}

impl Frontend for Narrator {
    fn show(&self, event: Event<'_>) {
        match event {
            Event::Text(text) => self.unsaid.lock().push_str(text),
            Event::Restart { .. } => self.unsaid.lock().clear(),
            Event::Notice(text) => self.say(text),
            Event::Model { choice, .. } => {
                let earlier = std::mem::replace(&mut *self.model.lock(), choice.model.clone());
                if earlier != choice.model {
                    self.say(&format!("The model is {}.", choice.model));
                }
            }
            Event::ToolStarted(call) => {
                let (verb, subject) = describe_call(call);
                self.say(&format!("{verb} {subject}"));
            }
            Event::ToolFinished(result) if result.is_error => self.say(&result.text),
            Event::ToolFinished(result) => self.say(&notes_of(&result.text).join(" ")),
            _ => {}
        }
    }

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}
