#![allow(clippy::unwrap_used)]

mod faults;
mod history;
mod local;
mod order;
mod replay;
mod security;
mod support;
