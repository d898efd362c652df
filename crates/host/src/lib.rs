//! This machine: settings, folders, model downloads and background processes.
//!
//! Internal to ibeam. It knows nothing of code or prompts.

pub mod engine;
pub mod hub;
