//! Follows a run: counts what a report needs, and writes a log for a person.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ibeam_client::{Event, Frontend};
use ibeam_protocol::tools::Tool;
use ibeam_tools::{Answer, Question};
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::Sample;

const LOGGED_RESULT_BYTES: usize = 2000;

pub(crate) struct Witness {
    user: Arc<dyn Frontend>,
    seen: Mutex<Seen>,
    /// When the model was ready, so that no sample pays for its download.
    began: SetOnce<Instant>,
}

#[derive(Default)]
struct Seen {
    sample: Sample,
    log: String,
    /// The ids of those that await their results.
    edits: HashSet<String>,
}

impl Witness {
    pub fn new(user: Arc<dyn Frontend>) -> Self {
        Self { user, seen: Mutex::default(), began: SetOnce::new() }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.get().map(Instant::elapsed).unwrap_or_default()
    }

    pub async fn outlasts(&self, limit: Duration) {
        tokio::time::sleep_until(*self.began.wait().await + limit).await;
    }

    pub fn note(&self, text: &str) {
        self.seen.lock().log += text;
    }

    /// A sample with its counts, and the log.
    pub fn take(&self) -> (Sample, String) {
        let Seen { sample, log, .. } = std::mem::take(&mut *self.seen.lock());
        (sample, log)
    }
}

impl Frontend for Witness {
    fn show(&self, event: Event<'_>) {
        let Seen { sample, log, edits } = &mut *self.seen.lock();
        match event {
            Event::Model { choice, .. } => {
                if self.began.set(Instant::now()).is_ok() {
                    sample.model.clone_from(&choice.model);
                }
                sample.models.insert(choice.model.clone());
                self.user.show(event);
            }
            Event::Progress { in_bytes: true, .. } => self.user.show(event),
            Event::Text(text) => *log += text,
            Event::Notice(notice) => *log += &format!("\n[{notice}]\n"),
            Event::Diff(preview) => *log += preview.diff,
            Event::ToolStarted(call) => {
                let tool = Tool::parse(call);
                sample.calls += 1;
                sample.valid_calls += u32::from(tool.is_ok());
                if tool.is_ok_and(|tool| tool.written_path().is_some()) {
                    sample.edits += 1;
                    edits.insert(call.id.clone());
                }
                *log += &format!("\n> {} {}\n", call.name, call.arguments);
            }
            Event::ToolFinished(result) => {
                sample.failed_edits += u32::from(edits.remove(&result.call_id) && result.is_error);
                let start = &result.text[..result.text.floor_char_boundary(LOGGED_RESULT_BYTES)];
                log.extend(start.lines().map(|line| format!("  {line}\n")));
            }
            Event::Usage { usage, dollars, .. } => {
                sample.input_tokens += usage.input_tokens;
                sample.output_tokens += usage.output_tokens;
                sample.dollars += dollars;
            }
            _ => {}
        }
    }

    fn ask(&self, _: &Question) -> Answer {
        Answer::None
    }
}
