//! One line of a dataset. `docs/training.md` describes this format, whose fields are only added.

use std::collections::HashSet;

use ibeam_models::{ChatRequest, Message};
use ibeam_protocol::chat::{Part, ToolSchema, part};
use serde::Serialize;
use serde_json::{Value, json};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    ToolCall,
    Apply,
    Fim,
}

#[derive(Serialize)]
pub struct Example {
    version: u32,
    pub kind: Kind,
    /// Where it came from, for whoever reviews it.
    source: Value,
    #[serde(flatten)]
    content: Value,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::ToolCall, Self::Apply, Self::Fim];

    pub fn name(self) -> &'static str {
        match self {
            Self::ToolCall => "tool_call",
            Self::Apply => "apply",
            Self::Fim => "fim",
        }
    }
}

impl Example {
    pub(crate) fn new(kind: Kind, source: Value, content: Value) -> Self {
        Self { version: VERSION, kind, source, content }
    }

    /// The first `shown` messages are only part of the prompt, and so is a reply with a failed call.
    pub(crate) fn chat(kind: Kind, source: Value, chat: &ChatRequest, shown: usize) -> Self {
        let failed = HashSet::from_iter(chat.messages.iter().filter_map(|message| match message {
            Message::ToolResult(result) if result.is_error => Some(result.call_id.as_str()),
            _ => None,
        }));
        let messages = chat.messages.iter().enumerate().filter_map(|(number, message)| {
            Some(match message {
                Message::User(text) => json!({ "role": "user", "content": text }),
                Message::Assistant(parts) => reply(parts, number >= shown, &failed),
                Message::ToolResult(it) => {
                    json!({ "role": "tool", "tool_call_id": it.call_id, "content": it.text })
                }
                Message::Image(_) => return None,
            })
        });
        let system = json!({ "role": "system", "content": chat.system });
        let messages = Value::from_iter([system].into_iter().chain(messages));
        let tools = Value::from_iter(chat.tools.iter().map(tool));
        Self::new(kind, source, json!({ "messages": messages, "tools": tools }))
    }
}

fn reply(parts: &[Part], mut is_taught: bool, failed: &HashSet<&str>) -> Value {
    let (mut text, mut calls) = (String::new(), Vec::new());
    for part in parts.iter().filter_map(|part| part.kind.as_ref()) {
        match part {
            part::Kind::Text(more) => text += more,
            part::Kind::Call(call) => {
                is_taught &= !failed.contains(call.id.as_str());
                let mut arguments: serde_json::Map<_, _> =
                    serde_json::from_str(&call.arguments).unwrap_or_default();
                arguments.retain(|_, value| !value.is_null());
                let function = json!({ "name": call.name, "arguments": arguments });
                calls.push(json!({ "id": call.id, "type": "function", "function": function }));
            }
            part::Kind::Reasoning(_) => {}
        }
    }
    let mut message =
        json!({ "role": "assistant", "content": text, "weight": u8::from(is_taught) });
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn tool(ToolSchema { name, description, parameters }: &ToolSchema) -> Value {
    let parameters: Value = serde_json::from_str(parameters).unwrap_or_default();
    let function = json!({ "name": name, "description": description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}
