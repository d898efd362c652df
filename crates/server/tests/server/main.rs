#![allow(clippy::unwrap_used)]

mod objects;
mod retention;
mod support;
mod temporal;
