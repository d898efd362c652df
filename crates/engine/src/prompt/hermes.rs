//! The Hermes style of tool use, written into plain messages for templates that lack it.

use super::{Message, Role, Tool, spaced_json};

pub const CALL_OPEN: &str = "<tool_call>";
pub const CALL_CLOSE: &str = "</tool_call>";

/// The same conversation with no tool list, calls or `tool` role left for the template to render.
pub(super) fn inline(messages: &[Message], tools: &[Tool]) -> serde_json::Result<Vec<Message>> {
    let mut plain: Vec<Message> = Vec::new();
    let mut follows_result = false;
    for message in messages {
        let is_result = message.role == Role::Tool;
        let text = text_of(message)?;
        match plain.last_mut() {
            // Many templates insist that users and the assistant take turns.
            Some(last) if is_result && follows_result => last.content += &format!("\n{text}"),
            _ => plain.push(Message::new(if is_result { Role::User } else { message.role }, text)),
        }
        follows_result = is_result;
    }
    if !tools.is_empty() {
        let manual = manual(tools)?;
        match plain.first_mut() {
            Some(first) if first.role == Role::System => first.content += &format!("\n\n{manual}"),
            _ => plain.insert(0, Message::new(Role::System, manual)),
        }
    }
    Ok(plain)
}

fn text_of(message: &Message) -> serde_json::Result<String> {
    if message.role == Role::Tool {
        return Ok(format!("<tool_response>\n{}\n</tool_response>", message.content));
    }
    let mut parts = Vec::from_iter((!message.content.is_empty()).then(|| message.content.clone()));
    for call in &message.calls {
        parts.push(format!("{CALL_OPEN}\n{}\n{CALL_CLOSE}", spaced_json(call)?));
    }
    Ok(parts.join("\n"))
}

fn manual(tools: &[Tool]) -> serde_json::Result<String> {
    let tools = tools.iter().map(spaced_json).collect::<Result<Vec<_>, _>>()?.join("\n");
    Ok(format!(
        "You can use these tools:\n<tools>\n{tools}\n</tools>\n\nTo use one, write:\n{CALL_OPEN}\n\
         {{\"name\": TOOL_NAME, \"arguments\": ARGUMENTS_OBJECT}}\n{CALL_CLOSE}"
    ))
}
