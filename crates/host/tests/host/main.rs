#![allow(clippy::unwrap_used)]

mod hub;
mod priority;
mod trickle;
