//! Splits a model's bytes into text and tool calls, as they arrive.
//!
//! The result does not depend on where the bytes were cut. Text holds whole characters only, and
//! no part of a stop sequence. A call comes out whole or not at all.

use crate::prompt::{CALL_CLOSE, CALL_OPEN, Call};

#[derive(Debug, PartialEq)]
pub enum Part {
    Text(String),
    Call(Call),
}

/// Whether the reply may hold calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calls {
    Never,
    Possible,
    /// The prompt ends with a call's opening tag.
    Opened,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Text,
    InCall,
    BetweenCalls,
    Stopped,
}

pub struct ReplyParser {
    stops: Vec<String>,
    finds_calls: bool,
    is_one_line: bool,
    has_text: bool,
    state: State,
    /// The start of a character whose other bytes have yet to come.
    undecoded: Vec<u8>,
    held: String,
}

impl ReplyParser {
    pub fn new(mut stops: Vec<String>, calls: Calls) -> Self {
        stops.retain(|stop| !stop.is_empty());
        let state = if calls == Calls::Opened { State::InCall } else { State::Text };
        let finds_calls = calls != Calls::Never;
        Self {
            stops,
            finds_calls,
            is_one_line: false,
            has_text: false,
            state,
            undecoded: Vec::new(),
            held: String::new(),
        }
    }

    /// Also stops at the first line end that follows more than blanks.
    pub fn stop_after_one_line(&mut self) {
        self.is_one_line = true;
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<Part> {
        self.undecoded.extend_from_slice(bytes);
        let whole = self.undecoded.len() - unfinished_character(&self.undecoded);
        let text = String::from_utf8_lossy(&self.undecoded[..whole]).into_owned();
        self.undecoded.drain(..whole);

        let mut parts = Vec::new();
        for character in text.chars() {
            match self.advance(character) {
                Some(Part::Text(text)) if text.is_empty() => {}
                part => parts.extend(part),
            }
        }
        if self.state == State::Text {
            let settled = self.held.len() - self.undecided();
            if settled > 0 {
                parts.push(Part::Text(self.held.drain(..settled).collect()));
            }
        }
        parts
    }

    /// Whether a stop sequence has ended the reply.
    pub fn is_stopped(&self) -> bool {
        self.state == State::Stopped
    }

    pub fn is_in_call(&self) -> bool {
        self.state == State::InCall
    }

    /// The text that was held back. An unfinished call or character is dropped.
    pub fn finish(&mut self) -> Option<Part> {
        let held = std::mem::take(&mut self.held);
        (self.state == State::Text && !held.is_empty()).then_some(Part::Text(held))
    }

    fn advance(&mut self, character: char) -> Option<Part> {
        self.held.push(character);
        self.has_text |= !character.is_whitespace();
        let held = &self.held;
        let (part, next) = match self.state {
            State::Text => match held.strip_suffix(CALL_OPEN).filter(|_| self.finds_calls) {
                Some(text) => (Some(Part::Text(text.trim_end().to_owned())), State::InCall),
                None => {
                    let before_stop = self.stops.iter().filter_map(|stop| held.strip_suffix(stop));
                    let line =
                        held.strip_suffix('\n').filter(|_| self.is_one_line && self.has_text);
                    let text = before_stop.chain(line).min_by_key(|text| text.len())?;
                    (Some(Part::Text(text.to_owned())), State::Stopped)
                }
            },
            // The closing tag may also occur inside a string, where what precedes it isn't JSON.
            State::InCall => {
                let call = serde_json::from_str(held.strip_suffix(CALL_CLOSE)?).ok()?;
                (Some(Part::Call(call)), State::BetweenCalls)
            }
            State::BetweenCalls if held.ends_with(CALL_OPEN) => (None, State::InCall),
            State::BetweenCalls | State::Stopped => return None,
        };
        self.held.clear();
        self.state = next;
        part
    }

    /// How many held bytes may yet turn out to be a stop sequence, or a call and the space before.
    fn undecided(&self) -> usize {
        let stop = self.stops.iter().map(|stop| overlap(&self.held, stop)).max().unwrap_or(0);
        if !self.finds_calls {
            return stop;
        }
        let before_call = &self.held[..self.held.len() - overlap(&self.held, CALL_OPEN)];
        stop.max(self.held.len() - before_call.trim_end().len())
    }
}

/// The length of the longest end of `text` that begins `marker`.
fn overlap(text: &str, marker: &str) -> usize {
    let fits = |&length: &usize| text.as_bytes().ends_with(&marker.as_bytes()[..length]);
    (1..=marker.len().min(text.len())).rev().find(fits).unwrap_or(0)
}

fn unfinished_character(bytes: &[u8]) -> usize {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let may_continue = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    if may_continue { tail.len() } else { 0 }
}
