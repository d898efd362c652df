//! This machine: settings, folders, sockets, model downloads and background processes.
//!
//! Internal to ibeam. It knows nothing of code or prompts.

pub mod activity;
pub mod daemon;
pub mod engine;
pub mod files;
pub mod home;
pub mod hub;
pub mod lock;
mod passwords;
pub mod precedence;
pub mod priority;
pub mod settings;
pub mod socket;

pub use passwords::passwords_in;
