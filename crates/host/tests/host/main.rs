#![allow(clippy::unwrap_used)]

mod hub;
