//! Background runs' sealed objects, and what their users do with them. Internal to ibeam.
//!
//! Invariant: a run's objects are never replaced, and its state follows from which of them exist.

mod blob;
mod branch;
mod control;
mod credentials;
mod git;
mod log;
pub mod names;
pub mod records;
mod source;
mod start;
mod status;
mod store;

pub use self::branch::branch_name;
pub use self::credentials::Credentials;
pub use self::git::Git;
pub use self::log::{LogReader, unix_millis};
pub use self::start::{MAX_ATTEMPTS, MAX_REPAIRS, Order};
pub use self::status::{State, Status};
pub use self::store::{Run, Store, Unreachable, random_name};

/// Does work that blocks, such as git's, off the threads that serve connections.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
