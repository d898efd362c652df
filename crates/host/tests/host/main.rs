#![allow(clippy::unwrap_used)]

mod hub;
mod lock;
mod priority;
mod trickle;
