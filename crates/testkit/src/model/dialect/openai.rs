//! OpenAI's Chat Completions, with reasoning as llama-server and DeepSeek send it.

use serde_json::{Value, json};

use super::{MODEL, Tally, Vendor};

pub struct Chat;

impl Vendor for Chat {
    fn start(&mut self, _: &Tally) -> Vec<Value> {
        vec![delta(json!({"role": "assistant", "content": ""}))]
    }

    fn text(&mut self, pieces: Vec<String>) -> Vec<Value> {
        pieces.iter().map(|text| delta(json!({"content": text}))).collect()
    }

    fn reasoning(&mut self, pieces: Vec<String>) -> Vec<Value> {
        pieces.iter().map(|text| delta(json!({"reasoning_content": text}))).collect()
    }

    fn call(&mut self, tally: &Tally, name: &str, pieces: Vec<String>) -> Vec<Value> {
        let (index, function) = (tally.calls, json!({"name": name, "arguments": ""}));
        [json!({"index": index, "id": tally.call_id(), "type": "function", "function": function})]
            .into_iter()
            .chain(
                pieces.iter().map(|text| json!({"index": index, "function": {"arguments": text}})),
            )
            .map(|call| delta(json!({"tool_calls": [call]})))
            .collect()
    }

    fn end(&mut self, tally: &Tally, cut_by_limit: bool) -> Vec<Value> {
        let reason = match (cut_by_limit, tally.calls) {
            (true, _) => "length",
            (false, 0) => "stop",
            (false, _) => "tool_calls",
        };
        let mut last = chunk(json!([]));
        last["usage"] = json!({
            "prompt_tokens": tally.input_tokens, "completion_tokens": tally.output_tokens,
            "total_tokens": tally.total_tokens(),
        });
        vec![chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}])), last]
    }
}

/// The legacy form, which has only text.
pub struct Completions;

impl Vendor for Completions {
    fn start(&mut self, _: &Tally) -> Vec<Value> {
        Vec::new()
    }

    fn text(&mut self, pieces: Vec<String>) -> Vec<Value> {
        Chat.text(pieces).into_iter().map(as_completion).collect()
    }

    fn reasoning(&mut self, _: Vec<String>) -> Vec<Value> {
        Vec::new()
    }

    fn call(&mut self, _: &Tally, _: &str, _: Vec<String>) -> Vec<Value> {
        Vec::new()
    }

    fn end(&mut self, tally: &Tally, cut_by_limit: bool) -> Vec<Value> {
        Chat.end(tally, cut_by_limit).into_iter().map(as_completion).collect()
    }
}

fn as_completion(mut chunk: Value) -> Value {
    chunk["object"] = json!("text_completion");
    if let Some(choice) = chunk["choices"].get_mut(0) {
        let text = choice["delta"]["content"].as_str().unwrap_or_default();
        *choice = json!({"index": 0, "text": text, "finish_reason": choice["finish_reason"]});
    }
    chunk
}

fn delta(delta: Value) -> Value {
    chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]))
}

fn chunk(choices: Value) -> Value {
    json!({
        "id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 0, "model": MODEL,
        "choices": choices,
    })
}
