//! Turns a user's conversations and git history into examples to train on. Internal to ibeam.
//!
//! Invariants: an example holds only what the policy would send a model today, and its prompt is
//! the one that the model will be given when it serves. Nothing here writes or sends anything.

mod change;
mod conversations;
mod example;
mod history;
mod lessons;

pub use self::conversations::from_conversations;
pub use self::example::{Example, Kind};
pub use self::history::{Range, from_history};
