//! Reads a conversation's records for what a small model should be asked next.

use ibeam_protocol::agent::{Excerpt, Task, record};
use ibeam_protocol::chat::ToolResult;
use ibeam_protocol::tools::{INTERRUPTED, Tool, listed_hits};

/// Where the latest task stands.
pub(super) struct Progress<'a> {
    pub task: Task,
    pub last_call: Option<(Tool, &'a ToolResult)>,
    /// The calls that have been made for it.
    pub tried: Vec<Tool>,
    /// The conversation's latest change, which a follow-up calls "it".
    pub written: Option<Excerpt>,
}

pub(super) fn progress(history: &[record::Kind]) -> Option<Progress<'_>> {
    let (mut task, mut tool, mut last_call, mut tried) = (None, None, None, Vec::new());
    let mut written = None;
    for record in history {
        match record {
            record::Kind::Prompt(prompt) => {
                (task, last_call, tried) = (prompt.task.clone(), None, Vec::new())
            }
            // It comes with no search results, so they are fetched as if indexing had been slow.
            record::Kind::Steer(prompt) => {
                let steer = prompt.task.clone().map(|it| Task { hits_are_partial: true, ..it });
                (task, last_call, tried) = (steer, None, Vec::new())
            }
            record::Kind::Reply(reply) => {
                tool = reply.calls().last().and_then(|call| Tool::parse(call).ok());
            }
            record::Kind::Result(result)
                if !result.is_error && matches!(tool, Some(Tool::SearchCode { .. })) =>
            {
                let hits = listed_hits(&result.text);
                task = task.map(|task| Task { hits, hits_are_partial: false, ..task });
            }
            // A call that never ran is best made again, from the start.
            record::Kind::Result(result) => {
                let call = tool.as_ref().filter(|_| !result.is_error);
                written = call.and_then(|call| written_by(call, tried.last())).or(written);
                let ran = result.text != INTERRUPTED;
                last_call = tool.clone().filter(|_| ran).map(|tool| (tool, result));
                if ran { tried.extend(tool.clone()) } else { tried.clear() }
            }
            // It may tell of an undo, or of a rejected change.
            record::Kind::Note(_) => written = None,
            _ => {}
        }
    }
    Some(Progress { task: task?, last_call, tried, written })
}

/// What a call wrote, and where. `read` is the call before it.
fn written_by(call: &Tool, read: Option<&Tool>) -> Option<Excerpt> {
    let (path, start_line, text) = match (call, read) {
        (Tool::WriteFile { path, content }, _) => (path, 1, content.as_str()),
        (Tool::ReplaceText { path, old, new }, Some(Tool::ReadFile { start_line, .. })) => {
            let kept = format!("{old}\n\n");
            let added = new.strip_prefix(&kept);
            let above = added.map_or(0, |_| kept.lines().count() as u32);
            (path, start_line.unwrap_or(1) + above, added.unwrap_or(new))
        }
        _ => return None,
    };
    let (path, text) = (path.clone(), text.to_owned());
    Some(Excerpt { path, start_line, text, ..Excerpt::default() })
}
