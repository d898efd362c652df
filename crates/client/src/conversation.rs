//! Conversations with the agent. The client keeps the only copy, so any server can carry one on.

mod attachments;
mod context;
pub mod describe;
mod diagnostics;
mod executor;
mod images;
mod keeper;
mod meter;
mod review;
mod run;
mod selection;
mod session;
mod steering;
mod store;
pub mod summary;
mod tracker;
mod transcript;
pub mod undo;

pub use self::attachments::Attachment;
pub use self::context::Instruction;
pub use self::diagnostics::{Diagnostic, Diagnostics};
pub use self::keeper::Keeper;
pub use self::meter::Meter;
pub use self::review::Checkpoint;
pub use self::run::{Stopped, is_refusal, is_servers_fault, may_pass, usual_tools};
pub use self::selection::Selection;
pub use self::session::Session;
pub use self::steering::Steering;
pub use self::store::ConversationId;
pub use self::transcript::{Trace, Transcript};

/// What a user names in place of a model, to let the router choose.
pub const ANY_MODEL: &str = "auto";
