//! Conveniences on the generated messages.

use crate::agent::{Record, Reply, SpanKind, Task, record};
use crate::chat::{Part, ToolCall, ToolResult, part};

impl From<record::Kind> for Record {
    fn from(kind: record::Kind) -> Self {
        Self { kind: Some(kind) }
    }
}

impl From<part::Kind> for Part {
    fn from(kind: part::Kind) -> Self {
        Self { kind: Some(kind) }
    }
}

impl record::Kind {
    /// What the user asked for, if this is a prompt or a steer.
    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Prompt(prompt) | Self::Steer(prompt) => prompt.task.as_ref(),
            _ => None,
        }
    }

    /// Those of a reply. Other records have none.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let reply = if let Self::Reply(reply) = self { Some(reply) } else { None };
        reply.into_iter().flat_map(Reply::calls)
    }
}

impl Reply {
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.kind {
            Some(part::Kind::Call(call)) => Some(call),
            _ => None,
        })
    }
}

impl ToolCall {
    pub fn success(&self, text: impl Into<String>) -> ToolResult {
        ToolResult { call_id: self.id.clone(), text: text.into(), is_error: false }
    }

    pub fn failure(&self, text: impl Into<String>) -> ToolResult {
        ToolResult { call_id: self.id.clone(), text: text.into(), is_error: true }
    }
}

impl SpanKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Unspecified => "other",
            Self::Context => "context",
            Self::Queue => "queue",
            Self::FirstToken => "first token",
            Self::Generation => "generation",
            Self::Network => "network",
            Self::Tool => "tool",
            Self::User => "user",
            Self::Apply => "apply",
            Self::Failed => "failed",
        }
    }
}

impl crate::accounts::Allowed {
    pub fn has(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(beginning) => name.starts_with(beginning),
            None => name == pattern,
        })
    }
}
