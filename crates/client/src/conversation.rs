//! Conversations with the agent. The client keeps the only copy, so any server can carry one on.

mod context;
mod executor;
mod run;
mod store;
mod transcript;
mod undo;

pub use self::context::Instruction;
pub use self::run::Session;
pub use self::transcript::{Trace, Transcript};
pub use self::undo::UndoReport;
