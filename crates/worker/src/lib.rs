//! Carries background runs out: a client with no person at it. Internal to ibeam.
//!
//! Invariants: all that a job has achieved is in the store, so a worker's disk may vanish at any
//! moment; and a command that may have had effects outside its checkout is never started twice.

mod assignment;
mod desk;
mod folder;
mod jobs;
mod journal;
mod labour;
pub mod local;
mod log;
pub mod replies;
mod repository;
mod scribe;
mod serve;
mod setbacks;

pub use self::folder::{CHECKOUT, Folder, sweep};
pub use self::serve::{check_sandbox, serve};
