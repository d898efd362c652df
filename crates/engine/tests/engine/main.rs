#![allow(clippy::unwrap_used)]

mod chat;
mod completion;
mod harness;
mod precedence;
mod process;
mod reply;
mod speculation;
mod template;
