//! Examples of tool calls, from conversations that the user let stand.

use ibeam_client::Project;
use ibeam_models::Message;
use ibeam_protocol::agent::record;
use ibeam_protocol::chat::part;
use ibeam_workspace::{Policy, Withheld};
use serde_json::{Value, json};

use crate::{Example, Kind};

/// Also gives the number of conversations that were left out for what the policy now withholds.
pub fn from_conversations(project: &Project) -> (Vec<Example>, usize) {
    let (policy, mut examples, mut withheld) = (project.workspace().policy(), Vec::new(), 0);
    for summary in project.conversations() {
        let transcript = project.conversation(Some(&summary.id));
        let Some(mut records) = transcript.ok().and_then(|it| it.kept_history()) else { continue };
        // What follows was written without the steps before it in view.
        let compaction = records.iter().position(|it| matches!(it, record::Kind::Compaction(_)));
        records.truncate(compaction.unwrap_or(records.len()));
        let Ok(chat) = ibeam_agent::whole_transcript(&records) else { continue };
        if !chat.messages.iter().any(|it| matches!(it, Message::ToolResult(_))) {
            continue;
        }
        if !records.iter().all(|record| may_be_sent(&policy, record)) {
            withheld += 1;
            continue;
        }
        examples.push(Example::chat(
            Kind::ToolCall,
            json!({ "conversation": summary.id }),
            &chat,
            0,
        ));
    }
    (examples, withheld)
}

/// It passed the policy when it was said, but a file may have been hidden since.
fn may_be_sent(policy: &Policy, record: &record::Kind) -> bool {
    let mut record = json!(record);
    if let Some(parts) = record["reply"].get_mut("parts").and_then(Value::as_array_mut) {
        let call = |part: &Value| match serde_json::from_value(part["kind"].clone()) {
            Ok(part::Kind::Call(call)) => serde_json::from_str(&call.arguments).ok(),
            Ok(part::Kind::Text(text)) => Some(text.into()),
            _ => None,
        };
        *parts = parts.iter().filter_map(call).collect();
    }
    holds_nothing_withheld(policy, &record)
}

fn holds_nothing_withheld(policy: &Policy, value: &Value) -> bool {
    let is_withheld = |name: &str| match policy.locate(name) {
        Ok(file) => file.gitignored() && file.absolute().exists(),
        Err(refusal) => matches!(refusal, Withheld::Hidden { .. }),
    };
    match value {
        Value::Array(items) => items.iter().all(|it| holds_nothing_withheld(policy, it)),
        Value::Object(fields) => fields.iter().all(|(name, it)| match (name.as_str(), it) {
            ("images" | "setup", _) => true,
            // A command may print any file that it names.
            ("command", Value::String(command)) => {
                let mut words =
                    command.split(|it: char| it.is_whitespace() || "'\"<>|;=".contains(it));
                !words.any(|word| matches!(policy.locate(word), Err(Withheld::Hidden { .. })))
            }
            _ => holds_nothing_withheld(policy, it),
        }),
        // Listings and results of a search begin each line with a path.
        Value::String(text) => {
            let names = text.lines().filter(|line| !line.contains('\t') || line.contains(':'));
            !names.filter_map(|line| line.split(':').next()).any(is_withheld)
        }
        _ => true,
    }
}
