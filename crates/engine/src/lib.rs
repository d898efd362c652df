//! Serves a local model over the OpenAI-compatible API, on llama.cpp.
//!
//! Internal to ibeam. [`source`] finds the weights and [`model`] loads them. A request then goes
//! from [`api`] through [`prompt`] to [`generate`], whose output [`reply`] splits into text and
//! calls. Nothing here logs or stores a prompt or a reply.

pub mod api;
mod convert;
pub mod generate;
pub mod machine;
pub mod model;
pub mod prompt;
pub mod reply;
pub mod report;
pub mod source;
