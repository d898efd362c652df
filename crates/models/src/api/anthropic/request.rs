//! Renders a request for `/v1/messages`.

use std::collections::HashSet;

use ibeam_protocol::chat::{Part, ToolResult, part};
use serde_json::{Value, json};

use crate::api::{Model, arguments, parameters};
use crate::failure::Failure;
use crate::{ChatRequest, Message};

/// The API demands a limit. This one holds a long file.
const DEFAULT_MAX_TOKENS: u32 = 32_000;

/// Never holds a temperature, which current models reject.
pub fn body(model: &Model, request: &ChatRequest) -> Result<Value, Failure> {
    let max_tokens = model.max_tokens(request).unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": model.name, "stream": true, "max_tokens": max_tokens});
    if !request.stop.is_empty() {
        body["stop_sequences"] = json!(request.stop);
    }
    if let Some(schema) = &request.json_schema {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            Ok(json!({
                "name": tool.name, "description": tool.description, "input_schema": parameters(tool)?,
            }))
        });
        body["tools"] = tools.collect::<Result<_, Failure>>()?;
    }
    if let Some(mut system) = text_block(&request.system) {
        // Tools come before the system prompt in the cache's order, so this covers them too.
        cache_up_to(&mut system);
        body["system"] = json!([system]);
    }
    body["messages"] = messages(request, &model.origin());
    Ok(body)
}

fn messages(request: &ChatRequest, origin: &str) -> Value {
    let mut turns = Turns::default();
    let mut ids = CallIds::default();
    for message in &request.messages {
        match message {
            Message::User(text) => turns.add("user", text_block(text)),
            Message::Assistant(parts) => turns.add("assistant", assistant(parts, origin, &mut ids)),
            Message::ToolResult(result) => turns.add("user", [tool_result(result, &mut ids)]),
        }
    }
    for (_, blocks) in turns.0.iter_mut().filter(|(role, _)| *role == "user") {
        // Results must lead their turn. The sort is stable.
        blocks.sort_by_key(|block| block["type"] != "tool_result");
    }
    // The last breakpoint writes the cache. The one before it reads what the previous request
    // wrote, however many blocks have come since.
    for (_, blocks) in turns.0.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        blocks.last_mut().into_iter().for_each(cache_up_to);
    }
    turns.add("assistant", request.prefill.as_deref().and_then(text_block));
    turns.0.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect()
}

/// Roles and their blocks. Roles alternate, and no turn is empty.
#[derive(Default)]
struct Turns(Vec<(&'static str, Vec<Value>)>);

impl Turns {
    fn add(&mut self, role: &'static str, blocks: impl IntoIterator<Item = Value>) {
        for block in blocks {
            match self.0.last_mut() {
                Some((last, blocks)) if *last == role => blocks.push(block),
                _ => self.0.push((role, vec![block])),
            }
        }
    }
}

fn assistant(parts: &[Part], origin: &str, ids: &mut CallIds) -> Vec<Value> {
    let mut blocks: Vec<Value> = parts
        .iter()
        .filter_map(|part| match part.kind.as_ref()? {
            part::Kind::Text(text) => text_block(text),
            part::Kind::Call(call) => Some(json!({
                "type": "tool_use",
                "id": ids.for_call(&call.id),
                "name": call.name,
                "input": arguments(call).unwrap_or_else(|| json!({})),
            })),
            part::Kind::Reasoning(reasoning) if reasoning.origin == origin => {
                serde_json::from_str(&reasoning.block).ok().filter(Value::is_object)
            }
            part::Kind::Reasoning(_) => None,
        })
        .collect();
    // A turn may not end in thinking, as one that was cut short can.
    let said = |block: &Value| block["type"] == "text" || block["type"] == "tool_use";
    blocks.truncate(blocks.iter().rposition(said).map_or(0, |last| last + 1));
    blocks
}

fn tool_result(result: &ToolResult, ids: &mut CallIds) -> Value {
    let mut block = json!({"type": "tool_result", "tool_use_id": ids.for_result(&result.call_id)});
    if !result.text.is_empty() {
        block["content"] = json!(result.text);
    }
    if result.is_error {
        block["is_error"] = json!(true);
    }
    block
}

/// `None` for blank text, which the API rejects.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn cache_up_to(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}

/// Makes other vendors' call ids acceptable: unique, and within `[a-zA-Z0-9_-]+`.
#[derive(Default)]
struct CallIds {
    used: HashSet<String>,
    /// The original and the new id of each call that awaits its result.
    open: Vec<(String, String)>,
}

impl CallIds {
    fn for_call(&mut self, original: &str) -> String {
        let mut id = original.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while id.is_empty() || self.used.contains(&id) {
            id = format!("{id}_{}", self.used.len());
        }
        self.used.insert(id.clone());
        self.open.push((original.to_owned(), id.clone()));
        id
    }

    fn for_result(&mut self, original: &str) -> String {
        match self.open.iter().position(|(call, _)| call == original) {
            Some(position) => self.open.remove(position).1,
            None => original.to_owned(),
        }
    }
}
