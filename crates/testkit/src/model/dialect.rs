//! Renders a reply as a vendor's server-sent events.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    OpenAi,
    Anthropic,
}

/// Writes one reply. Each method returns the events to send next.
pub struct Writer {
    dialect: Dialect,
    /// Counts from 1, and makes call ids unique.
    request: usize,
    input_tokens: usize,
    output_tokens: usize,
    blocks: usize,
    calls: usize,
}

impl Writer {
    pub fn new(dialect: Dialect, request: usize, request_bytes: usize) -> Self {
        let input_tokens = request_bytes / 4;
        Self { dialect, request, input_tokens, output_tokens: 0, blocks: 0, calls: 0 }
    }

    pub fn start(&self) -> String {
        match self.dialect {
            Dialect::OpenAi => chunk(json!({"role": "assistant", "content": ""}), None),
            Dialect::Anthropic => event(json!({"type": "message_start", "message": {
                "id": format!("msg_{}", self.request), "type": "message", "role": "assistant",
                "content": [], "usage": {"input_tokens": self.input_tokens, "output_tokens": 0},
            }})),
        }
    }

    pub fn text(&mut self, text: &str) -> Vec<String> {
        let pieces = self.fragments(text).into_iter();
        match self.dialect {
            Dialect::OpenAi => pieces.map(|text| chunk(json!({"content": text}), None)).collect(),
            Dialect::Anthropic => self.block(
                json!({"type": "text", "text": ""}),
                pieces.map(|text| json!({"type": "text_delta", "text": text})),
            ),
        }
    }

    pub fn reasoning(&mut self, text: &str) -> Vec<String> {
        let pieces = self.fragments(text).into_iter();
        match self.dialect {
            Dialect::OpenAi => {
                pieces.map(|text| chunk(json!({"reasoning_content": text}), None)).collect()
            }
            Dialect::Anthropic => self.block(
                json!({"type": "thinking", "thinking": ""}),
                pieces
                    .map(|text| json!({"type": "thinking_delta", "thinking": text}))
                    .chain([json!({"type": "signature_delta", "signature": "signed"})]),
            ),
        }
    }

    pub fn call(&mut self, name: &str, arguments: &str) -> Vec<String> {
        let index = self.calls;
        self.calls += 1;
        let id = format!("call_{}_{index}", self.request);
        let pieces = self.fragments(arguments).into_iter();
        match self.dialect {
            Dialect::OpenAi => {
                let function = json!({"name": name, "arguments": ""});
                [json!({"index": index, "id": id, "type": "function", "function": function})]
                    .into_iter()
                    .chain(
                        pieces.map(|text| json!({"index": index, "function": {"arguments": text}})),
                    )
                    .map(|call| chunk(json!({"tool_calls": [call]}), None))
                    .collect()
            }
            Dialect::Anthropic => self.block(
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                pieces.map(|text| json!({"type": "input_json_delta", "partial_json": text})),
            ),
        }
    }

    pub fn end(&self, cut_by_limit: bool) -> String {
        let (openai_reason, anthropic_reason) = match (cut_by_limit, self.calls) {
            (true, _) => ("length", "max_tokens"),
            (false, 0) => ("stop", "end_turn"),
            (false, _) => ("tool_calls", "tool_use"),
        };
        match self.dialect {
            Dialect::OpenAi => {
                let finish = chunk(json!({}), Some(openai_reason));
                let usage = json!({"object": "chat.completion.chunk", "choices": [], "usage": {
                    "prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens,
                }});
                format!("{finish}data: {usage}\n\ndata: [DONE]\n\n")
            }
            Dialect::Anthropic => {
                let finish = event(json!({
                    "type": "message_delta",
                    "delta": {"stop_reason": anthropic_reason},
                    "usage": {"output_tokens": self.output_tokens},
                }));
                finish + &event(json!({"type": "message_stop"}))
            }
        }
    }

    /// Cuts text into at most 16 pieces, each of which counts as a token.
    fn fragments(&mut self, text: &str) -> Vec<String> {
        let characters: Vec<char> = text.chars().collect();
        let size = characters.len().div_ceil(16).max(8);
        self.output_tokens += characters.len().div_ceil(size);
        characters.chunks(size).map(String::from_iter).collect()
    }

    fn block(&mut self, start: Value, deltas: impl Iterator<Item = Value>) -> Vec<String> {
        let index = self.blocks;
        self.blocks += 1;
        let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        [json!({"type": "content_block_start", "index": index, "content_block": start})]
            .into_iter()
            .chain(deltas.map(delta))
            .chain([json!({"type": "content_block_stop", "index": index})])
            .map(event)
            .collect()
    }
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
    format!("data: {}\n\n", json!({"object": "chat.completion.chunk", "choices": [choice]}))
}

fn event(data: Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}
