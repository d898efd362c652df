//! Lets a conversation outlive its machine, as a background run's must.

use std::sync::Arc;

use ibeam_protocol::agent::record;
use ibeam_protocol::chat::{ToolCall, ToolResult};

use super::{Session, Transcript};
use crate::Project;

/// Keeps a copy of a conversation elsewhere. It knows which calls have begun, so a session that has
/// one runs the calls that its transcript leaves open, where others report them as interrupted.
pub trait Keeper: Send + Sync {
    /// The transcript has gained this. It must not block.
    fn record(&self, record: &record::Kind);
    /// Decides whether a call runs, and has its result before anyone else. Blocks.
    fn around(&self, call: &ToolCall, run: &mut dyn FnMut() -> ToolResult) -> ToolResult;
    /// Takes out of a tool's or a search's text what no model may see.
    fn scrub(&self, text: &mut String);
}

impl Session {
    pub fn kept_by(&self, keeper: Arc<dyn Keeper>) -> Self {
        Self { keeper: Some(keeper), ..self.clone() }
    }
}

impl Project {
    /// A new conversation that goes on from these records.
    pub fn conversation_from(&self, records: Vec<record::Kind>) -> anyhow::Result<Transcript> {
        self.new_conversation(false)?.filled(records)
    }
}
