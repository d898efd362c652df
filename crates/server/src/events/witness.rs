//! Follows both directions of a conversation's stream, and records its run and its edits.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use ibeam_protocol::agent::client_message::Kind as Incoming;
use ibeam_protocol::agent::server_message::Kind as Outgoing;
use ibeam_protocol::agent::{SpanKind, ToolOutcome};
use parking_lot::Mutex;

use super::facts::{Fact, Run, Span};
use crate::caller::Member;

const EDITING_TOOLS: [&str; 4] = ["replace_text", "edit_file", "write_file", "delete_file"];
/// A longer run keeps its first ones.
const MOST_SPANS: usize = 500;

/// The run is recorded when this is dropped.
pub(crate) struct Witness {
    member: Arc<Member>,
    began: Instant,
    run: Mutex<Run>,
    /// The ids of those that await their results.
    edits: Mutex<HashSet<String>>,
}

impl Witness {
    pub(crate) fn new(member: Arc<Member>, is_background: bool) -> Self {
        let run = Mutex::new(Run { is_background, ..Run::default() });
        Self { member, began: Instant::now(), run, edits: Mutex::default() }
    }

    pub(crate) fn hear(&self, message: &Incoming) {
        if let Incoming::Outcome(ToolOutcome { result: Some(result), user_micros, .. }) = message
            && self.edits.lock().remove(&result.call_id)
        {
            let was_asked = *user_micros > 0;
            let outcome = match result.is_error {
                false => "applied",
                true if was_asked => "declined",
                true => "failed",
            };
            self.member.record(Fact::Edit { outcome, was_asked });
        }
    }

    pub(crate) fn see(&self, message: &Outgoing) {
        match message {
            Outgoing::Call(call) if EDITING_TOOLS.contains(&call.name.as_str()) => {
                self.edits.lock().insert(call.id.clone());
            }
            Outgoing::Span(span) => {
                let mut run = self.run.lock();
                run.user_micros += if span.kind() == SpanKind::User { span.micros } else { 0 };
                if run.spans.len() < MOST_SPANS {
                    let kind = span.kind().as_str_name().trim_start_matches("SPAN_KIND_");
                    let (kind, step, micros) = (kind.to_lowercase(), span.step, span.micros);
                    run.spans.push(Span { kind, step, micros });
                }
            }
            Outgoing::Done(_) => {
                let mut run = self.run.lock();
                (run.finished, run.ttlt_micros) = (true, self.began.elapsed().as_micros() as u64);
            }
            _ => {}
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let mut run = std::mem::take(self.run.get_mut());
        if !run.finished {
            run.ttlt_micros = self.began.elapsed().as_micros() as u64;
        }
        self.member.record(Fact::Run(run));
    }
}
