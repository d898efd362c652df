//! Models and calls in words.

use ibeam_protocol::agent::ModelChoice;
use ibeam_protocol::chat::ToolCall;
use ibeam_protocol::tools::{MCP_PREFIX, Tool};

pub fn remote_host(choice: &ModelChoice) -> Option<&str> {
    Some(choice.remote_host.as_str()).filter(|host| !host.is_empty())
}

pub fn describe_model(choice: &ModelChoice, server: Option<&str>) -> String {
    let privacy = match (server, remote_host(choice)) {
        (None, None) => "Your code stays on this machine".to_owned(),
        (None, Some(host)) => format!("Your code will leave this machine, for {host}"),
        (Some(server), None) => format!("Your code goes to the server at {server}"),
        (Some(server), Some(host)) => {
            format!("Your code goes to the server at {server}, then to {host}")
        }
    };
    format!("{} ({}). {privacy}.", choice.model, choice.reason)
}

/// A verb in lower case, and what it acts on.
pub fn describe_call(call: &ToolCall) -> (&'static str, String) {
    let within = |glob: Option<String>| glob.map(|glob| format!(" in {glob}")).unwrap_or_default();
    match Tool::parse(call) {
        Ok(Tool::SearchCode { query }) => ("search", format!("{query:?}")),
        Ok(Tool::SearchDocs { query }) => ("search", format!("docs {query:?}")),
        Ok(Tool::ReadDocs { page, .. }) => ("read", format!("docs {page}")),
        Ok(Tool::Grep { pattern, glob }) => ("grep", format!("{pattern:?}{}", within(glob))),
        Ok(Tool::ListFiles { glob }) => ("list", format!("files{}", within(glob))),
        Ok(Tool::ReadFile { path, start_line: Some(start), end_line: Some(end) }) => {
            ("read", format!("{path}:{start}-{end}"))
        }
        Ok(Tool::ReadFile { path, .. }) => ("read", path),
        Ok(Tool::ReplaceText { path, .. } | Tool::EditFile { path, .. }) => ("edit", path),
        Ok(Tool::WriteFile { path, .. }) => ("write", path),
        Ok(Tool::DeleteFile { path }) => ("delete", path),
        Ok(Tool::Shell(shell)) => ("run", shell.command),
        Ok(Tool::ShellOutput(job)) => ("check", format!("command {}", job.id)),
        Ok(Tool::ShellStop(job)) => ("stop", format!("command {}", job.id)),
        Ok(Tool::Explore(explore)) => ("explore", explore.task),
        Ok(Tool::UpdateTodos(_)) => ("update", "the to-do list".to_owned()),
        Ok(Tool::FetchUrl(fetch)) => ("fetch", fetch.url),
        Ok(Tool::ReadGuide(guide)) => ("read", format!("guide {}", guide.name)),
        Ok(Tool::Mcp(_)) | Err(_) => {
            ("call", call.name.trim_start_matches(MCP_PREFIX).replacen("__", ": ", 1))
        }
    }
}

pub fn is_command(call: &ToolCall) -> bool {
    matches!(Tool::parse(call), Ok(Tool::Shell(_) | Tool::ShellOutput(_)))
}

/// A command's result is what it printed, and then lines in brackets that say how it went. One that
/// never ran has none.
pub fn notes_of(result: &str) -> Vec<&str> {
    let notes = result.lines().rev().map_while(|it| it.strip_prefix('[')?.strip_suffix(']'));
    let mut notes: Vec<_> = notes.take_while(|note| note.ends_with('.')).collect();
    notes.reverse();
    notes
}
