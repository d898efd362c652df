//! Renders a reply as a vendor's server-sent events.

mod anthropic;
mod gemini;
mod openai;
mod responses;

use serde_json::Value;

/// What each vendor puts on its reasoning, and expects back.
pub const ANTHROPIC_SIGNATURE: &str = "signed";
pub const ENCRYPTED_REASONING: &str = "encrypted";
pub const GEMINI_SIGNATURE: &str = "c2lnbmVk";

const MODEL: &str = "scripted";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    OpenAi,
    Completions,
    Responses,
    Anthropic,
    Gemini,
}

impl Dialect {
    pub fn of_path(path: &str) -> Self {
        match path.rsplit(['/', ':']).next() {
            Some("completions") if path == "/v1/completions" => Self::Completions,
            Some("responses") => Self::Responses,
            Some("messages" | "streamRawPredict") => Self::Anthropic,
            Some("streamGenerateContent") => Self::Gemini,
            _ => Self::OpenAi,
        }
    }
}

/// Each method returns the data of the events to send next. Content comes in pieces.
trait Vendor: Send {
    fn start(&mut self, tally: &Tally) -> Vec<Value>;
    fn text(&mut self, pieces: Vec<String>) -> Vec<Value>;
    fn reasoning(&mut self, pieces: Vec<String>) -> Vec<Value>;
    fn call(&mut self, tally: &Tally, name: &str, pieces: Vec<String>) -> Vec<Value>;
    fn end(&mut self, tally: &Tally, cut_by_limit: bool) -> Vec<Value>;
}

#[derive(Default)]
struct Tally {
    /// Counts from 1, and makes ids unique.
    request: usize,
    input_tokens: usize,
    output_tokens: usize,
    calls: usize,
}

impl Tally {
    fn call_id(&self) -> String {
        format!("call_{}_{}", self.request, self.calls)
    }

    fn total_tokens(&self) -> usize {
        self.input_tokens + self.output_tokens
    }
}

/// Writes one reply. Each method returns the events to send next.
pub struct Writer {
    dialect: Dialect,
    vendor: Box<dyn Vendor>,
    tally: Tally,
}

impl Writer {
    pub fn new(dialect: Dialect, request: usize, request_bytes: usize) -> Self {
        let vendor: Box<dyn Vendor> = match dialect {
            Dialect::OpenAi => Box::new(openai::Chat),
            Dialect::Completions => Box::new(openai::Completions),
            Dialect::Responses => Box::<responses::Responses>::default(),
            Dialect::Anthropic => Box::<anthropic::Messages>::default(),
            Dialect::Gemini => Box::new(gemini::Gemini),
        };
        let tally = Tally { request, input_tokens: request_bytes / 4, ..Tally::default() };
        Self { dialect, vendor, tally }
    }

    pub fn start(&mut self) -> String {
        events(self.vendor.start(&self.tally)).concat()
    }

    pub fn text(&mut self, text: &str) -> Vec<String> {
        let pieces = self.pieces(text);
        events(self.vendor.text(pieces))
    }

    pub fn reasoning(&mut self, text: &str) -> Vec<String> {
        let pieces = self.pieces(text);
        events(self.vendor.reasoning(pieces))
    }

    pub fn call(&mut self, name: &str, arguments: &str) -> Vec<String> {
        let pieces = self.pieces(arguments);
        let call = self.vendor.call(&self.tally, name, pieces);
        self.tally.calls += 1;
        events(call)
    }

    pub fn end(&mut self, cut_by_limit: bool) -> String {
        let is_openai = matches!(self.dialect, Dialect::OpenAi | Dialect::Completions);
        let done = if is_openai { "data: [DONE]\n\n" } else { "" };
        events(self.vendor.end(&self.tally, cut_by_limit)).concat() + done
    }

    /// Cuts text into at most 16 pieces, each of which counts as a token.
    fn pieces(&mut self, text: &str) -> Vec<String> {
        let characters: Vec<char> = text.chars().collect();
        let size = characters.len().div_ceil(16).max(8);
        self.tally.output_tokens += characters.len().div_ceil(size);
        characters.chunks(size).map(String::from_iter).collect()
    }
}

fn events(data: Vec<Value>) -> Vec<String> {
    let event = |data: Value| match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    data.into_iter().map(event).collect()
}
