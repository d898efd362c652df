//! What a background run consists of, as Temporal workflows. Internal to ibeam.
//!
//! Invariant: Temporal is given ids, numbers and fixed words, and nothing else.

mod activities;
mod connection;
mod control;
mod job;
pub mod local;
mod worker;
mod workflows;

pub use self::connection::{Place, Trouble, task_queue};
pub use self::control::{Control, Progress};
pub use self::job::{Job, Labour, Report, RunId, Setback};
pub use self::worker::work;
pub use self::workflows::{MAX_ATTEMPTS, replayer};
