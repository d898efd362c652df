//! All that the command prints and asks. Results go to standard output, the rest to standard error.
//!
//! Invariant: text from a model, a file or a server reaches a terminal with no control characters.

mod describe;
mod events;
mod screen;

use std::collections::HashSet;
use std::io::IsTerminal;

use ibeam_client::{Event, Frontend};
use ibeam_protocol::agent::ModelChoice;
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use rustix::termios::{QueueSelector, tcflush};
use serde_json::{Value, json};

pub use self::describe::{clock, describe_progress};
pub use self::events::DROPPED;
pub use self::screen::printable;
use self::screen::{Screen, Style};
pub use ibeam_client::conversation::describe::{
    describe_call, describe_model, is_command, notes_of,
};

pub struct Terminal {
    /// Whether a run's events are printed as JSON.
    json: bool,
    screen: Mutex<Screen>,
    /// Held while a question is open, so that two never share an answer.
    asking: Mutex<()>,
    /// The model and the host that were named last.
    announced: Mutex<Option<(String, String)>>,
    /// The ids of calls that run a command, whose output is shown as it comes.
    commands: Mutex<HashSet<String>>,
}

impl Terminal {
    pub fn new(json: bool) -> Self {
        let screen = Mutex::new(Screen::new());
        Self {
            json,
            screen,
            asking: Mutex::new(()),
            announced: Mutex::new(None),
            commands: Mutex::default(),
        }
    }

    pub fn print(&self, line: &str) {
        self.screen.lock().result(Style::Plain, &format!("{line}\n"));
    }

    pub fn print_heading(&self, line: &str) {
        self.screen.lock().result(Style::Bold, &format!("{line}\n"));
    }

    /// Exactly these bytes, for a user who asked for a file's.
    pub fn print_bytes(&self, bytes: &[u8]) {
        self.screen.lock().write_output(bytes);
    }

    pub fn print_json(&self, value: &Value) {
        self.screen.lock().json(value);
    }

    pub fn remark(&self, line: &str) {
        self.screen.lock().remark(Style::Dim, line);
    }

    /// `None` if the input has ended.
    pub fn read_line(&self, prompt: &str) -> Option<String> {
        let _asking = self.asking.lock();
        self.read_answer(prompt)
    }

    fn read_answer(&self, prompt: &str) -> Option<String> {
        self.screen.lock().prompt(prompt);
        let line = std::io::stdin().lines().next().and_then(Result::ok);
        self.screen.lock().prompt_answered(line.is_some() && std::io::stdin().is_terminal());
        line.map(|line| line.trim().to_owned())
    }

    pub fn done(&self, conversation: &str, ttlt_ms: u64) {
        if self.json {
            self.print_json(
                &json!({ "type": "done", "conversation": conversation, "ttlt_ms": ttlt_ms }),
            );
        } else {
            self.remark(&format!("{:.1} s, conversation {conversation}", ttlt_ms as f64 / 1000.0));
        }
    }

    pub fn has_output_failed(&self) -> bool {
        self.screen.lock().has_output_failed()
    }

    /// Fails if results could not be written, unless their reader only stopped listening.
    pub fn finish(&self) -> anyhow::Result<()> {
        self.screen.lock().finish()
    }

    pub fn fail(&self, error: &anyhow::Error) {
        let mut screen = self.screen.lock();
        if self.json {
            screen.json(&json!({ "type": "error", "message": format!("{error:#}") }));
        }
        screen.remark(Style::Red, &format!("ibeam: {error:#}"));
        // A tool that is still finishing must not print after the last word.
        screen.close();
    }

    /// To a person, another deployment of the same model on the same host is no news.
    fn is_news(&self, choice: &ModelChoice) -> bool {
        let now = (choice.model.clone(), choice.remote_host.clone());
        self.announced.lock().replace(now.clone()) != Some(now)
    }
}

impl Frontend for Terminal {
    fn show(&self, event: Event<'_>) {
        let mut screen = self.screen.lock();
        if let Some(value) = self.json.then(|| events::to_json(&event)).flatten() {
            return screen.json(&value);
        }
        match event {
            Event::Model { choice, .. } if !self.is_news(choice) => return,
            Event::ToolStarted(call) if is_command(call) => {
                self.commands.lock().insert(call.id.clone());
            }
            Event::ToolFinished(result) if self.commands.lock().remove(&result.call_id) => {
                let notes = notes_of(&result.text);
                if !notes.is_empty() {
                    return screen.remark(Style::Yellow, &format!("  {}", notes.join(" ")));
                }
            }
            _ => {}
        }
        events::draw(&event, &mut screen);
    }

    fn ask(&self, question: &Question) -> Answer {
        // Otherwise `yes | ibeam run` would count as a person.
        if question.needs_person && !std::io::stdin().is_terminal() {
            return Answer::None;
        }
        let _asking = self.asking.lock();
        for line in question.detail.iter().flat_map(|detail| detail.lines()) {
            self.screen.lock().remark(Style::Plain, &format!("  | {line}"));
        }
        // What was typed before the question is no answer to it. A pipe has nothing to discard.
        let _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
        let lasting = question.pattern.as_ref().map(|it| format!(" (or always, never: {it})"));
        let prompt = format!("{} [y/N]{}", question.text, lasting.as_deref().unwrap_or_default());
        match self.read_answer(&prompt).map(|it| it.to_lowercase()).as_deref() {
            Some("y" | "yes") => Answer::Yes,
            Some("always") if lasting.is_some() => Answer::Always,
            Some("never") if lasting.is_some() => Answer::Never,
            Some(_) => Answer::No,
            None => Answer::None,
        }
    }
}
