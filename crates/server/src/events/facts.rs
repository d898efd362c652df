//! What is recorded. This is a stored format, described in `docs/events.md`: fields are only added.
//!
//! Invariant: no field holds text that came from a client or a model.

use ibeam_models::Bill;
use ibeam_protocol::accounts::{Fate, Signals, Suggestion};
use serde::{Deserialize, Serialize};

pub(super) const KINDS: [&str; 5] = ["request", "model_call", RUN, SUGGESTION, "edit"];
pub(super) const RUN: &str = "run";
pub(super) const SUGGESTION: &str = "suggestion";

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Fact {
    Request {
        lane: &'static str,
        route: &'static str,
        outcome: &'static str,
        micros: u64,
    },
    ModelCall {
        deployment: String,
        role: &'static str,
        priority: &'static str,
        outcome: &'static str,
        load: u32,
        queue_micros: u64,
        first_token_micros: Option<u64>,
        last_token_micros: u64,
        input_tokens: u64,
        cached_tokens: u64,
        output_tokens: u64,
        dollars: f64,
    },
    Run(Run),
    Suggestion {
        outcome: &'static str,
        language: &'static str,
        characters: u32,
        lines: u32,
        accepted_characters: u32,
        was_invoked: bool,
        waited_ms: u32,
        shown_ms: u32,
        signals: Option<Signals>,
        one_in: u32,
    },
    Edit {
        outcome: &'static str,
        was_asked: bool,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) finished: bool,
    pub(crate) is_background: bool,
    pub(crate) ttlt_micros: u64,
    /// The part of that which was spent waiting for a person.
    pub(crate) user_micros: u64,
    pub(crate) spans: Vec<Span>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) kind: String,
    pub(crate) step: u32,
    pub(crate) micros: u64,
}

/// One line of an object.
#[derive(Serialize, Deserialize)]
pub(crate) struct Event<Name, What> {
    pub(crate) time_ms: i64,
    pub(crate) team: Name,
    pub(crate) user: Name,
    #[serde(flatten)]
    pub(crate) what: What,
}

impl Fact {
    /// Its place in [`KINDS`].
    pub(super) fn kind(&self) -> usize {
        match self {
            Self::Request { .. } => 0,
            Self::ModelCall { .. } => 1,
            Self::Run(_) => 2,
            Self::Suggestion { .. } => 3,
            Self::Edit { .. } => 4,
        }
    }

    pub(crate) fn of_bill(bill: Bill) -> Self {
        Self::ModelCall {
            deployment: bill.deployment,
            role: bill.role.name(),
            priority: bill.priority.name(),
            outcome: bill.outcome,
            load: bill.load,
            queue_micros: bill.queued.as_micros() as u64,
            first_token_micros: bill.first_token.map(|time| time.as_micros() as u64),
            last_token_micros: bill.last_token.as_micros() as u64,
            input_tokens: bill.usage.input_tokens,
            cached_tokens: bill.usage.cached_tokens,
            output_tokens: bill.usage.output_tokens,
            dollars: bill.dollars,
        }
    }

    pub(crate) fn of_suggestion(it: &Suggestion) -> Self {
        Self::Suggestion {
            outcome: match it.fate() {
                Fate::Accepted => "accepted",
                Fate::PartlyAccepted => "partly_accepted",
                Fate::Typed => "typed",
                Fate::Dismissed | Fate::Unspecified => "dismissed",
            },
            language: ibeam_acceptance::language(&it.language),
            characters: it.characters,
            lines: it.lines,
            accepted_characters: it.accepted_characters,
            was_invoked: it.was_invoked,
            waited_ms: it.waited_ms,
            shown_ms: it.shown_ms,
            signals: it.signals,
            one_in: it.one_in.max(1),
        }
    }
}
