//! OpenAI's Chat Completions, and the many servers that nearly match it.
//!
//! A reasoning block is a JSON object of the fields to send back. [`CALL_EXTRA`] goes on the call
//! that follows the block, and any other field on the message.

mod prediction;
mod reply;
mod request;

pub use prediction::is_on_fireworks;
pub use reply::Reply;
pub use request::body;

pub const HOST: &str = "api.openai.com";

/// Where Gemini puts a call's thought signature.
const CALL_EXTRA: &str = "extra_content";
