//! Notices a model that is going round in circles.

use std::collections::HashSet;

use ibeam_protocol::chat::{ToolCall, ToolResult};

const WARN_AFTER: u32 = 2;
const STOP_AFTER: u32 = 4;

/// How much of a reply's end must be one short passage over and over.
const LOOPING_BYTES: usize = 4000;
const LONGEST_PASSAGE: usize = 500;

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Fine,
    Warn,
    Stop,
}

/// Counts steps in a row that only repeated earlier calls and got the same results. That covers
/// longer cycles too, such as making an edit and taking it back.
#[derive(Default)]
pub(crate) struct Repeats {
    seen: HashSet<blake3::Hash>,
    stale_steps: u32,
}

impl Repeats {
    pub(crate) fn is_new(&self, calls: &[ToolCall], results: &[ToolResult]) -> bool {
        signatures(calls, results).any(|signature| !self.seen.contains(&signature))
    }

    pub(crate) fn observe(&mut self, calls: &[ToolCall], results: &[ToolResult]) -> Verdict {
        self.stale_steps = if self.is_new(calls, results) { 0 } else { self.stale_steps + 1 };
        self.seen.extend(signatures(calls, results));
        match self.stale_steps {
            STOP_AFTER.. => Verdict::Stop,
            WARN_AFTER => Verdict::Warn,
            _ => Verdict::Fine,
        }
    }
}

fn signatures<'a>(
    calls: &'a [ToolCall],
    results: &'a [ToolResult],
) -> impl Iterator<Item = blake3::Hash> + 'a {
    calls.iter().zip(results).map(|(call, result)| {
        blake3::hash([&call.name, "\0", &call.arguments, "\0", &result.text].concat().as_bytes())
    })
}

pub(crate) fn ends_in_a_loop(text: &str) -> bool {
    text.as_bytes().last_chunk::<LOOPING_BYTES>().is_some_and(|tail| {
        (1..=LONGEST_PASSAGE).any(|period| tail[period..] == tail[..LOOPING_BYTES - period])
    })
}
