//! Where the wanted part of a reply begins and ends, however the reply is cut into pieces.
//!
//! Servers are told the stops too, but some take only a few, and none knows of the rest.

use super::Written;
use crate::Finish;

/// Generous, since it only has to stop a model that will not stop itself.
const BYTES_PER_TOKEN: usize = 16;
/// Room for what a chat model says before it begins.
const SPARE_BYTES: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct Bounds<'a> {
    /// All up to the end of this is left out. A reply that lacks it counts as cut short.
    pub start: Option<&'a str>,
    /// None is empty.
    pub stop: &'a [String],
    /// Whether to stop at the first line end that follows some text.
    pub one_line: bool,
}

pub struct Cutter<'a> {
    bounds: Bounds<'a>,
    /// What may be the beginning of a stop, or has come before the start.
    held: String,
    has_text: bool,
    seen: usize,
    most: usize,
}

impl<'a> Cutter<'a> {
    pub fn new(bounds: Bounds<'a>) -> Self {
        Self { bounds, held: String::new(), has_text: false, seen: 0, most: usize::MAX }
    }

    /// For a model that is not told its limit.
    pub fn allow(&mut self, tokens: u32) {
        self.most = tokens as usize * BYTES_PER_TOKEN + SPARE_BYTES;
    }

    pub fn bytes_seen(&self) -> usize {
        self.seen
    }

    /// `finish` is the model's, if this is the last of its text.
    pub fn push(&mut self, text: &str, finish: Option<Finish>) -> Written {
        self.held.push_str(text);
        self.seen += text.len();
        let finish = finish.or((self.seen > self.most).then_some(Finish::Length));
        if let Some(start) = self.bounds.start {
            let Some(at) = self.held.find(start) else {
                return Written { finish: finish.map(|_| Finish::Length), ..Written::default() };
            };
            self.held.drain(..at + start.len());
            self.bounds.start = None;
        }
        let stops = self.bounds.stop.iter().filter_map(|stop| self.held.find(stop));
        let (end, finish) = match stops.chain(self.line_end()).min() {
            Some(end) => (end, Some(Finish::Stop)),
            None if finish.is_some() => (self.held.len(), finish),
            None => (self.doubtful_from(), None),
        };
        let text: String = self.held.drain(..end).collect();
        self.has_text |= !text.trim().is_empty();
        Written { text, finish, scores: Vec::new() }
    }

    fn line_end(&self) -> Option<usize> {
        let blank = if self.has_text { 0 } else { self.held.len() - self.held.trim_start().len() };
        self.held[blank..].find('\n').filter(|_| self.bounds.one_line).map(|at| blank + at)
    }

    fn doubtful_from(&self) -> usize {
        let may_begin_stop =
            |&at: &usize| self.bounds.stop.iter().any(|stop| stop.starts_with(&self.held[at..]));
        self.held.char_indices().map(|(at, _)| at).find(may_begin_stop).unwrap_or(self.held.len())
    }
}
