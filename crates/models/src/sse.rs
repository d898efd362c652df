//! Splits server-sent events out of a byte stream, with the same result however it is chunked.
//!
//! Only `data` fields are kept, since every vendor repeats an event's name inside them. This is
//! not `eventsource-stream` because that panics on a byte-order mark and buffers without bound.

use std::mem;

use crate::failure::{Failure, Kind};

const MAX_EVENT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    data: String,
    after_carriage_return: bool,
}

impl Splitter {
    /// Returns the data of each event that these bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<String>, Failure> {
        let mut events = Vec::new();
        for &byte in bytes {
            match (mem::replace(&mut self.after_carriage_return, byte == b'\r'), byte) {
                (true, b'\n') => {}
                (_, b'\r' | b'\n') => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
            return Err(Failure::new(Kind::Broken, "an event is over 16 MiB").without_retry());
        }
        Ok(events)
    }

    /// Returns a last event that lacks its closing blank line.
    pub fn finish(&mut self) -> Option<String> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<String> {
        if self.line.is_empty() {
            return Some(mem::take(&mut self.data)).filter(|data| !data.trim().is_empty());
        }
        let line = String::from_utf8_lossy(&self.line);
        if let Some(data) = line.trim_start_matches('\u{feff}').strip_prefix("data:") {
            self.data.push_str(data);
            self.data.push('\n');
        }
        self.line.clear();
        None
    }
}
