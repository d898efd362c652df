//! Stand-ins for the outside world, for tests and benchmarks only.
//!
//! Everything here listens on loopback, stops when dropped, and has a synchronous API that works
//! inside or outside a Tokio runtime. It depends on no other ibeam crate, so it cannot share their
//! mistakes. A failure to set up panics.

#![allow(clippy::expect_used)]

pub mod background;
mod llama;
pub mod long_task;
mod lsp;
mod model;
mod network;
mod sandbox;
mod service;
mod stores;
mod temporal;
mod tmux;
pub mod tools;

pub use llama::LlamaServer;
pub use lsp::{Editor, Pending, Reply};
pub use model::{Gate, Request, ScriptedModel, Step};
pub use network::{ClosedPort, DelayProxy, delay_proxy, lasting_address};
pub use sandbox::{Outcome, Sandbox, SharedServer};
pub use service::Service;
pub use stores::{Bucket, Postgres};
pub use temporal::Temporal;
pub use tmux::Tmux;
