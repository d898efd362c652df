//! Examples of tool calls, from conversations that the user let stand.

use std::collections::HashSet;
use std::path::Path;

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
        let mut names = Names::default();
        records.iter().for_each(|record| names.gather(&plain(record)));
        // It passed the policy when it was said, but a file may have been hidden since.
        if names.has_withheld(&policy, project.root()) {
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

/// With a reply's arguments parsed, and without its reasoning.
fn plain(record: &record::Kind) -> Value {
    let mut record = json!(record);
    if let Some(parts) = record["reply"].get_mut("parts").and_then(Value::as_array_mut) {
        let call = |part: &Value| match serde_json::from_value(part["kind"].clone()) {
            Ok(part::Kind::Call(call)) => serde_json::from_str(&call.arguments).ok(),
            Ok(part::Kind::Text(text)) => Some(text.into()),
            _ => None,
        };
        *parts = parts.iter().filter_map(call).collect();
    }
    record
}

/// Whatever in a conversation may be a file's name.
#[derive(Default)]
struct Names {
    /// Known to be paths, and so judged even if the file has gone.
    paths: HashSet<String>,
    words: HashSet<String>,
}

impl Names {
    fn gather(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|it| self.gather(it)),
            Value::Object(fields) => {
                self.paths.extend(fields.get("path").and_then(Value::as_str).map(str::to_owned));
                let said =
                    fields.iter().filter(|(name, _)| !["images", "setup"].contains(&&***name));
                said.for_each(|(_, it)| self.gather(it));
            }
            Value::String(text) => {
                // Listings and results of a search begin each line with a path, blanks and all.
                let starts = text.lines().filter_map(|line| line.split(':').next());
                let words =
                    text.split(|it: char| it.is_whitespace() || "'\"`<>|;:=,()[]".contains(it));
                let words = words.map(|word| word.trim_end_matches('.'));
                let in_diffs =
                    words.clone().filter_map(|it| it.strip_prefix("a/").or(it.strip_prefix("b/")));
                self.words.extend(starts.chain(words).chain(in_diffs).map(str::to_owned));
            }
            _ => {}
        }
    }

    fn has_withheld(&self, policy: &Policy, root: &Path) -> bool {
        let is_withheld = |name: &String| match policy.locate(name) {
            Ok(file) => file.gitignored() && file.absolute().exists(),
            Err(refusal) => matches!(refusal, Withheld::Hidden { .. }),
        };
        // `self.key` is code unless there is such a file, and any listing may have `.git`.
        let files = self
            .words
            .iter()
            .filter(|it| it.trim_end_matches('/') != ".git" && root.join(it).exists());
        self.paths.iter().chain(files).any(is_withheld)
    }
}
