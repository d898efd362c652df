#![allow(clippy::unwrap_used)]

mod chat;
mod harness;
mod process;
mod reply;
mod speculation;
mod template;
