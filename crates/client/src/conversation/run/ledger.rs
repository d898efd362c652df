//! What a run has spent, in time and money, over all of its streams. It holds no content.

use std::collections::HashMap;
use std::time::Instant;

use ibeam_protocol::agent::{ModelCall, Span, SpanKind, Spending, ToolTiming};
use parking_lot::Mutex;

use crate::conversation::Trace;

pub(in crate::conversation) struct Ledger {
    started: Instant,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    spans: Vec<Span>,
    model_calls: Vec<ModelCall>,
    tool_calls: Vec<ToolTiming>,
    /// The main agent's, from 1.
    step: u32,
    dollars: f64,
}

/// One stream's part. A server counts steps, calls and time from its stream's start.
pub(super) struct Page {
    /// Empty for the main agent.
    parent_call_id: String,
    start_micros: u64,
    earlier_steps: u32,
    /// Where the ledger has each of its calls, by their numbers.
    positions: HashMap<u32, usize>,
    dollars: f64,
}

impl Ledger {
    pub(in crate::conversation) fn new(started: Instant) -> Self {
        Self { started, book: Mutex::default() }
    }

    /// For the main agent, the time that no span covers yet goes to `gap`.
    pub(super) fn open_page(&self, parent_call_id: &str, gap: SpanKind) -> Page {
        let (start_micros, mut book) = (self.micros_until(Instant::now()), self.book.lock());
        if parent_call_id.is_empty() {
            fill(&mut book.spans, gap, start_micros);
        }
        let (parent_call_id, positions) = (parent_call_id.to_owned(), HashMap::new());
        Page { parent_call_id, start_micros, earlier_steps: book.step, positions, dollars: 0.0 }
    }

    /// All that the server at the other end of this stream does not know of.
    pub(super) fn elsewhere(&self, page: &Page) -> Spending {
        let book = self.book.lock();
        let model_calls = (book.model_calls.len() - page.positions.len()) as u32;
        Spending { model_calls, dollars: (book.dollars - page.dollars).max(0.0) }
    }

    /// The main agent's reply for this step has come to its end, or one of its calls has come.
    pub(super) fn reach_step(&self, page: &Page, step: u32) {
        if page.parent_call_id.is_empty() {
            self.book.lock().step = page.earlier_steps + step;
        }
    }

    /// A sub-agent's time is all in its `explore` call.
    pub(super) fn add_span(&self, page: &Page, span: Span) {
        if page.parent_call_id.is_empty() {
            self.book.lock().spans.push(Span { step: page.earlier_steps + span.step, ..span });
        }
    }

    /// Replaces what was last heard of the same call.
    pub(super) fn add_model_call(&self, page: &mut Page, mut call: ModelCall) {
        let mut book = self.book.lock();
        let position = *page.positions.entry(call.number).or_insert(book.model_calls.len());
        if position == book.model_calls.len() {
            book.model_calls.push(ModelCall::default());
        }
        call.number = position as u32 + 1;
        call.step = page.earlier_steps + if page.parent_call_id.is_empty() { call.step } else { 0 };
        call.start_micros += page.start_micros;
        call.parent_call_id.clone_from(&page.parent_call_id);
        let more = call.dollars - book.model_calls[position].dollars;
        book.model_calls[position] = call;
        book.dollars += more;
        page.dollars += more;
    }

    pub(in crate::conversation) fn add_merge(&self, dollars: f64) {
        self.book.lock().dollars += dollars;
    }

    pub(in crate::conversation) fn add_tool(&self, began: Instant, timing: ToolTiming) {
        let (start_micros, micros) = (self.micros_until(began), began.elapsed().as_micros() as u64);
        let mut book = self.book.lock();
        let step = book.step;
        book.tool_calls.push(ToolTiming { step, start_micros, micros, ..timing });
    }

    /// What neither side measured was the first and last message's journey, or a step that was cut
    /// off.
    pub(super) fn trace(&self, last_token: Option<Instant>) -> Trace {
        let ttlt_micros = self.micros_until(last_token.unwrap_or_else(Instant::now));
        let (finished, book) = (last_token.is_some(), self.book.lock());
        let mut spans = book.spans.clone();
        fill(
            &mut spans,
            if finished { SpanKind::Network } else { SpanKind::Unspecified },
            ttlt_micros,
        );
        Trace {
            finished,
            ttlt_micros,
            spans,
            model_calls: book.model_calls.clone(),
            tool_calls: book.tool_calls.clone(),
        }
    }

    fn micros_until(&self, instant: Instant) -> u64 {
        instant.saturating_duration_since(self.started).as_micros() as u64
    }
}

/// Makes the spans add up to `total`.
fn fill(spans: &mut Vec<Span>, kind: SpanKind, total: u64) {
    let micros = spans.iter().fold(total, |rest, span| rest.saturating_sub(span.micros));
    spans.push(Span { kind: kind.into(), micros, ..Span::default() });
}
