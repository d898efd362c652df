//! The rule that real providers enforce: each call has one result, straight after its message.

use serde_json::Value;

use super::dialect::Dialect;

pub fn check(dialect: Dialect, request: &Value) -> Result<(), String> {
    let mut awaited = Vec::new();
    for message in list(&request["messages"]) {
        match dialect {
            Dialect::OpenAi if message["role"] == "tool" => {
                answer(&mut awaited, &message["tool_call_id"])?;
            }
            Dialect::OpenAi => {
                all_answered(&awaited)?;
                awaited.extend(list(&message["tool_calls"]).map(|call| &call["id"]));
            }
            Dialect::Anthropic => {
                for block in list(&message["content"]) {
                    if block["type"] == "tool_result" {
                        answer(&mut awaited, &block["tool_use_id"])?;
                    } else {
                        all_answered(&awaited)?;
                    }
                }
                all_answered(&awaited)?;
                let calls = list(&message["content"]).filter(|block| block["type"] == "tool_use");
                awaited.extend(calls.map(|call| &call["id"]));
            }
        }
    }
    all_answered(&awaited)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn answer(awaited: &mut Vec<&Value>, id: &Value) -> Result<(), String> {
    let position = awaited.iter().position(|&call| call == id);
    awaited.remove(position.ok_or_else(|| format!("the result for {id} follows no such call"))?);
    Ok(())
}

fn all_answered(awaited: &[&Value]) -> Result<(), String> {
    awaited.first().map_or(Ok(()), |id| Err(format!("the call {id} has no result after it")))
}
