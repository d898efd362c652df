//! A run's events, for a person and for a program.

use ibeam_client::Event;
use ibeam_protocol::tools::TodoStatus;
use ibeam_tools::Preview;
use serde_json::{Value, json};

use super::screen::{Screen, Style};
use ibeam_client::conversation::describe::{describe_call, describe_model, remote_host};

pub const DROPPED: &str = "[That reply broke off, so it was dropped. Asking again.]";

pub(super) fn draw(event: &Event<'_>, screen: &mut Screen) {
    match *event {
        Event::Model { choice, server } => {
            screen.remark(Style::Dim, &format!("Using {}", describe_model(choice, server)))
        }
        Event::Notice(notice) => screen.remark(Style::Yellow, notice),
        Event::Progress { label, done, total, in_bytes } => {
            screen.progress(label, done, total, in_bytes)
        }
        Event::Text(text) => screen.result(Style::Plain, text),
        // With nothing to take back, the notice of the failure has said it all.
        Event::Restart { dropped_text: "" } => {}
        // Among the results, so that whoever reads only those doesn't take it for the answer.
        Event::Restart { .. } => screen.result_line(Style::Yellow, DROPPED),
        Event::ToolStarted(call) => {
            let (verb, subject) = describe_call(call);
            screen.remark(Style::Dim, &format!("> {verb} {subject}"))
        }
        Event::ToolFinished(result) if result.is_error => {
            screen.remark(Style::Yellow, &format!("  {}", result.text));
        }
        Event::ToolFinished(_) | Event::Usage { .. } => {}
        Event::ToolOutput { text, .. } => screen.command_output(text),
        Event::Todos(todos) => {
            for todo in todos {
                let mark = match todo.status {
                    TodoStatus::Pending => ' ',
                    TodoStatus::InProgress => '>',
                    TodoStatus::Done => 'x',
                };
                screen.remark(Style::Dim, &format!("  [{mark}] {}", todo.text));
            }
        }
        Event::Steered(text) => screen.remark(Style::Bold, &format!("Added to the task: {text}")),
        Event::Diff(Preview { diff, .. }) => {
            for (number, line) in diff.split_inclusive('\n').enumerate() {
                let style = match line.as_bytes() {
                    _ if number < 2 => Style::Bold,
                    [b'+', ..] => Style::Green,
                    [b'-', ..] => Style::Red,
                    [b'@', ..] => Style::Dim,
                    _ => Style::Plain,
                };
                screen.result(style, line);
            }
        }
    }
}

/// `None` for progress, which is no result.
pub(super) fn to_json(event: &Event<'_>) -> Option<Value> {
    Some(match *event {
        Event::Model { choice, server } => json!({
            "type": "model",
            "deployment": choice.deployment,
            "model": choice.model,
            "reason": choice.reason,
            "code_goes_to": Vec::from_iter(server.into_iter().chain(remote_host(choice))),
        }),
        Event::Notice(message) => json!({ "type": "notice", "message": message }),
        Event::Progress { .. } => return None,
        Event::ToolOutput { call_id, text } => {
            json!({ "type": "tool_output", "id": call_id, "text": text })
        }
        Event::Usage { usage, dollars, window_tokens } => json!({
            "type": "usage",
            "input_tokens": usage.input_tokens,
            "cached_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
            "dollars": dollars,
            "window_tokens": (window_tokens > 0).then_some(window_tokens),
        }),
        Event::Todos(items) => json!({ "type": "todos", "items": items }),
        Event::Steered(text) => json!({ "type": "steered", "text": text }),
        Event::Text(text) => json!({ "type": "text", "text": text }),
        Event::Restart { dropped_text } => {
            json!({ "type": "restart", "dropped_text": dropped_text })
        }
        Event::ToolStarted(call) => json!({
            "type": "tool_call",
            "id": call.id,
            "name": call.name,
            "arguments": serde_json::from_str::<Value>(&call.arguments).ok(),
        }),
        Event::Diff(Preview { path, diff, .. }) => {
            json!({ "type": "diff", "path": path, "diff": diff })
        }
        Event::ToolFinished(result) => json!({
            "type": "tool_result",
            "id": result.call_id,
            "is_error": result.is_error,
            "text": result.text,
        }),
    })
}
