//! One of the model's calls, as an editor shows it.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    self, Diff, ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind,
};
use ibeam_client::conversation::describe::describe_call;
use ibeam_protocol::chat::{ToolCall, ToolResult};
use ibeam_protocol::tools::Tool;
use ibeam_tools::Preview;

use super::peer::Names;

/// All of a call's output is sent again whenever it grows, so only its end is kept.
const MAX_OUTPUT_BYTES: usize = 16 << 10;

pub(super) struct Call {
    id: String,
    diffs: Vec<ToolCallContent>,
    locations: Vec<ToolCallLocation>,
    output: String,
}

impl Call {
    /// `None` for the to-do list, which is shown as a plan.
    pub fn begin(call: &ToolCall, names: &Names) -> Option<(Self, schema::ToolCall)> {
        let tool = Tool::parse(call).ok();
        let (kind, locations) = match &tool {
            Some(Tool::UpdateTodos(_)) => return None,
            Some(tool) => (kind_of(tool), Vec::from_iter(location_of(tool, names))),
            None => (ToolKind::Other, Vec::new()),
        };
        let title = match describe_call(call) {
            (_, command) if matches!(tool, Some(Tool::Shell(_))) => command,
            (verb, subject) => format!("{}{} {subject}", verb[..1].to_uppercase(), &verb[1..]),
        };
        let shown = schema::ToolCall::new(call.id.clone(), title)
            .kind(kind)
            .status(ToolCallStatus::InProgress)
            .locations(locations)
            .raw_input(serde_json::from_str::<serde_json::Value>(&call.arguments).ok());
        let (diffs, locations, output) = Default::default();
        Some((Self { id: call.id.clone(), diffs, locations, output }, shown))
    }

    /// For a stored call, which has its own words but not its file's text.
    pub fn recall_diff(&mut self, call: &ToolCall, names: &Names) {
        self.diffs.push(match Tool::parse(call) {
            Ok(Tool::ReplaceText { path, old, new }) => diff(names.of(path), Some(&old), &new),
            Ok(Tool::WriteFile { path, content }) => diff(names.of(path), None, &content),
            Ok(Tool::EditFile { edit, .. }) => fenced(&edit).into(),
            _ => return,
        });
    }

    pub fn add_diff(&mut self, preview: Preview<'_>, names: &Names) -> ToolCallUpdate {
        let (path, after) = (names.of(preview.path), preview.after.unwrap_or_default());
        let lines = preview.before.unwrap_or_default().lines().zip(after.lines());
        let line = lines.take_while(|(old, new)| old == new).count() as u32 + 1;
        self.locations.push(ToolCallLocation::new(&path).line(line));
        self.diffs.push(diff(path, preview.before, after));
        self.update(self.fields().locations(self.locations.clone()))
    }

    pub fn add_output(&mut self, text: &str) -> ToolCallUpdate {
        self.output.push_str(text);
        let surplus = self.output.len().saturating_sub(MAX_OUTPUT_BYTES);
        self.output.drain(..self.output.ceil_char_boundary(surplus));
        self.update(self.fields())
    }

    pub fn finish(mut self, result: &ToolResult) -> ToolCallUpdate {
        let status = match result.is_error {
            true => ToolCallStatus::Failed,
            false => ToolCallStatus::Completed,
        };
        self.output.clear();
        // A diff would read as a change that was made.
        self.diffs.retain(|_| !result.is_error);
        if self.diffs.is_empty() {
            self.add_output(&result.text);
        }
        self.update(self.fields().status(status))
    }

    pub fn content(&self) -> Vec<ToolCallContent> {
        let output = (!self.output.is_empty()).then(|| fenced(&self.output).into());
        self.diffs.iter().cloned().chain(output).collect()
    }

    /// Shows it as it is, with nothing that a question added.
    pub fn go_on(&self) -> ToolCallUpdate {
        self.update(self.fields().status(ToolCallStatus::InProgress))
    }

    fn fields(&self) -> ToolCallUpdateFields {
        ToolCallUpdateFields::new().content(self.content())
    }

    fn update(&self, fields: ToolCallUpdateFields) -> ToolCallUpdate {
        ToolCallUpdate::new(self.id.clone(), fields)
    }
}

fn diff(path: PathBuf, before: Option<&str>, after: &str) -> ToolCallContent {
    Diff::new(path, after).old_text(before.map(str::to_owned)).into()
}

/// Editors render content as Markdown, and no line of this text can close its fence.
pub(super) fn fenced(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(3.max(longest_run.unwrap_or(0) + 1));
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn kind_of(tool: &Tool) -> ToolKind {
    match tool {
        Tool::ReadFile { .. } | Tool::ReadDocs { .. } | Tool::ReadGuide(_) => ToolKind::Read,
        Tool::SearchCode { .. }
        | Tool::SearchDocs { .. }
        | Tool::Grep { .. }
        | Tool::ListFiles { .. } => ToolKind::Search,
        Tool::ReplaceText { .. } | Tool::EditFile { .. } | Tool::WriteFile { .. } => ToolKind::Edit,
        Tool::DeleteFile { .. } => ToolKind::Delete,
        Tool::Shell(_) | Tool::ShellOutput(_) | Tool::ShellStop(_) => ToolKind::Execute,
        Tool::Explore(_) | Tool::UpdateTodos(_) => ToolKind::Think,
        Tool::FetchUrl(_) => ToolKind::Fetch,
        Tool::Mcp(_) => ToolKind::Other,
    }
}

fn location_of(tool: &Tool, names: &Names) -> Option<ToolCallLocation> {
    let (path, line) = match tool {
        Tool::ReadFile { path, start_line, .. } => (path.as_str(), *start_line),
        _ => (tool.written_path()?, None),
    };
    Some(ToolCallLocation::new(names.of(path)).line(line))
}
