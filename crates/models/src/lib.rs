//! Provider adapters and the router.
//!
//! Ask the [`Router`] for a [`Route`], then stream replies from it. Callers never see a vendor's
//! dialect, a retry or the engine's process. Texts are embedded by an
//! [`EmbeddingPool`]. Internal to ibeam; it knows nothing of agents.
//!
//! What a provider says may echo a prompt, so it goes into errors and notices, and never into logs.

mod api;
mod balance;
mod chat;
pub mod completion;
mod deployment;
mod discovery;
mod embed;
mod engine;
mod environment;
mod error;
mod failure;
mod limits;
mod ollama;
mod payer;
mod pool;
mod probe;
pub mod relay;
mod reply;
mod route;
mod router;
mod sse;
mod standing;
mod target;
mod transport;
mod turn;

pub use balance::{Holding, Measure, Priority};
pub use chat::{ChatEvent, ChatRequest, Finish, Message, Report, ToolChoice};
pub use embed::{Embedded, EmbeddingPool};
pub use environment::{ENVIRONMENT, Environment};
pub use error::ModelError;
pub use failure::{Failure, Kind};
pub use limits::Limits;
pub use payer::{Bar, Bill, Payer};
pub use pool::{Demand, Pool, Work, is_local};
pub use route::{Route, Wishes};
pub use router::Router;
pub use standing::{PoolStanding, Standing, Standings, Totals, Zone};
pub use turn::Turn;
