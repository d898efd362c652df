//! The rules that real providers enforce on a history: each call has one result, straight after
//! its message, and reasoning is the vendor's own.

use serde_json::Value;

use super::dialect::{ANTHROPIC_SIGNATURE, Dialect, ENCRYPTED_REASONING, GEMINI_SIGNATURE};

pub fn check(dialect: Dialect, request: &Value) -> Result<(), String> {
    let mut awaited = Awaited::default();
    let (field, check): (_, fn(_, &mut _) -> _) = match dialect {
        Dialect::OpenAi | Dialect::Completions => ("messages", chat_message),
        Dialect::Responses => ("input", responses_item),
        Dialect::Anthropic => ("messages", anthropic_message),
        Dialect::Gemini => ("contents", gemini_content),
    };
    list(&request[field]).try_for_each(|entry| check(entry, &mut awaited))?;
    awaited.none_left()
}

fn chat_message<'a>(message: &'a Value, awaited: &mut Awaited<'a>) -> Result<(), String> {
    if message["role"] == "tool" {
        return awaited.answer(&message["tool_call_id"]);
    }
    awaited.none_left()?;
    awaited.0.extend(list(&message["tool_calls"]).map(|call| &call["id"]));
    Ok(())
}

fn responses_item<'a>(item: &'a Value, awaited: &mut Awaited<'a>) -> Result<(), String> {
    match item["type"].as_str() {
        Some("function_call") => awaited.0.push(&item["call_id"]),
        Some("function_call_output") => awaited.answer(&item["call_id"])?,
        Some("reasoning") => {
            require(item["encrypted_content"] == ENCRYPTED_REASONING, "foreign reasoning")?
        }
        _ if item["role"] == "user" => awaited.none_left()?,
        _ => {}
    }
    Ok(())
}

fn anthropic_message<'a>(message: &'a Value, awaited: &mut Awaited<'a>) -> Result<(), String> {
    for block in list(&message["content"]) {
        if block["type"] == "tool_result" {
            awaited.answer(&block["tool_use_id"])?;
        } else {
            awaited.none_left()?;
        }
        let is_foreign = block["type"] == "thinking" && block["signature"] != ANTHROPIC_SIGNATURE;
        require(!is_foreign, "foreign thinking")?;
    }
    awaited.none_left()?;
    for call in list(&message["content"]).filter(|block| block["type"] == "tool_use") {
        let is_plain =
            |id: &str| id.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
        require(call["id"].as_str().is_some_and(is_plain), "an id with punctuation")?;
        awaited.0.push(&call["id"]);
    }
    Ok(())
}

fn gemini_content<'a>(content: &'a Value, awaited: &mut Awaited<'a>) -> Result<(), String> {
    let has_responses = !awaited.0.is_empty();
    for part in list(&content["parts"]) {
        match part.get("functionResponse") {
            Some(response) => awaited.answer(&response["name"])?,
            None => require(!has_responses, "more parts in a turn of responses than calls")?,
        }
    }
    awaited.none_left()?;
    for part in list(&content["parts"]).filter(|part| part["functionCall"].is_object()) {
        let signature = &part["thoughtSignature"];
        let is_signed =
            signature == GEMINI_SIGNATURE || signature == "skip_thought_signature_validator";
        require(is_signed || !awaited.0.is_empty(), "a first call with no signature")?;
        awaited.0.push(&part["functionCall"]["name"]);
    }
    Ok(())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn require(condition: bool, mistake: &str) -> Result<(), String> {
    if condition { Ok(()) } else { Err(format!("the history has {mistake}")) }
}

/// The calls that have no result yet.
#[derive(Default)]
struct Awaited<'a>(Vec<&'a Value>);

impl Awaited<'_> {
    fn answer(&mut self, id: &Value) -> Result<(), String> {
        let position = self.0.iter().position(|&call| call == id);
        self.0.remove(position.ok_or_else(|| format!("the result for {id} follows no such call"))?);
        Ok(())
    }

    fn none_left(&self) -> Result<(), String> {
        self.0.first().map_or(Ok(()), |id| Err(format!("the call {id} has no result after it")))
    }
}
