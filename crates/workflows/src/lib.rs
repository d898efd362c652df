//! What a background run consists of, as Temporal workflows. Internal to ibeam.
//!
//! Invariant: Temporal is given ids, numbers and fixed words, and nothing else.

mod job;

pub use self::job::{Job, Labour, Report, RunId, Setback};
